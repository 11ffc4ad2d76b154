//! Runs `tollgate check`, and builds its input.

use super::program::{BINARY, ROOT};
use serde_json::{Value, json};
use std::io::Write;
use std::process::{Command, Stdio};

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `tollgate check` in a folder, with this on its standard input.
pub fn run_in(folder: impl AsRef<std::path::Path>, args: &[&str], input: &[u8]) -> Run {
    tollgate(folder, &[&["check"], args].concat(), input)
}

/// The same for any command.
pub fn tollgate(folder: impl AsRef<std::path::Path>, args: &[&str], input: &[u8]) -> Run {
    let mut command = Command::new(BINARY);
    command.args(args).current_dir(folder).env("KUBECONFIG", "/dev/null");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // It may have refused its flags, and gone.
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { code: output.status.code().unwrap(), stdout, stderr }
}

pub fn run(args: &[&str], yaml: &str) -> Run {
    run_in(ROOT, &[&["-f", "-"], args].concat(), yaml.as_bytes())
}

impl Run {
    pub fn transcript(&self) -> String {
        format!("{}{}[exit {}]", self.stderr, self.stdout, self.code)
    }
}

/// A report as `-o json` gives it.
#[derive(Debug)]
pub struct Report(pub Value);

pub fn report(args: &[&str], objects: &[Value]) -> Report {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let run = run(&[args, &["-o", "json"]].concat(), &list.to_string());
    let report = Report(serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:?}")));
    assert_eq!(run.code, if report.0["fits"] == true { 0 } else { 1 }, "{run:?}");
    report
}

impl Report {
    pub fn list(&self, key: &str) -> &[Value] {
        self.0[key].as_array().unwrap()
    }

    /// What is used of the quota with this name.
    pub fn used(&self, quota: &str) -> &Value {
        &self.list("quotas").iter().find(|found| found["name"] == quota).unwrap()["used"]
    }

    /// Each entry of `waiting` or `audited`, such as `web: 2 Pod Waits QuotaExceeded`.
    pub fn stops(&self, key: &str) -> Vec<String> {
        let line = |stop: &Value| {
            format!("{}: {} {} {} {}", stop["name"], stop["count"], stop["part"], stop["outcome"], stop["code"])
        };
        self.list(key).iter().map(|stop| line(stop).replace('"', "")).collect()
    }

    pub fn warns(&self, text: &str) -> bool {
        self.list("warnings").iter().any(|warning| warning["message"].as_str().unwrap().contains(text))
    }
}

pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn quota(hard: Value) -> Value {
    object("aaq.kubevirt.io/v1alpha1", "ApplicationAwareResourceQuota", "quota", json!({"hard": hard}))
}

pub fn pod_spec(resources: Value) -> Value {
    json!({"containers": [{"name": "main", "image": "example.invalid/app", "resources": resources}]})
}

pub fn cpu(request: &str) -> Value {
    pod_spec(json!({"requests": {"cpu": request}}))
}

pub fn pod(name: &str, spec: Value) -> Value {
    object("v1", "Pod", name, spec)
}

/// A Deployment, a StatefulSet or the like.
pub fn replicated(kind: &str, name: &str, replicas: u32, spec: Value) -> Value {
    let (labels, selector) = (json!({"labels": {"app": name}}), json!({"matchLabels": {"app": name}}));
    let spec = json!({"replicas": replicas, "selector": selector, "template": {"metadata": labels, "spec": spec}});
    object("apps/v1", kind, name, spec)
}

pub fn claim_spec(size: &str) -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}})
}

pub fn claim(name: &str, size: &str) -> Value {
    object("v1", "PersistentVolumeClaim", name, claim_spec(size))
}

/// Sets the field at a path of keys with slashes between them. A key may hold `~1` for a slash.
pub fn with(mut object: Value, path: &str, value: impl Into<Value>) -> Value {
    *path.split('/').fold(&mut object, |object, key| &mut object[key.replace("~1", "/")]) = value.into();
    object
}
