//! A check's report, for people.

use crate::terminal::{clean, table};
use tollgate_core::Resource;
use tollgate_insight::check::{InputObject, Outcome, Part, QuotaUse, Report, Share, Stopped, Workload};
use tollgate_insight::report::Figure;

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Rounded as `status` rounds it.
fn readable(resource: &str, exact: &str) -> String {
    exact.parse().map_or_else(|_| exact.into(), |amount| Figure::of(&Resource::named(resource), amount).text)
}

fn object(subject: &InputObject) -> String {
    format!("{}/{}", subject.kind, subject.name)
}

fn heading(subject: &InputObject) -> String {
    clean(&format!("  {} in {} ({})", object(subject), subject.namespace, subject.place))
}

fn quota_cells(quota: &QuotaUse) -> [String; 2] {
    let namespace = if quota.namespace.is_empty() { "(cluster)" } else { &quota.namespace };
    let remark = match quota.kind {
        _ if quota.audit => " (audit)",
        "ResourceQuota" | "ClusterResourceQuota" => " (native)",
        _ => "",
    };
    [namespace.into(), format!("{}{remark}", quota.name)]
}

fn quotas(report: &Report) -> Option<String> {
    let rows = report.quotas.iter().flat_map(|quota| {
        quota.hard.iter().zip(quota.used.values()).map(|((resource, hard), used)| {
            let [namespace, name] = quota_cells(quota);
            [namespace, name, resource.to_string(), readable(resource, used), readable(resource, hard)]
        })
    });
    (!report.quotas.is_empty()).then(|| table(["NAMESPACE", "QUOTA", "RESOURCE", "USED", "HARD"], rows))
}

fn workloads(report: &Report) -> Option<String> {
    let share =
        |share: Share| if share.wanted == 0 { "-".into() } else { format!("{}/{}", share.admitted, share.wanted) };
    let row = |Workload { subject, pods, claims }: &Workload| {
        [subject.namespace.to_string(), object(subject), share(*pods), share(*claims)]
    };
    let head = ["NAMESPACE", "WORKLOAD", "PODS", "CLAIMS"];
    (!report.workloads.is_empty()).then(|| table(head, report.workloads.iter().map(row)))
}

fn section(title: &str, entries: impl Iterator<Item = (String, String)>) -> Option<String> {
    let lines: String = entries.map(|(heading, reason)| format!("\n{heading}\n    {}", clean(&reason))).collect();
    (!lines.is_empty()).then(|| format!("{title}:{lines}"))
}

pub fn noun(part: Part) -> &'static str {
    match part {
        Part::Pod => "pod",
        Part::Claim => "claim",
        Part::Object => "object",
    }
}

fn stopped(title: &str, all: &[Stopped], outcome: Outcome) -> Option<String> {
    let entry = |stop: &Stopped| match stop.part {
        Part::Object => (heading(&stop.subject), stop.reason.clone()),
        part => (format!("{}: {}", heading(&stop.subject), count(stop.count, noun(part))), stop.reason.clone()),
    };
    section(title, all.iter().filter(|stop| stop.outcome == outcome).map(entry))
}

fn total(report: &Report, outcome: Outcome, part: Option<Part>) -> u64 {
    let stops = report.waiting.iter().filter(|stop| stop.outcome == outcome);
    stops.filter(|stop| part.is_none_or(|part| part == stop.part)).map(|stop| stop.count).sum()
}

pub fn verdict(report: &Report) -> String {
    let amounts = |outcome, verb: &str| {
        let parts = [Part::Pod, Part::Claim, Part::Object].map(|part| (total(report, outcome, Some(part)), noun(part)));
        let parts: Vec<_> = parts.iter().filter(|(sum, _)| *sum > 0).map(|(sum, noun)| count(*sum, noun)).collect();
        (!parts.is_empty()).then(|| format!("{} would {verb}", parts.join(" and ")))
    };
    let unpriced = report.unpriced.iter().filter(|unpriced| unpriced.limited).count() as u64;
    let unpriced = (unpriced > 0).then(|| format!("{} could not be priced", count(unpriced, "item")));
    let findings = [amounts(Outcome::Waits, "wait"), amounts(Outcome::Refused, "be refused"), unpriced];
    let findings = findings.into_iter().flatten().collect::<Vec<_>>().join("; ");
    match (report.fits, report.waiting.is_empty()) {
        (true, _) => "All fits.".into(),
        (false, true) => format!("All that has a price fits, but {findings}."),
        (false, false) => format!("Does not fit: {findings}."),
    }
}

fn left_out(report: &Report) -> [Option<String>; 2] {
    let unpriced = report.unpriced.iter().map(|unpriced| {
        let remark = if unpriced.limited { "" } else { ": under no enforced quota" };
        (heading(&unpriced.subject) + remark, unpriced.reason.clone())
    });
    let kinds: Vec<_> = report.ignored.iter().map(|(kind, count)| format!("{kind} ({count})")).collect();
    let ignored = format!("Unknown kinds, taken to make no pods or claims: {}", kinds.join(", "));
    [section("Not priced", unpriced), (!kinds.is_empty()).then(|| clean(&ignored))]
}

pub fn report(report: &Report) -> String {
    let sections = [
        quotas(report),
        workloads(report),
        stopped("Would wait", &report.waiting, Outcome::Waits),
        stopped("Would be refused", &report.waiting, Outcome::Refused),
        stopped("Would wait, but for audit mode", &report.audited, Outcome::Waits),
        stopped("Would be refused, but for audit mode", &report.audited, Outcome::Refused),
    ];
    let sections = sections.into_iter().chain(left_out(report)).flatten();
    sections.chain([verdict(report)]).collect::<Vec<_>>().join("\n\n")
}

/// A column for each of the five modes. Each report has the same quotas in the same order.
pub fn comparison(chosen: &Report, modes: &[Report]) -> String {
    let row = |lead: [String; 4], cell: &dyn Fn(&Report) -> Option<String>| -> [String; 9] {
        let mut cells = lead.into_iter().chain(modes.iter().map(|report| cell(report).unwrap_or_else(|| "-".into())));
        std::array::from_fn(|_| cells.next().unwrap_or_default())
    };
    let mut rows = Vec::new();
    for (index, quota) in chosen.quotas.iter().enumerate() {
        for (resource, hard) in &quota.hard {
            let [namespace, name] = quota_cells(quota);
            let used = |report: &Report| Some(readable(resource, report.quotas.get(index)?.used.get(resource)?));
            rows.push(row([namespace, name, resource.to_string(), readable(resource, hard)], &used));
        }
    }
    for (label, outcome) in [("would wait", Outcome::Waits), ("would be refused", Outcome::Refused)] {
        rows.push(row(["", "", label, ""].map(String::from), &|report| Some(total(report, outcome, None).to_string())));
    }
    let head = row(["NAMESPACE", "QUOTA", "RESOURCE", "HARD"].map(String::from), &|report| Some(report.mode.clone()));
    let footing = format!(
        "The last three modes rest on a forecast of each VM's launcher pod.\nIn mode {}: {}",
        chosen.mode,
        verdict(chosen)
    );
    let sections = [table(head.each_ref().map(String::as_str), rows)].into_iter();
    sections.chain(left_out(chosen).into_iter().flatten()).chain([footing]).collect::<Vec<_>>().join("\n\n")
}

/// What `--strict` adds to a report in which all fits.
pub fn strictly(report: &Report, failures: usize) -> String {
    let uncovered = report.uncovered.iter().map(|subject| (heading(subject), "no enforced quota counts it".into()));
    let verdict = format!("With --strict it fails, for {}.", count(failures as u64, "finding"));
    section("Not covered", uncovered).into_iter().chain([verdict]).map(|part| format!("\n\n{part}")).collect()
}
