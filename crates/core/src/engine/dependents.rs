//! Remembers which facts each verdict rests on, and judges anew those whose facts have changed.

use super::Engine;
use super::waivers::Subject;
use crate::disks::{Fact, Groups};
use std::collections::{BTreeSet, HashMap};

#[derive(Debug, Default)]
pub(super) struct Dependents {
    facts: HashMap<Subject, BTreeSet<Fact>>,
    subjects: Groups<Fact, Subject>,
    stale: BTreeSet<Subject>,
}

impl Dependents {
    /// Has a subject judged anew before the next decision.
    pub fn mark(&mut self, subject: Subject) {
        self.stale.insert(subject);
    }

    pub fn set(&mut self, subject: Subject, facts: BTreeSet<Fact>) {
        let before = self.facts.remove(&subject).unwrap_or_default();
        for fact in before.symmetric_difference(&facts) {
            self.subjects.set(fact.clone(), subject, facts.contains(fact));
        }
        if !facts.is_empty() {
            self.facts.insert(subject, facts);
        }
    }
}

impl Engine {
    pub(super) fn touch(&mut self, fact: Fact) {
        self.dependents.stale.extend(self.dependents.subjects.of(&fact));
        if let Fact::Claim(key) | Fact::Users(key) = &fact {
            self.review_claim(key);
        }
    }

    pub(super) fn facts_changed(&mut self, facts: impl IntoIterator<Item = Fact>) {
        facts.into_iter().for_each(|fact| self.touch(fact));
        self.settle_dependents();
    }

    /// Runs before every decision. It ends because a verdict touches facts only when it changes.
    pub(super) fn settle_dependents(&mut self) {
        while let Some(subject) = self.dependents.stale.pop_first() {
            match subject {
                Subject::Pod(uid) => self.reprice(uid),
                Subject::Claim(uid) => self.reprice_claim(uid),
                Subject::Promise(_) => {}
            }
        }
    }
}
