//! The parts that `status` and `explain` share.

use super::{Cell, Page, Tone};
use tollgate_api::kind::Kind;
use tollgate_insight::live::{Cause, Gap};
use tollgate_insight::report::{
    AuditFinding, Cost, Lack, LimitReport, Note, ObjectKind, Pricing, QuotaReport, Reference, Source, Wait, Waiver,
};

const BAR: usize = 20;
/// For each quota.
const MOST_UNSCHEDULABLE: usize = 10;
const NEARLY_FULL: f64 = 0.8;
/// Without one of these a view lacks a whole part, and not only some certainty.
const ESSENTIAL: [Kind; 5] = [Kind::QUOTA, Kind::QUOTA_COPY, Kind::POD, Kind::CLAIM, Kind::EVENT];

/// A page, and what its footer must explain.
pub struct Sheet {
    pub page: Page,
    /// Objects are shown with their namespaces.
    pub wide: bool,
    marked: bool,
}

pub fn age(seconds: u64) -> String {
    tollgate_core::text::span(std::time::Duration::from_secs(seconds))
}

/// It is empty only for nothing, and full only when nothing is left.
fn bar(limit: &LimitReport) -> Cell {
    let Some(used) = &limit.used else { return Cell::default() };
    let (share, is_full) = (limit.share(), used.amount >= limit.hard.amount);
    let least = usize::from(!used.amount.is_zero());
    let filled = if is_full && least > 0 { BAR } else { ((share * BAR as f64).round() as usize).clamp(least, BAR - 1) };
    let percent = match share {
        _ if share > 9.99 => "over".into(),
        _ if is_full => format!("{:.0}%", (share * 100.0).ceil()),
        _ => format!("{:.0}%", (share * 100.0).min(99.0)),
    };
    let tone = match () {
        () if is_full && least > 0 => Tone::Bad,
        () if share >= NEARLY_FULL => Tone::Warning,
        () => Tone::Good,
    };
    tone.of(format!("{}{} {percent:>4}", "█".repeat(filled), "░".repeat(BAR - filled)))
}

fn lacking(lack: &Lack) -> String {
    match lack.is_hopeless() {
        true => format!("{} {} (asks for more than the whole limit)", lack.resource, lack.short_by.text),
        false => format!("{} {}", lack.resource, lack.short_by.text),
    }
}

pub fn optional(value: Option<impl ToString>) -> Cell {
    value.map(Cell::from).unwrap_or_default()
}

impl Sheet {
    pub fn new(wide: bool) -> Self {
        Self { page: Page::for_stdout(), wide, marked: false }
    }

    /// Marks what was recomputed.
    pub fn sourced(&mut self, text: &str, source: Source) -> String {
        self.marked |= source == Source::Recomputed;
        if source == Source::Recomputed { format!("{text}*") } else { text.into() }
    }

    pub fn namespace(&self, object: &Reference) -> Cell {
        match (self.wide, object.namespace.as_str()) {
            (false, _) => Cell::default(),
            (true, "") => Tone::Faint.of("(cluster)"),
            (true, name) => name.into(),
        }
    }

    pub fn notes(&mut self, notes: &[Note]) {
        notes.iter().for_each(|note| self.page.sentence(Tone::Warning.of("Warning: "), &note.message));
    }

    pub fn quotas(&mut self, quotas: &[QuotaReport]) {
        let mut rows = Vec::new();
        // The nodes of a tree have a table of their own.
        for quota in quotas.iter().filter(|it| !it.quota.quota_key().is_some_and(|key| key.is_node())) {
            let state = match quota.enforced {
                _ if quota.audit => Tone::Warning.of("audit only"),
                Some(false) => Tone::Bad.of("not enforced"),
                _ if quota.quota.kind == ObjectKind::SharedQuota => "default for each namespace".into(),
                _ if quota.strict => "strict order".into(),
                _ => Cell::default(),
            };
            // Every line names its quota, so that it can be found with grep.
            let head = vec![self.namespace(&quota.quota), Cell::from(&quota.quota)];
            if quota.limits.is_empty() {
                rows.push([head.clone(), vec![Tone::Faint.of("(no limits)")]].concat());
            }
            for limit in &quota.limits {
                let used =
                    limit.used.as_ref().map_or_else(|| "?".into(), |used| self.sourced(&used.text, limit.source));
                let own = limit.recomputed.as_ref().map(|own| self.sourced(&own.text, Source::Recomputed));
                let used = own.map_or_else(|| used.clone(), |own| format!("{used} ({own})"));
                let used =
                    limit.reserved.iter().fold(used, |used, reserved| format!("{used} + {} reserved", reserved.text));
                let used = limit.kept.iter().fold(used, |used, kept| format!("{used} + {} kept", kept.text));
                let waived = optional(limit.waived.as_ref().map(|waived| &waived.text));
                let (resource, hard) = (Cell::from(&limit.resource), Cell::from(&limit.hard.text));
                rows.push(
                    [head.clone(), vec![resource, used.into(), hard, bar(limit), waived, state.clone()]].concat(),
                );
            }
        }
        self.page.table(&["NAMESPACE", "QUOTA", "RESOURCE", "USED", "LIMIT", "", "WAIVED", "NOTE"], rows);
    }

    pub fn problems(&mut self, quotas: &[QuotaReport]) {
        for (heading, enforcement) in [("Not enforced", true), ("Check these quotas", false)] {
            let all = quotas.iter().flat_map(|quota| quota.problems.iter().map(move |problem| (&quota.quota, problem)));
            let found: Vec<_> = all.filter(|(_, problem)| (problem.condition == "Enforced") == enforcement).collect();
            if !found.is_empty() {
                self.page.heading(heading);
            }
            for (quota, problem) in found {
                let place = if self.wide && !quota.namespace.is_empty() {
                    format!(" in {}", quota.namespace)
                } else {
                    String::new()
                };
                self.page.sentence(Tone::Warning.of(format!("{quota}{place}: ")), &problem.message);
            }
        }
    }

    /// The room that no running pod uses: what is kept, and what pods hold that fit no node.
    pub fn idle_room(&mut self, quotas: &[QuotaReport]) {
        let (mut kept, mut held, wide) = (Vec::new(), Vec::new(), self.wide);
        for quota in quotas {
            kept.extend(quota.kept_for.iter().map(|it| {
                let (namespace, until) = (optional(wide.then_some(&it.namespace)), Cell::from(it.until));
                vec![
                    namespace,
                    Cell::from(&it.workload),
                    Cell::from(&quota.quota),
                    until,
                    Cost::line(&it.amounts).into(),
                ]
            }));
            held.extend(quota.unschedulable.iter().take(MOST_UNSCHEDULABLE).map(|it| {
                let (namespace, pod, workload) =
                    (self.namespace(&it.pod), Cell::from(&it.pod.name), optional(it.workload.as_ref()));
                vec![
                    namespace,
                    pod,
                    workload,
                    Cell::from(&quota.quota),
                    age(it.seconds).into(),
                    Cost::line(&it.uses).into(),
                ]
            }));
        }
        if !kept.is_empty() {
            self.page.heading("Room kept for replacements");
            self.page.table(&["NAMESPACE", "FOR", "QUOTA", "UNTIL", "KEPT"], kept);
        }
        if !held.is_empty() {
            self.page.heading("Room held by pods that fit no node");
            let more = quotas.iter().map(|quota| quota.unschedulable.len()).sum::<usize>() - held.len();
            self.page.table(&["NAMESPACE", "POD", "FOR", "QUOTA", "UNSCHEDULABLE", "HOLDS"], held);
            self.more(more);
        }
    }

    /// Where this view agrees with the leader, the present shortfall stands in for the event's older figures.
    fn reason(&mut self, wait: &Wait) -> String {
        let short = wait
            .quota
            .as_ref()
            .filter(|_| wait.recomputed.is_none() && wait.reason.code == "QuotaExceeded" && !wait.shortfall.is_empty());
        let text = short.map_or_else(
            || wait.reason.message.clone(),
            |quota| {
                let whose = if wait.reason.message.starts_with("exceeded") { "" } else { "for its whole group, " };
                format!(
                    "{whose}{quota} is short of {}",
                    wait.shortfall.iter().map(lacking).collect::<Vec<_>>().join(", ")
                )
            },
        );
        self.sourced(&text, wait.reason.source)
    }

    pub fn waiting(&mut self, waiting: &[Wait], total: usize) {
        if waiting.is_empty() {
            return;
        }
        self.page.heading(&format!("Waiting: {total} pod{}", if total == 1 { "" } else { "s" }));
        let row = |wait: &Wait| {
            let place = optional(wait.place.map(|place| format!("{}/{}", place.position, place.of)));
            let (pod, workload) = (Cell::from(&wait.pod.name), optional(wait.workload.as_ref()));
            vec![
                self.namespace(&wait.pod),
                pod,
                workload,
                age(wait.waited_seconds).into(),
                place,
                self.reason(wait).into(),
            ]
        };
        let rows: Vec<_> = waiting.iter().map(row).collect();
        self.page.table(&["NAMESPACE", "POD", "FOR", "WAITED", "PLACE", "REASON"], rows);
        self.more(total - waiting.len());
    }

    pub fn more(&mut self, count: usize) {
        if count > 0 {
            self.page.line(&[Tone::Faint.of(format!("and {count} more, which -o json lists"))]);
        }
    }

    /// The heading of a part that is recomputed throughout.
    pub fn own_heading(&mut self, text: &str) {
        let text = self.sourced(text, Source::Recomputed);
        self.page.heading(&text);
    }

    pub fn waived(&mut self, waived: &[Waiver]) {
        if waived.is_empty() {
            return;
        }
        self.own_heading("Waived");
        let row = |waiver: &Waiver| {
            let (object, why) = (Cell::from(&waiver.object), Cell::from(&waiver.message));
            vec![self.namespace(&waiver.object), object, why, Cost::line(&waiver.amounts).into()]
        };
        let rows: Vec<_> = waived.iter().map(row).collect();
        self.page.table(&["NAMESPACE", "OBJECT", "WHY", "NOT CHARGED"], rows);
    }

    pub fn audit(&mut self, findings: &[AuditFinding]) {
        if findings.is_empty() {
            return;
        }
        self.own_heading("Audit: what enforcing would keep out");
        let row = |finding: &AuditFinding| {
            let (object, workload) = (Cell::from(&finding.object), optional(finding.workload.as_ref()));
            let fate = [("refused", finding.refused), ("evicted", finding.evicted)]
                .into_iter()
                .find(|it| it.1)
                .map_or("held", |it| it.0);
            vec![self.namespace(&finding.object), object, workload, fate.into(), Cell::from(&finding.message)]
        };
        let rows: Vec<_> = findings.iter().map(row).collect();
        self.page.table(&["NAMESPACE", "OBJECT", "FOR", "WOULD BE", "REASON"], rows);
    }

    pub fn finish(mut self, pricing: &Pricing, unseen: &[Gap]) -> String {
        self.page.gap();
        if self.marked {
            let mode = match pricing.source {
                Source::Published => String::new(),
                Source::Recomputed => format!(", taking the VM mode to be {}", pricing.mode),
            };
            self.page.sentence(
                Tone::Faint.of("* "),
                Tone::Faint.of(format!("Recomputed here from what you can read{mode}.")),
            );
        }
        let (minor, major): (Vec<_>, Vec<_>) =
            unseen.iter().partition(|gap| gap.cause == Cause::Forbidden && !ESSENTIAL.contains(&gap.kind));
        for gap in major {
            let what = match &gap.cause {
                Cause::Forbidden => format!("you may not list {}", gap.kind.plural),
                Cause::Absent if gap.kind == Kind::SECRET => {
                    "Tollgate's keys were not found (see --tollgate-namespace)".into()
                }
                Cause::Absent => format!("{} are not served", gap.kind.plural),
                Cause::Failed(why) => format!("cannot list {} ({why})", gap.kind.plural),
            };
            self.page.sentence(Tone::Warning.of("Not seen: "), format!("{what}, so {}", gap.effect()));
        }
        if !minor.is_empty() {
            let mut names: Vec<_> = minor.iter().map(|gap| gap.kind.plural).collect();
            names.sort_unstable();
            let text = format!("you may not read {}; -o json says what each affects", names.join(", "));
            self.page.sentence(Tone::Faint.of("Not seen: "), Tone::Faint.of(text));
        }
        self.page.finish()
    }
}
