//! The pages that the leader is writing.

use super::{Day, Meter, Page, PageId, Reading, Sort, Subject};
use crate::Time;
use std::collections::{BTreeMap, BTreeSet, HashMap};

const SUBJECTS_PER_PAGE: usize = 100;
/// Of one sort, on one day.
const MOST_PAGES: u32 = 1000;
/// On one day. A further one is joined with the last.
const MOST_GAPS: usize = 200;

#[derive(Debug, Default)]
pub struct Books {
    pages: BTreeMap<PageId, Page>,
    parts: HashMap<(Day, Subject), u32>,
    unwritten: BTreeSet<PageId>,
    /// All before this time has been entered.
    through: Option<Time>,
    limited: BTreeSet<crate::Resource>,
}

impl Books {
    /// From the stored pages of every day since `through`. If that time is lost, they hold until their last change.
    pub fn open(pages: BTreeMap<PageId, Page>, through: Option<Time>) -> Self {
        let subjects = pages
            .iter()
            .flat_map(|(id, page)| page.spans.keys().map(|name| ((id.day, (id.sort, name.clone())), id.part)));
        let last_change = || pages.iter().map(|(id, page)| page.last_change().unwrap_or(id.day.start())).max();
        Self {
            parts: subjects.collect(),
            through: through.or_else(last_change),
            pages,
            unwritten: BTreeSet::new(),
            limited: BTreeSet::new(),
        }
    }

    /// Enters all that the meter knows. Returns the time up to which the books are right once they have been written.
    pub fn enter(&mut self, meter: &Meter) -> Option<Time> {
        let (start, now) = meter.known()?;
        let through = self.through.unwrap_or(Day::of(start).start()).min(now);
        let from = through.max(start);
        self.pages.retain(|id, _| id.day >= Day::of(through));
        self.limited.clone_from(&meter.limited);
        self.parts.retain(|(day, _), _| *day >= Day::of(through));
        Day::of(from).through(Day::of(now)).for_each(|day| _ = self.gaps_page(day));
        if through < start {
            self.leave_out(through, start);
        }
        for day in Day::of(from).through(Day::of(now)) {
            let from = from.max(day.start());
            for subject in self.subjects(day).into_iter().filter(|it| !meter.histories.contains_key(it)) {
                self.set(day, &subject, from, &Reading::default());
            }
            for (subject, history) in &meter.histories {
                let (past, later) = history.split_at(history.partition_point(|(at, _)| *at <= from));
                self.set(day, subject, from, past.last().map_or(&Reading::default(), |(_, reading)| reading));
                later.iter().take_while(|(at, _)| *at < day.end()).for_each(|(at, it)| self.set(day, subject, *at, it));
            }
        }
        self.through = Some(now);
        self.through
    }

    /// The pages that have changed since the last call. Write them in this order, one at a time, and stop at a failure:
    /// then no two leaders can put one subject on two pages.
    pub fn take_unwritten(&mut self) -> impl Iterator<Item = (PageId, &Page)> {
        std::mem::take(&mut self.unwritten).into_iter().filter_map(|id| Some((id, self.pages.get(&id)?)))
    }

    fn subjects(&self, day: Day) -> Vec<Subject> {
        self.parts.keys().filter(|(own, _)| *own == day).map(|(_, subject)| subject.clone()).collect()
    }

    fn gaps_page(&mut self, day: Day) -> PageId {
        let id = PageId { day, sort: Sort::Gaps, part: 0 };
        self.unwritten.extend((!self.pages.contains_key(&id)).then_some(id));
        self.pages.entry(id).or_default();
        id
    }

    /// Nothing counts for a time that nobody observed.
    fn leave_out(&mut self, from: Time, until: Time) {
        for day in BTreeSet::from_iter(self.pages.keys().map(|id| id.day).filter(|day| day.start() < until)) {
            let (from, until, id) = (from.max(day.start()), until.min(day.end()), self.gaps_page(day));
            self.subjects(day).iter().for_each(|subject| self.set(day, subject, from, &Reading::default()));
            let gaps = &mut self.pages.entry(id).or_default().gaps;
            let is_full = gaps.len() >= MOST_GAPS;
            match gaps.last_mut() {
                Some(last) if is_full || from <= last.1 => *last = (last.0.min(from), last.1.max(until)),
                _ => gaps.push((from, until)),
            }
            self.unwritten.insert(id);
        }
    }

    fn set(&mut self, day: Day, subject: &Subject, at: Time, reading: &Reading) {
        let (key, page) = ((day, subject.clone()), |part| PageId { day, sort: subject.0, part });
        let free = || match self.pages.range(page(0)..page(MOST_PAGES)).next_back() {
            Some((id, last)) => id.part + u32::from(last.spans.len() >= SUBJECTS_PER_PAGE),
            None => 0,
        };
        let part = match self.parts.get(&key) {
            Some(part) => *part,
            None if *reading == Reading::default() => return,
            None => free(),
        };
        let (mut has_changed, mut is_cut) = (false, true);
        if part < MOST_PAGES {
            self.parts.insert(key, part);
            let span = self.pages.entry(page(part)).or_default().spans.entry(subject.1.clone()).or_default();
            (has_changed, is_cut) = span.set(at, reading, &self.limited);
        }
        let id = page(part.min(MOST_PAGES - 1));
        let was_cut = self.pages.get_mut(&id).is_some_and(|it| {
            let is_now = it.is_cut || is_cut;
            std::mem::replace(&mut it.is_cut, is_now)
        });
        self.unwritten.extend((has_changed || (is_cut && !was_cut)).then_some(id));
    }
}
