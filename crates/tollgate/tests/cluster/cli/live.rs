//! `status --watch`.

use super::Rig;
use super::program::Cli;
use crate::support::limited;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;
use tollgate_testkit::{Identity, PATIENCE, PodBuilder};

struct Watcher {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Watcher {
    fn start(mut command: Command) -> Result<Self> {
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        Ok(Self { output: BufReader::new(child.stdout.take().context("no output")?), child })
    }

    /// Reads report after report, each of which ends with `end`, until one is as wanted.
    async fn until(&mut self, end: &str, wanted: impl Fn(&str) -> bool) -> Result<String> {
        let (mut last, mut report) = (String::new(), Vec::new());
        let read = async {
            loop {
                let byte = end.bytes().last().context("no end")?;
                ensure!(self.output.read_until(byte, &mut report).await? > 0, "the watch has ended");
                if report.ends_with(end.as_bytes()) {
                    last = String::from_utf8(std::mem::take(&mut report))?;
                    if wanted(&last) {
                        return Ok(());
                    }
                }
            }
        };
        let outcome = timeout(PATIENCE, read).await;
        outcome.with_context(|| format!("the last report was {last}"))?.map(|()| last)
    }

    async fn until_json(&mut self, wanted: impl Fn(&Value) -> bool) -> Result<String> {
        self.until("\n}\n", |text| serde_json::from_str(text).is_ok_and(|report| wanted(&report))).await
    }
}

pub async fn a_watch_follows_the_queue(rig: &Rig) -> Result<()> {
    let (team, quota) = limited(&rig.sandbox, "watched", &[("cpu", "1")]).await?;
    let line = format!("status -n {} --watch -o json", team.name());
    let mut watch = Watcher::start(Cli(&rig.sandbox, Identity::Viewer).command(&line))?;
    let limit = |report: &Value, field: &str| report["quotas"][0]["limits"][0][field]["exact"].clone();
    watch.until_json(|report| limit(report, "used") == "0").await?;

    team.create(PodBuilder::named("large").cpu("2")).await?;
    watch.until_json(|report| report["waiting"][0]["reason"]["source"] == "Published").await?;
    quota.set_hard(&[("cpu", "3")]).await?;
    watch.until_json(|report| report["waiting"][0].is_null() && limit(report, "used") == "2").await?;

    // As after `| head`.
    let Watcher { mut child, output } = watch;
    drop(output);
    quota.delete().await?;
    ensure!(timeout(PATIENCE, child.wait()).await??.success(), "it failed once its reader had gone");
    Ok(())
}

pub async fn a_watch_redraws_a_terminal(rig: &Rig) -> Result<()> {
    let mut watch = Watcher::start(Cli(&rig.sandbox, Identity::Admin).on_terminal("status -n shop -w"))?;
    let first = watch.until("\x1b[?7h", |_| true).await?;
    assert!(first.contains("\x1b[H") && first.contains("more lines") && first.matches('\n').count() < 12, "{first:?}");
    // Nothing changes there but the ages.
    watch.until("\x1b[?7h", |frame| frame != first && frame.contains("arq/compute")).await.map(drop)
}
