//! The namespaces whose claims or new pods reach the webhooks whether or not they are gated.
//!
//! The first few are listed in the webhook configurations, which leaves a small cluster's namespaces untouched. Each further
//! one gets a label, since a list would be written whole for each.

use crate::Name;
use std::collections::BTreeSet;

/// The most names that are added to the webhook configurations.
pub const MAX_LISTED: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Named {
    pub claims: BTreeSet<Name>,
    pub pods: BTreeSet<Name>,
}

/// Whether one namespace is among those for claims, and among those for pods.
pub type Marks = [bool; 2];

impl Named {
    pub fn marks(&self, name: &str) -> Marks {
        [self.claims.contains(name), self.pods.contains(name)]
    }

    fn set(&mut self, name: &Name, marks: Marks) {
        for (names, is_in) in [&mut self.claims, &mut self.pods].into_iter().zip(marks) {
            if is_in {
                names.insert(name.clone())
            } else {
                names.remove(name)
            };
        }
    }

    /// The namespaces whose marks differ.
    pub fn changes_to(&self, other: &Self) -> BTreeSet<Name> {
        self.claims
            .symmetric_difference(&other.claims)
            .chain(self.pods.symmetric_difference(&other.pods))
            .cloned()
            .collect()
    }

    fn without(&self, others: &Self) -> Self {
        Self { claims: &self.claims - &others.claims, pods: &self.pods - &others.pods }
    }

    fn with(&self, others: &Self) -> Self {
        Self { claims: &self.claims | &others.claims, pods: &self.pods | &others.pods }
    }

    fn among(&self, others: &Self) -> Self {
        Self { claims: &self.claims & &others.claims, pods: &self.pods & &others.pods }
    }
}

/// The listed and the labelled namespaces, as far as they can be relied on.
///
/// A write that takes one out may land at any time. So once that has been asked for, it counts as gone, and is not asked for
/// again until it has been seen to go.
#[derive(Clone, Debug, Default)]
pub struct Naming {
    listed: Named,
    labelled: Named,
    /// The configurations have the webhooks that go by labels.
    reads_labels: bool,
    /// Those that are selected, and that nobody has asked to take out.
    staying: Named,
    to_label: Named,
    /// The last write of their labels has failed.
    refused: BTreeSet<Name>,
}

impl Naming {
    pub fn staying(&self) -> &Named {
        &self.staying
    }

    pub fn refused(&self) -> &BTreeSet<Name> {
        &self.refused
    }

    /// Says whether that is a change.
    pub fn set_refused(&mut self, name: &Name, is_refused: bool) -> bool {
        if is_refused { self.refused.insert(name.clone()) } else { self.refused.remove(name) }
    }

    fn selected(&self) -> Named {
        if self.reads_labels { self.listed.with(&self.labelled) } else { self.listed.clone() }
    }

    /// Takes what the configurations now have.
    pub fn observe(&mut self, listed: Named, reads_labels: bool) {
        let leaving = self.selected().without(&self.staying);
        (self.listed, self.reads_labels) = (listed, reads_labels);
        self.staying = self.selected().without(&leaving);
    }

    /// Takes the labels that a namespace now has. Says whether they have changed.
    pub fn observe_labels(&mut self, name: &Name, marks: Marks) -> bool {
        let (before, listed, staying) = (self.labelled.marks(name), self.listed.marks(name), self.staying.marks(name));
        let stays = |at: usize| {
            let [was, is] = [before, marks].map(|labels| listed[at] || (labels[at] && self.reads_labels));
            is && (staying[at] || !was)
        };
        self.staying.set(name, [stays(0), stays(1)]);
        self.labelled.set(name, marks);
        before != marks
    }

    /// Takes all that are wanted. Returns those to list, and those whose labels must change.
    pub fn request(&mut self, wanted: &Named) -> (Named, BTreeSet<Name>) {
        self.staying = self.staying.among(wanted);
        let wanted = wanted.without(&self.selected().without(&self.staying));
        // None moves between the two, since it might be in neither for a moment.
        let unlabelled = wanted.without(&self.labelled);
        let (mut to_list, new) = (wanted.among(&self.listed), unlabelled.without(&self.listed));
        let room = MAX_LISTED.saturating_sub(self.listed.claims.len() + self.listed.pods.len());
        to_list.pods.extend(new.pods.into_iter().take(room.saturating_sub(new.claims.len())));
        to_list.claims.extend(new.claims.into_iter().take(room));
        self.to_label = wanted.without(&to_list.without(&self.labelled));
        // The refused ones are being tried again at their own pace.
        (to_list, &self.to_label.changes_to(&self.labelled) - &self.refused)
    }

    /// The labels that a namespace should have.
    pub fn labels_for(&self, name: &str) -> Marks {
        self.to_label.marks(name)
    }

    /// For the end of a term. The next leader may keep one that this one asked to take out.
    pub fn forget_requests(&mut self) {
        (self.staying, self.to_label) = (self.selected(), self.labelled.clone());
        self.refused.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claims(names: impl IntoIterator<Item: Into<Name>>) -> Named {
        Named { claims: names.into_iter().map(Into::into).collect(), ..Named::default() }
    }

    #[test]
    fn beyond_the_last_place_a_namespace_is_labelled_and_the_list_stays_as_it_is() {
        let full = claims((0..MAX_LISTED).map(|number| format!("team-{number}")));
        let (wanted, name, mut naming) = (full.with(&claims(["a"])), Name::from("a"), Naming::default());
        naming.observe(full.clone(), true);
        assert_eq!(naming.request(&wanted), (full.clone(), [name.clone()].into()));
        assert_eq!((naming.labels_for("a"), naming.staying()), ([true, false], &full));
        naming.observe_labels(&name, [true, false]);
        assert_eq!((naming.request(&wanted).1.len(), naming.staying()), (0, &wanted));

        naming.observe(Named::default(), true);
        assert_eq!(naming.request(&claims(["a"])), Default::default(), "it keeps its label when places come free");
        naming.observe(Named::default(), false);
        assert_eq!(naming.staying(), &Named::default(), "a label that no webhook reads selects nothing");
    }

    #[test]
    fn one_that_is_being_taken_out_counts_again_only_once_it_has_gone_and_come_back() {
        let (one, none) = (claims(["a"]), Named::default());
        let by_name = |naming: &mut Naming, now: &Named| naming.observe(now.clone(), true);
        let by_label = |naming: &mut Naming, now: &Named| _ = naming.observe_labels(&"a".into(), now.marks("a"));
        for observe in [by_name, by_label] {
            let mut naming = Naming { reads_labels: true, ..Naming::default() };
            let ask = |naming: &mut Naming, wanted: &Named| {
                let (to_list, _) = naming.request(wanted);
                [&to_list.with(&naming.to_label), naming.staying()].map(|named| named == &one)
            };
            observe(&mut naming, &one);
            assert_eq!((ask(&mut naming, &one), ask(&mut naming, &none)), ([true, true], [false, false]));
            observe(&mut naming, &one);
            assert_eq!(ask(&mut naming, &one), [false, false]);
            observe(&mut naming, &none);
            assert_eq!(ask(&mut naming, &one), [true, false]);
            observe(&mut naming, &one);
            assert_eq!(naming.staying(), &one);
        }
    }
}
