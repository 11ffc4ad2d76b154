//! `tollgate preflight`: what would change if Tollgate took over from AAQ, and the steps to take.

use crate::connection::{Connection, block_on};
use crate::terminal::{Output, clean, table};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::collections::BTreeSet;
use std::process::ExitCode;
use tollgate_api::names::DEFAULT_NAMESPACE;
use tollgate_insight::preflight::{LimitComparison, Preflight, Queue, QuotaComparison, Refused, rehearse};
use tollgate_insight::world::Reference;
use tollgate_install::takeover::survey::{Installation, survey};
use tollgate_kube::Cluster;

/// How many pods a list for people names. JSON and YAML have them all.
const SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
    /// The form of the output
    #[arg(long, short, value_enum, default_value = "table")]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    installation: Option<Installation>,
    #[serde(flatten)]
    changes: Preflight,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let report = block_on(async {
        let cluster = Cluster::connect(&args.connection.into()).await?;
        let installation = survey(&cluster).await?;
        let namespace = installation.as_ref().map_or(DEFAULT_NAMESPACE, |found| &found.namespace);
        Ok(Report { changes: rehearse(&cluster, namespace).await?, installation })
    })?;
    ensure!(
        report.installation.is_some() || !report.changes.quotas.is_empty(),
        "this cluster has neither AAQ nor any quota, so there is nothing to take over; see `tollgate manifests --help`"
    );
    args.output.print(&report, || text(&report))?;
    Ok(ExitCode::SUCCESS)
}

fn text(Report { installation, changes }: &Report) -> String {
    let found = match installation {
        None => "AAQ is not deployed. The figures under AAQ are whatever the quotas' status says.".into(),
        Some(Installation { namespace, controller_ready: true, .. }) => format!("AAQ runs in namespace {namespace}."),
        Some(Installation { namespace, .. }) => {
            format!("AAQ is in namespace {namespace}. Its controller is not ready, so its figures may be old.")
        }
    };
    let gaps = changes.unseen.iter().map(|gap| format!("Could not read {}: {}.", gap.kind.plural, gap.effect()));
    let mut sections = vec![lines([found].into_iter().chain(gaps)), usage(&changes.quotas)];
    sections.extend(differences(&changes.quotas));
    sections.push(queue(&changes.queue));
    sections.extend(refused(&changes.refused));
    sections.extend(installation.iter().map(steps));
    sections.join("\n\n")
}

fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| clean(&line)).collect::<Vec<_>>().join("\n")
}

fn name(object: &Reference) -> String {
    if object.namespace.is_empty() { object.name.to_string() } else { format!("{}/{}", object.namespace, object.name) }
}

/// The first few, indented.
fn some(items: impl ExactSizeIterator<Item = String>, indent: usize) -> Vec<String> {
    let more = items.len().saturating_sub(SHOWN);
    let rest = (more > 0).then(|| format!("and {more} more; -o json lists them"));
    items.take(SHOWN).chain(rest).map(|item| format!("{:indent$}{item}", "")).collect()
}

fn limits(quotas: &[QuotaComparison]) -> impl Iterator<Item = (String, &LimitComparison)> {
    quotas.iter().flat_map(|quota| quota.limits.iter().map(|limit| (name(&quota.quota), limit)))
}

fn usage(quotas: &[QuotaComparison]) -> String {
    if quotas.is_empty() {
        return "There are no quotas.".into();
    }
    let rows = limits(quotas).map(|(quota, limit)| {
        let causes: BTreeSet<_> =
            limit.differences.iter().map(|difference| format!("{:?}", difference.cause)).collect();
        let causes = if causes.is_empty() { "-".into() } else { Vec::from_iter(causes).join(",") };
        let aaq = limit.aaq.clone().unwrap_or_else(|| "-".into());
        [quota, limit.resource.to_string(), limit.hard.clone(), aaq, limit.tollgate.clone(), causes]
    });
    table(["QUOTA", "RESOURCE", "HARD", "AAQ", "TOLLGATE", "CAUSE"], rows)
}

fn differences(quotas: &[QuotaComparison]) -> Option<String> {
    let mut all = Vec::new();
    for (quota, limit) in limits(quotas).filter(|(_, limit)| !limit.differences.is_empty()) {
        let full = if limit.newly_full { " would be full, so new pods that ask for it would wait" } else { "" };
        all.push(format!("{quota}: {}{full}", limit.resource));
        for difference in &limit.differences {
            all.push(format!("  {}: {}", difference.amount, difference.meaning));
            all.extend(some(difference.pods.iter().map(|pod| format!("pod {}", name(pod))), 4));
        }
    }
    (!all.is_empty()).then(|| lines(all))
}

fn queue(queue: &Queue) -> String {
    let mut all = vec![format!("Pods that would be released: {}", queue.released.len())];
    all.extend(some(queue.released.iter().map(name), 2));
    all.push(format!("Pods that would be newly held: {}", queue.newly_held.len()));
    all.extend(some(queue.newly_held.iter().map(|held| format!("{}: {}", name(&held.pod), held.message)), 2));
    all.push(format!("Pods that would go on waiting: {}", queue.still_waiting));
    lines(all)
}

fn refused(refused: &[Refused]) -> Option<String> {
    let mut all =
        vec![format!("Pods and templates that would be refused when they are next created: {}", refused.len())];
    all.extend(some(refused.iter().map(|it| format!("{} {}/{}: {}", it.kind, it.namespace, it.name, it.message)), 2));
    all.push(
        "Give them limits, add a LimitRange with defaults, or annotate the quota tollgate.dev/require=Nothing.".into(),
    );
    (!refused.is_empty()).then(|| lines(all))
}

fn steps(installation: &Installation) -> String {
    let mut all = vec!["To take over:".to_owned()];
    for (number, step) in (1..).zip(&installation.steps) {
        all.push(format!("{number}. {}", step.text));
        all.extend(step.commands.iter().map(|command| format!("     {command}")));
    }
    if !installation.leftovers.is_empty() {
        all.push(format!("The takeover deletes {}.", installation.leftovers.join(", ")));
    }
    lines(all)
}
