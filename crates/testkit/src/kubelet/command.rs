//! A container's command line and environment.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::pod::{Container, LocalPod};
use super::volumes;
use super::{Host, Program};
use crate::Kind;
use crate::vocabulary::{items, text};

type Environment = BTreeMap<String, String>;

pub(super) async fn build(host: &Host, pod: &LocalPod, container: &Container, program: &Program) -> Result<Command> {
    let spec = &container.spec;
    ensure!(spec["envFrom"].is_null(), "the sandbox does not support envFrom");
    let mut env = Environment::from([
        ("KUBERNETES_SERVICE_HOST".into(), host.api_server.ip().to_string()),
        ("KUBERNETES_SERVICE_PORT".into(), host.api_server.port().to_string()),
    ]);
    for variable in items(&spec["env"]) {
        let value = match variable.get("valueFrom") {
            Some(source) => look_up(host, pod, source).await?,
            None => Some(expand(text(&variable["value"]), &env)),
        };
        env.extend(value.map(|value| (text(&variable["name"]).to_owned(), value)));
    }

    let mount = |mount: &Value| {
        let folder = pod.folder.join(text(&mount["name"])).join(text(&mount["subPath"]));
        let trimmed = |path: &str| path.trim_end_matches('/').to_owned();
        (trimmed(text(&mount["mountPath"])), trimmed(&folder.to_string_lossy()))
    };
    let mounts: Vec<_> = items(&spec["volumeMounts"]).iter().map(mount).collect();
    let localize = |value: &str| relocate(value, &mounts).replace("0.0.0.0:", &format!("{}:", pod.ip));

    let own_args = items(&spec["command"]).iter().skip(1).chain(items(&spec["args"]));
    let mut command = Command::new(&program.binary);
    command
        .args(program.args.iter().map(|arg| localize(arg)))
        .args(own_args.map(|arg| localize(&expand(text(arg), &env))))
        .current_dir(&pod.folder)
        .env_clear()
        .envs([("HOME", &pod.folder), ("TMPDIR", &pod.folder)])
        .envs([("HOSTNAME", pod.name.as_str()), ("PATH", "/usr/bin:/bin")])
        .envs(program.env.iter().map(|(name, value)| (name, localize(value))))
        .envs(env.iter().map(|(name, value)| (name, localize(value))));
    if items(&spec["volumeMounts"]).iter().any(volumes::is_token) {
        command.env("KUBECONFIG", volumes::kubeconfig(host, pod).await?);
    }
    Ok(command)
}

async fn look_up(host: &Host, pod: &LocalPod, source: &Value) -> Result<Option<String>> {
    if let Some(reference) = source.get("fieldRef") {
        return Ok(Some(field(pod, text(&reference["fieldPath"]))));
    }
    for (name, kind) in [("secretKeyRef", Kind::SECRET), ("configMapKeyRef", Kind::CONFIG_MAP)] {
        if let Some(reference) = source.get(name) {
            let key = text(&reference["key"]);
            let value = volumes::data(host, pod, kind, &reference["name"], reference).await?.remove(key);
            ensure!(value.is_some() || reference["optional"] == true, "{} has no key {key}", reference["name"]);
            return value.map(String::from_utf8).transpose().context("a variable must be text");
        }
    }
    bail!("the sandbox does not support {source}")
}

/// The downward API.
fn field(pod: &LocalPod, path: &str) -> String {
    if let "status.podIP" | "status.podIPs" = path {
        return pod.ip.to_string();
    }
    let (path, key) = path.split_once("['").map_or((path, None), |(path, key)| (path, key.strip_suffix("']")));
    let object = pod.object();
    text(path.split('.').chain(key).fold(&*object, |value, step| &value[step])).into()
}

/// Replaces `$(NAME)`. An unknown name stays as it is, and `$$` is one `$`.
fn expand(mut rest: &str, env: &Environment) -> String {
    let mut expanded = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        let reference = after.strip_prefix('(').and_then(|inner| inner.split_once(')'));
        let known = reference.and_then(|(name, tail)| Some((env.get(name)?.as_str(), tail)));
        let (value, tail) = known.unwrap_or(("$", after.strip_prefix('$').unwrap_or(after)));
        expanded.extend([before, value]);
        rest = tail;
    }
    expanded + rest
}

/// Replaces each mount path that starts a path in `value`. Of nested mounts, the innermost wins.
fn relocate(value: &str, mounts: &[(String, String)]) -> String {
    let in_name = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    let (mut moved, mut rest) = (String::new(), value);
    while let Some(letter) = rest.chars().next() {
        let starts = |path: &str| rest.strip_prefix(path).is_some_and(|tail| !tail.starts_with(in_name));
        let found =
            mounts.iter().filter(|(path, _)| !path.is_empty() && starts(path)).max_by_key(|(path, _)| path.len());
        match found.filter(|_| !moved.ends_with(in_name)) {
            Some((path, folder)) => {
                moved += folder;
                rest = &rest[path.len()..];
            }
            None => {
                moved.push(letter);
                rest = &rest[letter.len_utf8()..];
            }
        }
    }
    moved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_expand_as_in_kubernetes() {
        let env = Environment::from([("A".into(), "1".into())]);
        assert_eq!(expand("$(A):$(B) $$(A) $A $(A", &env), "1:$(B) $(A) $A $(A");
    }

    #[test]
    fn only_whole_mount_paths_move() {
        let mounts = [("/run".into(), "/x".into()), ("/run/keys".into(), "/y".into())];
        assert_eq!(relocate("--a=/run/f /run/keys/k /runs /var/run", &mounts), "--a=/x/f /y/k /runs /var/run");
    }
}
