//! Adds the records up.

use super::{By, Gap, Line, Question, Report};
use anyhow::{Context, Result};
use jiff::Timestamp;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;
use tollgate_api::crd::usage::UsageRecord;
use tollgate_api::format::usage;
use tollgate_core::metering::{Day, Page, PageId, Sort};
use tollgate_core::{Name, Resource, Time};

/// For this long the latest changes may be on their way, which is no gap.
const STORED_WITHIN: Duration = Duration::from_secs(60);
/// No label can have this value.
const UNLABELLED: &str = "(none)";

#[derive(Clone, Default)]
struct Sum {
    /// As a row has them.
    totals: [f64; 3],
    peak: f64,
    days: Vec<[f64; 2]>,
}

pub struct Tally {
    question: Question,
    /// Up to when the records are right, as the Lease says.
    stored: Option<Time>,
    now: Time,
    sums: HashMap<Name, BTreeMap<Resource, Sum>>,
    observed: BTreeMap<Day, Vec<(Time, Time)>>,
    is_cut: bool,
}

fn unit(resource: &Resource) -> (&'static str, f64) {
    match resource {
        bytes if bytes.is_bytes() => ("GiB", f64::from(1 << 30)),
        cpu if [Resource::CPU, Resource::CPU_LIMIT, Resource::VM_CPU].contains(cpu) => ("cores", 1.0),
        _ => ("count", 1.0),
    }
}

/// To a millionth, which is under a second of a thousandth of a unit.
fn rounded(value: f64) -> f64 {
    (value * 1e6).round().max(0.0) / 1e6
}

impl Tally {
    pub fn new(question: Question, stored: Option<Timestamp>, now: Timestamp) -> Self {
        Self {
            question,
            stored: stored.map(Time::from),
            now: now.into(),
            sums: HashMap::new(),
            observed: BTreeMap::new(),
            is_cut: false,
        }
    }

    /// They must include the gaps of every day from the first one on.
    pub fn add_all(&mut self, mut records: Vec<UsageRecord>) -> Result<()> {
        let decode = |record: &UsageRecord| {
            usage::decode(&record.spec).with_context(|| {
                format!("cannot use UsageRecord {}", record.metadata.name.as_deref().unwrap_or_default())
            })
        };
        for record in records.extract_if(.., |it| usage::id(&it.spec).is_ok_and(|id| id.sort == Sort::Gaps)) {
            let (id, page) = decode(&record)?;
            self.observed.insert(id.day, page.gaps);
        }
        if let (None, Some((day, gaps))) = (self.stored, self.observed.last_key_value()) {
            // With no word from a leader, the last day's rates are known to have held only until their last change.
            let pages = records.iter().filter(|it| usage::id(&it.spec).is_ok_and(|id| id.day == *day)).flat_map(decode);
            let changes = pages.filter_map(|(_, page)| page.last_change()).chain(gaps.iter().map(|gap| gap.1));
            self.stored = Some(changes.max().unwrap_or(day.start()));
        }
        records.iter().try_for_each(|record| decode(record).map(|(id, page)| self.add(id, page)))
    }

    fn add(&mut self, PageId { day, .. }: PageId, page: Page) {
        let (Question { from, to, by, daily }, until) =
            (&self.question, self.stored.unwrap_or_default().min(day.end()));
        if !self.observed.contains_key(&day) {
            return;
        }
        self.is_cut |= page.is_cut;
        let [index, last] =
            [day, Day::from(*to)].map(|day| usize::try_from(day.0 - Day::from(*from).0).unwrap_or_default());
        for (name, mut span) in page.spans {
            span.advance(until);
            let group = match by {
                By::Label(_) if name.is_empty() => UNLABELLED.into(),
                By::Label(key) => match name.split_once('=') {
                    Some((own, value)) if own == key => value.into(),
                    _ => continue,
                },
                _ => name,
            };
            let sums = self.sums.entry(group).or_default();
            for row in span.rows {
                let sum = sums.entry(row.resource).or_default();
                sum.totals = std::array::from_fn(|at| sum.totals[at] + row.totals[at]);
                sum.peak = sum.peak.max(row.peak);
                sum.days.resize(if *daily { last + 1 } else { 0 }, [0.0; 2]);
                sum.days.get_mut(index).into_iter().for_each(|day| *day = [row.totals[0], row.totals[2]]);
            }
        }
    }

    /// So far the unlabelled stand for all namespaces.
    fn take_labelled_from_all(&mut self) {
        let Some(mut rest) = self.sums.remove(UNLABELLED) else { return };
        for (resource, part) in self.sums.values().flatten() {
            let Some(sum) = rest.get_mut(resource) else { continue };
            let whole = sum.totals.iter_mut().chain(sum.days.iter_mut().flatten());
            for (whole, part) in whole.zip(part.totals.iter().chain(part.days.iter().flatten())) {
                // What is left of equal sums is only their rounding.
                *whole = if (*whole - part).abs() <= *whole * 1e-9 { 0.0 } else { *whole - part };
            }
        }
        self.sums.insert(UNLABELLED.into(), rest);
    }

    fn gaps(&self, until: Time) -> Vec<(Time, Time)> {
        let (mut gaps, stored) = (Vec::<(Time, Time)>::new(), self.stored.unwrap_or_default());
        for day in Day::from(self.question.from).through(self.question.to.into()) {
            let whole = [(day.start(), day.end())];
            let own = self.observed.get(&day).map_or(&whole[..], Vec::as_slice).iter().copied();
            for (from, to) in own.chain([(stored.max(day.start()), day.end())]).map(|(from, to)| (from, to.min(until)))
            {
                match gaps.last_mut() {
                    _ if to <= from => {}
                    Some(last) if from <= last.1 => *last = (last.0.min(from), last.1.max(to)),
                    _ => gaps.push((from, to)),
                }
            }
        }
        gaps
    }

    pub fn finish(mut self) -> Report {
        self.take_labelled_from_all();
        let latest = self.stored.filter(|stored| self.now.since(*stored) <= STORED_WITHIN).unwrap_or(self.now);
        let until = latest.min(Day::from(self.question.to).end());
        let (gaps, mut lines) = (self.gaps(until), Vec::new());
        for (group, sums) in BTreeMap::from_iter(self.sums) {
            for (resource, Sum { totals, peak, days }) in sums {
                let (unit, size) = unit(&resource);
                let in_hours = |total: f64| rounded(total / size / 3600.0);
                let [hours, reclaimable_hours, limit_hours] = totals.map(in_hours);
                let (group, days) = (group.clone(), days.into_iter().map(|day| day.map(in_hours)).collect());
                let (peak, limit_hours) =
                    ((group != UNLABELLED).then(|| rounded(peak / size)), Some(limit_hours).filter(|it| *it > 0.0));
                let line = Line { group, resource, unit, hours, peak, reclaimable_hours, limit_hours, days };
                lines.extend((totals[0] > 0.0 || limit_hours.is_some()).then_some(line));
            }
        }
        let cut = "the records have reached a bound on their size, and lack some resources or groups";
        Report {
            from: self.question.from,
            to: self.question.to,
            until: until.into(),
            lines,
            unobserved_hours: rounded(
                gaps.iter().map(|(from, until)| until.since(*from).as_secs_f64()).sum::<f64>() / 3600.0,
            ),
            gaps: gaps.into_iter().map(|(from, until)| Gap { from: from.into(), until: until.into() }).collect(),
            warnings: Vec::from_iter(self.is_cut.then(|| cut.into())),
        }
    }
}
