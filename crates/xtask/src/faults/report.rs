//! The figures of a run, as Markdown.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::checker::ALLOWANCE;

type Counts = BTreeMap<String, usize>;

#[derive(Debug)]
pub struct FaultReport {
    pub seed: u64,
    pub duration: Duration,
    pub faults: Counts,
    /// What the API server told tenants and administrators.
    pub answers: Counts,
    /// Of etcd, all read with no gap.
    pub revisions: u64,
    /// The writes among them to workloads, quotas and namespaces.
    pub events: usize,
    /// By kind of workload and way in.
    pub admissions: Counts,
    /// Admissions that took a quota exactly to a limit.
    pub filled_a_quota: usize,
    /// Admissions that only the allowance for a recent change excuses.
    pub allowed_for: usize,
    /// The oldest change that one of those needed.
    pub longest_allowance: Duration,
    /// How long the quiet tenant's pods waited though they fitted, while only tenants made trouble. Shortest first.
    pub quiet_waits: Vec<Duration>,
    /// Pods that started in room that was promised to them.
    pub replacements: usize,
    pub groups_started: usize,
    /// Of reclaimable pods under the tree.
    pub evictions: usize,
    /// What the checker said of each wrong that a run plants at its end.
    pub planted: [(&'static str, Option<String>); 5],
    pub violations: Vec<String>,
}

impl FaultReport {
    pub fn passed(&self) -> bool {
        self.violations.is_empty() && self.planted.iter().all(|(_, found)| found.is_some())
    }
}

pub(super) fn count(names: impl Iterator<Item = String>) -> Counts {
    let mut counts = Counts::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}

impl fmt::Display for FaultReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (heading, counts) in [("Fault", &self.faults), ("Request", &self.answers), ("Admission", &self.admissions)]
        {
            writeln!(out, "| {heading} | Count |\n|---|---|")?;
            counts.iter().try_for_each(|(name, count)| writeln!(out, "| {name} | {count} |"))?;
            writeln!(out, "| all | {} |\n", counts.values().sum::<usize>())?;
        }
        writeln!(out, "| Seed {}, {} s | Result |\n|---|---|", self.seed, self.duration.as_secs())?;
        writeln!(out, "| etcd revisions read, with no gap | {} |", self.revisions)?;
        writeln!(out, "| events checked | {} |", self.events)?;
        writeln!(out, "| admissions that filled a quota | {} |", self.filled_a_quota)?;
        writeln!(out, "| allowance for a change | {ALLOWANCE:?}, stretched by the faults that overlap |")?;
        writeln!(out, "| admissions that needed it | {} |", self.allowed_for)?;
        writeln!(out, "| oldest change that one needed | {:.1} s |", self.longest_allowance.as_secs_f64())?;
        writeln!(out, "| pods that replaced another in its room | {} |", self.replacements)?;
        writeln!(out, "| groups that started whole | {} |", self.groups_started)?;
        writeln!(out, "| pods that gave borrowed room back | {} |", self.evictions)?;
        let waits = &self.quiet_waits;
        let [median, longest] =
            [waits.get(waits.len() / 2), waits.last()].map(|wait| wait.copied().unwrap_or_default());
        writeln!(out, "| the quiet tenant's releases | {}, median {median:.0?}, longest {longest:.0?} |", waits.len())?;
        for (wrong, found) in &self.planted {
            writeln!(
                out,
                "| planted {wrong} | {} |",
                found.as_ref().map_or("MISSED".into(), |found| format!("caught: {found}"))
            )?;
        }
        writeln!(out, "| violations | {} |", self.violations.len())?;
        self.violations.iter().try_for_each(|violation| write!(out, "\n- {violation}"))
    }
}
