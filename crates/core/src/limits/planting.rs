//! Keeps the ledger in step with the trees: their nodes, each node's namespaces, and each namespace's default limits.

use super::quota::{Quota, QuotaKey, QuotaKind};
use super::tree::{Node, Place, branch};
use super::{Limits, LimitsEffects};
use crate::Name;
use std::collections::{BTreeMap, BTreeSet};

impl Limits {
    pub(super) fn set_node(&mut self, name: &Name, node: Option<Node>, effects: &mut LimitsEffects) {
        if self.forest.node(name) == node.as_ref() {
            return;
        }
        let (before, mut tops) = (self.forest.set(name, node), vec![name.clone()]);
        for (other, place) in self.forest.places() {
            let Some(was) = before.get(other).filter(|was| *was != place) else { continue };
            effects.quotas.push(QuotaKey::node(other));
            let [was, is] = [was, place].map(|place| (&place.parent, &place.guaranteed, &place.inherited));
            tops.extend((was != is).then(|| other.clone()));
        }
        tops.extend(self.forest.roots().iter().filter(|root| self.forest.is_stray(root)).cloned());
        self.replant(&tops, &before, effects);
    }

    /// Enters these nodes and all below them anew. `before` is the layout that the ledger has.
    pub(super) fn replant(&mut self, tops: &[Name], before: &BTreeMap<Name, Place>, effects: &mut LimitsEffects) {
        let layouts = [before, self.forest.places()];
        let moved: BTreeSet<Name> = tops.iter().flat_map(|top| layouts.map(|it| branch(it, top))).flatten().collect();
        let by_depth = |layout: &BTreeMap<Name, Place>| {
            Vec::from_iter(
                moved.iter().filter_map(|name| Some((layout.get(name)?.depth, name))).collect::<BTreeSet<_>>(),
            )
        };
        let [old, new] = layouts.map(by_depth);

        let mut namespaces: BTreeSet<Name> = BTreeSet::new();
        for (_, name) in old.into_iter().rev() {
            let key = QuotaKey::node(name);
            namespaces.extend(self.contests.of(name).map(|(namespace, _)| namespace.clone()));
            // Those of its children have gone by now.
            let own = self.ledger.usage_of(&key).map(|usage| Vec::from_iter(usage.namespaces.keys().cloned()));
            for (namespace, id) in own.into_iter().flatten().zip(self.ledger.id(&key).into_iter().cycle()) {
                self.ledger.set_node(id, &namespace, false);
                effects.namespaces.insert(namespace.clone());
                namespaces.insert(namespace);
            }
            self.ledger.remove_quota(&key);
        }
        for (_, name) in new {
            if let Some((node, place)) = self.forest.node(name).zip(self.forest.place(name)) {
                self.ledger.add_node(self.in_force(&node.quota), node, place);
            }
        }
        effects.quotas.extend(moved.iter().map(|name| QuotaKey::node(name)));
        let reached = self.namespaces().filter(|namespace| tops.iter().any(|top| self.forest.reaches(top, namespace)));
        namespaces.extend(reached.map(|namespace| namespace.name.clone()));
        namespaces.iter().for_each(|name| self.place(name, effects));
    }

    /// Works out anew which nodes a namespace is charged to.
    pub(super) fn place(&mut self, name: &Name, effects: &mut LimitsEffects) {
        let placement = self.namespace(name).map(|namespace| self.forest.placement(namespace)).unwrap_or_default();
        let wanted: Vec<_> = placement.nodes.iter().filter_map(|node| self.ledger.id(&QuotaKey::node(node))).collect();
        let current = self.ledger.nodes_of(name).to_vec();
        for (nodes, others, member) in [(&current, &wanted, false), (&wanted, &current, true)] {
            for node in nodes.iter().filter(|node| !others.contains(node)) {
                self.ledger.set_node(*node, name, member);
                effects.namespaces.insert(name.clone());
            }
        }
        let before = self.contested.remove(name).unwrap_or_default();
        for (contests, is_there) in [(&before, false), (&placement.contests, true)] {
            for (pair, node) in contests.iter().flat_map(|pair| pair.iter().map(move |node| (pair, node))) {
                self.contests.set(node.clone(), (name.clone(), pair.clone()), is_there);
                effects.quotas.extend((before != placement.contests).then(|| QuotaKey::node(node)));
            }
        }
        self.contested.extend((!placement.contests.is_empty()).then(|| (name.clone(), placement.contests)));
        self.set_defaults(name, effects);
    }

    /// The deepest node that names a resource gives its default, unless a quota of the namespace's own holds that.
    /// What is only audited lifts nothing that is enforced.
    pub(super) fn set_defaults(&mut self, name: &Name, effects: &mut LimitsEffects) {
        let is_own = |quota: &&Quota| quota.key.kind == QuotaKind::Namespace && quota.scopes.is_empty() && !quota.audit;
        let own = || self.quotas_over(name).filter(is_own);
        let mut wanted: Vec<Quota> = Vec::new();
        for node in self.ledger.nodes_of(name).iter().filter_map(|id| self.ledger.stakes().get(*id)) {
            let first = wanted.len();
            for Node { quota, each_namespace, .. } in self.forest.path(&node.name) {
                let is_audited = self.forest.place(&quota.key.name).is_some_and(|place| place.audit);
                let mut limits = each_namespace.clone();
                limits.retain(|limit| {
                    !own().any(|own| own.names(&limit.resource))
                        && !wanted[first..].iter().any(|it| it.names(&limit.resource) && (is_audited || !it.audit))
                });
                if !limits.is_empty() {
                    let key = QuotaKey { namespace: Some(name.clone()), ..quota.key.clone() };
                    wanted.push(self.in_force(&Quota { key, limits, selector: None, ..quota.clone() }));
                }
            }
        }
        let current = self.quotas_over(name).map(|quota| &quota.key).filter(|key| key.is_default());
        for key in Vec::from_iter(current.filter(|key| wanted.iter().all(|quota| quota.key != **key)).cloned()) {
            self.remove_quota(key, effects);
        }
        wanted.into_iter().for_each(|quota| self.enter_quota(quota, effects));
    }
}
