//! Asking the ledger what would fit.

use crate::support::{GATED, cluster_quota, id, leader, namespace, quota, usage};
use tollgate_core::engine::Engine;
use tollgate_core::limits::ledger::{Account, Charge, Payer};
use tollgate_core::limits::what_if::WhatIf;
use tollgate_core::object::pod::Pod;
use tollgate_core::{Name, Uid};

fn cpus(count: i64) -> Charge {
    Charge { usage: usage(&[("cpu", count)]), ..Charge::default() }
}

/// Namespace `a` may have 4 CPUs, and `a` and `b` together 6. Pod `running` in `b` has 3.
fn cluster() -> (Engine, Uid) {
    let (mut engine, running) = (leader(), id("b", "running", 1));
    ["a", "b"].into_iter().for_each(|name| engine.apply(namespace(name, &[GATED])));
    engine.apply(quota("a", "own", &[("cpu", 4)]));
    engine.apply(cluster_quota("shared", GATED, &[("cpu", 6)]));
    engine.apply(Pod { id: running.clone(), plain: cpus(3).usage, ..Pod::default() });
    (engine, running.uid)
}

fn book(what_if: &mut WhatIf<'_>, namespace: &str, pod: &str, payer: Uid, count: Option<i64>) {
    what_if.book(&namespace.into(), &Account::Pod(pod.into()), Payer::Object(payer), count.map(cpus));
}

/// The quota that a pod in `a` would not fit.
fn lacks(what_if: &WhatIf<'_>, pod: &str, count: i64) -> Option<Name> {
    what_if.shortfall(&"a".into(), &Account::Pod(pod.into()), &cpus(count)).map(|short| short.quota.name)
}

#[test]
fn changes_count_in_every_quota_and_are_undone_last_first() {
    let (engine, running) = cluster();
    let mut what_if = engine.view().ledger.what_if();
    assert_eq!(lacks(&what_if, "new", 4).as_deref(), Some("shared"));

    book(&mut what_if, "b", "running", running, None);
    assert_eq!(lacks(&what_if, "new", 4), None);
    assert!(engine.view().ledger.shortfall("a", None, &cpus(4)).is_some());
    book(&mut what_if, "a", "new", Uid::from_bits(2), Some(4));
    assert_eq!(lacks(&what_if, "next", 1).as_deref(), Some("own"));

    what_if.undo();
    assert_eq!(lacks(&what_if, "next", 4), None);
    what_if.undo();
    assert_eq!(lacks(&what_if, "next", 4).as_deref(), Some("shared"));
}

#[test]
fn an_account_costs_its_largest_charge() {
    let (engine, running) = cluster();
    let mut what_if = engine.view().ledger.what_if();
    book(&mut what_if, "b", "running", Uid::from_bits(2), Some(2));
    assert_eq!(lacks(&what_if, "new", 3), None);
    book(&mut what_if, "b", "running", running, None);
    book(&mut what_if, "a", "new", Uid::from_bits(3), Some(3));
    assert_eq!((lacks(&what_if, "new", 4), lacks(&what_if, "next", 1)), (None, None));
    book(&mut what_if, "b", "running", Uid::from_bits(2), Some(3));
    assert_eq!(lacks(&what_if, "next", 1).as_deref(), Some("shared"));
}
