//! What the last release stored, sent and printed. `cargo golden` records it, from that release's binary.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::Value;

/// The key in the Secret `tollgate-keys` during a recording.
pub const KEY: &[u8] = b"a key for golden files, and none other";

/// The released binary, while its behaviour is being recorded.
pub fn recording() -> Option<PathBuf> {
    std::env::var_os("TOLLGATE_RECORD").map(PathBuf::from)
}

fn path(name: &str) -> String {
    format!("{}/tests/golden/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn read(name: &str) -> Result<String> {
    std::fs::read_to_string(path(name)).with_context(|| format!("cannot read the golden file {name}"))
}

pub fn read_json(name: &str) -> Result<Value> {
    Ok(serde_json::from_str(&read(name)?)?)
}

/// Does nothing unless this is a recording.
pub fn record(name: &str, text: &str) -> Result<()> {
    recording().map_or(Ok(()), |_| Ok(std::fs::write(path(name), text)?))
}

pub fn record_json(name: &str, value: &Value) -> Result<()> {
    record(name, &format!("{value:#}\n"))
}

/// Fails unless `now` has every line that the release had.
pub fn check_lines(name: &str, now: &str) -> Result<()> {
    let golden = read(name)?;
    let lost: Vec<_> = golden.lines().filter(|line| !now.lines().any(|kept| kept == *line)).collect();
    if lost.is_empty() { Ok(()) } else { bail!("{name} has lost:\n{}", lost.join("\n")) }
}

/// Fails unless `now` has all that `golden` has. It may have more fields, and more items in its lists.
/// A field in `varying` need only keep its type.
pub fn check_kept(path: &str, golden: &Value, now: &Value, varying: &[&str]) -> Result<()> {
    match (golden, now) {
        (Value::Object(golden), Value::Object(now)) => golden.iter().try_for_each(|(name, golden)| {
            let now = now.get(name).with_context(|| format!("{path}.{name} is gone"))?;
            match varying.contains(&name.as_str()) && !golden.is_object() {
                true if std::mem::discriminant(golden) == std::mem::discriminant(now) => Ok(()),
                _ => check_kept(&format!("{path}.{name}"), golden, now, varying),
            }
        }),
        (Value::Array(golden), Value::Array(now)) => golden.iter().enumerate().try_for_each(|(at, golden)| {
            let check = |now| check_kept(&format!("{path}[{at}]"), golden, now, varying);
            if now.iter().any(|now| check(now).is_ok()) { Ok(()) } else { check(now.get(at).unwrap_or(&Value::Null)) }
        }),
        _ if golden == now => Ok(()),
        _ => bail!("{path} was {golden}, and is {now}"),
    }
}

/// One line for each fact of each CRD in this YAML that a stored object or a client relies on.
pub fn schema_facts(manifests: &str) -> Result<String> {
    fn describe(path: &str, schema: &Value, lines: &mut Vec<String>) {
        let facts = ["type", "format", "pattern", "required", "default", "x-kubernetes-int-or-string"];
        let facts = facts.iter().filter_map(|fact| Some(format!(" {fact}={}", schema.get(fact)?)));
        lines.push(path.to_owned() + &facts.collect::<String>());
        lines.extend((schema["nullable"] == true).then(|| format!("{path} takes null")));
        lines.extend(schema["enum"].as_array().into_iter().flatten().map(|value| format!("{path} takes {value}")));
        let properties = schema["properties"].as_object().into_iter().flatten();
        properties.for_each(|(name, field)| describe(&format!("{path}.{name}"), field, lines));
        let inner = [&schema["items"], &schema["additionalProperties"]].into_iter().filter(|inner| inner.is_object());
        inner.for_each(|inner| describe(&format!("{path}[]"), inner, lines));
    }
    let mut lines = Vec::new();
    for crd in serde_saphyr::from_multiple::<Value>(manifests)? {
        let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
        let kind = names["kind"].as_str().context("a CRD has no kind")?;
        lines.push(format!("{kind} {} {} {names}", spec["group"], spec["scope"]));
        for version in spec["versions"].as_array().into_iter().flatten() {
            lines.push(format!("{kind} {} {}", version["name"], version["subresources"]));
            describe(kind, &version["schema"]["openAPIV3Schema"], &mut lines);
        }
    }
    Ok(lines.join("\n") + "\n")
}
