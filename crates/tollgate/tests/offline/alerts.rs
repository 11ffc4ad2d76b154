//! The alerts and the Grafana dashboard, by Prometheus' own tool.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::path::Path;
use std::process::Command;
use tollgate_testkit::tool;

const GRAFANA: &str = include_str!("../../../../monitoring/grafana.json");

fn promtool(arguments: &[&str], file: &Path) -> Result<()> {
    let output = Command::new(tool("promtool")?).args(arguments).arg(file).output()?;
    let said = [output.stdout, output.stderr].concat();
    ensure!(output.status.success(), "promtool {arguments:?}: {}", String::from_utf8_lossy(&said));
    Ok(())
}

#[test]
fn alerts_fire_when_they_should_and_every_query_parses() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    promtool(&["test", "rules"], &root.join("tests/offline/alerts-test.yaml"))?;

    let mut rules = tollgate_install::monitoring::prometheus_rule("monitoring").data["spec"].take();
    let dashboard: Value = serde_json::from_str(GRAFANA)?;
    let panels = dashboard["panels"].as_array().context("no panels")?;
    let queries = panels.iter().flat_map(|panel| panel["targets"].as_array()).flatten();
    let queries = queries.filter_map(|target| target["expr"].as_str()).enumerate().map(
        |(index, query)| json!({"record": format!("panel:{index}"), "expr": query.replace("$__rate_interval", "5m")}),
    );
    let queries: Vec<Value> = queries.collect();
    assert!(queries.len() >= panels.len());
    rules["groups"].as_array_mut().context("no groups")?.push(json!({"name": "grafana", "rules": queries}));
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, rules.to_string())?;
    promtool(&["check", "rules"], file.path())
}
