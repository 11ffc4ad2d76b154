//! After any sequence of events, the engine agrees with a model that works everything out from scratch.

mod events;
mod model;

use crate::support::land_all;
use crate::support::{leader, seeds, ungatings};
use events::Run;
use model::Model;
use std::collections::BTreeSet;
use tollgate_core::action::{Action, Outcome};
use tollgate_core::limits::quota::Order;

const EVENTS: usize = 150;

impl Run {
    fn check_ledger(&self, when: &str) {
        let prices = self.model.prices();
        assert!(self.engine.view().ledger.keys().eq(self.model.quotas.keys()), "{when}");
        for (key, quota) in &self.model.quotas {
            let usage = self.engine.view().usage(key).unwrap();
            assert_eq!(usage.namespaces, self.model.recount(quota, &prices), "{when}: {key}");
            assert_eq!(usage.total, self.model.total(quota, &prices), "{when}: {key}");
        }
    }

    /// Lets the engine release all that it will, and checks each batch against a scan. Returns how many went.
    fn check_releases(&mut self, when: &str) -> usize {
        let mut released = 0;
        loop {
            let mut expected = self.model.clone();
            let mut order: Vec<_> = std::iter::from_fn(|| expected.release_next()).collect();
            let actions = [self.confirm_prices(), land_all(&mut self.engine)].concat();
            // A pod of an ungated namespace takes no place in line, and goes after a live read.
            let (queued, ungated): (Vec<_>, Vec<_>) =
                ungatings(&actions).into_iter().partition(|ungate| self.model.is_gated(&ungate.pod.namespace));
            if ungated.is_empty() {
                let mut sent: Vec<_> = queued.iter().map(|ungate| ungate.pod.uid).collect();
                // A pod under no quota does not wait for its price, so only who goes is fixed, and not when.
                if self.model.calculators.is_some() {
                    sent.sort_unstable();
                    order.sort_unstable();
                }
                // Namespaces take turns to have theirs sent.
                [&mut sent, &mut order]
                    .into_iter()
                    .for_each(|all| all.sort_by_key(|uid| &self.model.pods[uid].id.namespace));
                assert_eq!(sent, order, "{when}");
            }
            for ungate in queued.iter().chain(&ungated) {
                self.model.land(ungate);
            }
            self.check_ledger(when);
            queued.iter().chain(&ungated).for_each(|ungate| self.show_pod(ungate.pod.uid));
            released += queued.len();

            let mut is_done = queued.is_empty() && ungated.is_empty();
            for action in actions {
                if let Action::ReadNamespace(name) = action {
                    self.engine.report(Outcome::NamespaceRead(name.clone(), self.model.namespaces.get(&name).cloned()));
                    is_done = false;
                }
            }
            if is_done {
                assert_eq!(self.model.left_at_an_ungated_gate(), None, "{when}");
                return released;
            }
        }
    }
}

fn check(orders: &'static [Order], with_calculators: bool) {
    let (mut released, mut reasons) = (0, BTreeSet::new());
    for seed in seeds(150) {
        let mut run = Run::new(seed, leader(), Model::default(), orders);
        for event in 0..EVENTS {
            let when = format!("seed {seed}, event {event}");
            if with_calculators && event % 30 == 0 {
                run.change_calculators();
            }
            run.advance();
            run.answer_questions();
            run.check_ledger(&when);
            // Otherwise several changes pile up before the engine acts.
            if run.rng.bool() {
                released += run.check_releases(&when);
                reasons.extend(run.model.pods.keys().filter_map(|uid| Some(run.engine.view().reason(*uid)?.code())));
            }
        }
    }
    assert!(released > 1000 && reasons.contains("QuotaExceeded"), "{released} releases, {reasons:?}");
    assert_eq!(reasons.contains("QueuedInOrder"), orders.contains(&Order::Strict));
}

#[test]
fn under_best_effort_the_ledger_equals_a_recount_and_releases_equal_a_scan() {
    check(&[Order::BestEffort], false);
}

#[test]
fn so_they_do_under_strict_order() {
    check(&[Order::Strict], false);
}

#[test]
fn so_they_do_where_the_orders_mix() {
    check(&[Order::BestEffort, Order::Strict], false);
}

#[test]
fn so_they_do_at_the_prices_of_sidecar_calculators() {
    check(&[Order::BestEffort, Order::Strict], true);
}
