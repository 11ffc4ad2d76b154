//! Runs the command line, and makes its output the same in every run.

use crate::common::program::{BINARY, bare, stdout};
use anyhow::{Result, ensure};
use serde_json::Value;
use tokio::process::Command;
use tollgate_testkit::{Identity, Kind, Sandbox, eventually};

/// The command line, as one user.
#[derive(Clone, Copy)]
pub struct Cli<'a>(pub &'a Sandbox, pub Identity);

impl Cli<'_> {
    pub fn command(self, line: &str) -> Command {
        let mut command = bare(BINARY);
        command.args(line.split(' ')).env("KUBECONFIG", self.0.kubeconfig(self.1));
        command
    }

    /// On a terminal of 100 columns and 12 rows, which util-linux's `script` provides.
    pub fn on_terminal(self, line: &str) -> Command {
        let mut command = bare("script");
        command.args(["-qec", &format!("stty cols 100 rows 12; exec \"$TOLLGATE\" {line}"), "/dev/null"]);
        command.env("TOLLGATE", BINARY).env("SHELL", "/bin/sh").env("KUBECONFIG", self.0.kubeconfig(self.1));
        command
    }

    pub async fn text(self, line: &str) -> Result<String> {
        stdout(&mut self.command(line)).await
    }

    pub async fn json(self, line: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.text(&format!("{line} -o json")).await?)?)
    }

    /// Waits until this many pods wait, and the leader has published all that the view works out.
    pub async fn settled(self, namespace: &str, waiting: usize) -> Result<Value> {
        eventually(&format!("the leader to publish the state of {namespace}"), || async {
            let report = self.json(&format!("status -n {namespace}")).await?;
            let all = |list: &Value| list.as_array().cloned().unwrap_or_default();
            let (waits, quotas) = (all(&report["waiting"]), all(&report["quotas"]));
            let told = waits.iter().all(|wait| wait["reason"]["source"] == "Published" && wait["recomputed"].is_null());
            let mut limits = quotas.iter().flat_map(|quota| all(&quota["limits"]));
            let counted = limits.all(|limit| limit["source"] == "Published" && limit["recomputed"].is_null());
            ensure!(waits.len() == waiting && told && counted, "{report}");
            Ok(report)
        })
        .await
    }

    /// With ages and generated names masked, in a way that keeps the columns.
    pub async fn steady(self, line: &str) -> Result<String> {
        let mut text = self.text(line).await?;
        for pod in self.0.objects(Kind::POD).list().await? {
            let field = |name: &str| pod["metadata"][name].as_str();
            if let Some((name, prefix)) = field("name").zip(field("generateName")) {
                text = text.replace(name, &format!("{prefix}{}", "x".repeat(name.len() - prefix.len())));
            }
        }
        let mut column = None;
        let mask = |line: &str| {
            let at = column.filter(|_| line.starts_with("  "));
            column = line.find("WAITED").or(at);
            match at {
                Some(at) if line.len() > at + 6 => format!("{}<age> {}\n", &line[..at], &line[at + 6..]),
                _ if let Some((state, rest)) = line.split_once(": waiting for ") => {
                    format!("{state}: waiting for <age>{}\n", rest.find(',').map_or("", |at| &rest[at..]))
                }
                _ if line.starts_with("  Waited:") => "  Waited:    <age>\n".into(),
                _ => format!("{line}\n"),
            }
        };
        Ok(format!("$ tollgate {line}\n{}", text.lines().map(mask).collect::<String>()))
    }
}
