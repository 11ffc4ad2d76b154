//! An audit names exactly what enforcing would have held.

use crate::support::setup;
use crate::support::{GATED, at, id, land_all, leader, namespace, quota, seeds, ungatings, usage};
use std::collections::BTreeSet;
use tollgate_core::action::Action;
use tollgate_core::engine::Engine;
use tollgate_core::limits::quota::{Order, Quota};
use tollgate_core::object::pod::{Gate, Pod};
use tollgate_core::policy::audit::WOULD_EXCEED;
use tollgate_core::{Time, Uid};

fn under(quota: Quota) -> Engine {
    let mut engine = leader();
    engine.apply(namespace("team", &[GATED]));
    engine.apply(quota);
    engine
}

#[test]
fn it_reports_what_an_enforced_twin_holds_and_holds_nothing() {
    let mut held_in_all = 0;
    for seed in seeds(200) {
        let mut random = fastrand::Rng::with_seed(seed);
        let order = if random.bool() { Order::Strict } else { Order::BestEffort };
        let limits =
            Quota { order, ..quota("team", "q", &[("cpu", random.i64(0..20)), ("memory", random.i64(0..20))]) };
        let (mut enforcing, mut auditing) = (under(limits.clone()), under(Quota { audit: true, ..limits.clone() }));
        let (mut held, mut told) = (BTreeSet::<Uid>::new(), Vec::new());
        for serial in 1..=12 {
            let pod = Pod {
                id: id("team", &format!("pod-{serial}"), serial),
                created: Time(serial as i64),
                plain: usage(&[("cpu", random.i64(0..6)), ("memory", random.i64(0..6))]),
                gate: Gate::Ours,
                ..Pod::default()
            };
            let [enforced, audited] = [&mut enforcing, &mut auditing].map(|engine| {
                engine.set_time(at(serial as i64 * 300));
                engine.apply(pod.clone());
                land_all(engine)
            });
            if ungatings(&enforced).is_empty() {
                held.insert(pod.id.uid);
            }
            assert_eq!(ungatings(&audited).len(), 1, "seed {seed}");
            told.extend(audited.into_iter().filter_map(|action| match action {
                Action::Notice(notice) => Some((notice.object.uid, notice.code)),
                _ => None,
            }));
        }
        let (named, suspension, audit) =
            (Default::default(), Default::default(), Quota { audit: true, ..limits.clone() });
        let audited = |engine: &Engine| engine.view().inspect(&audit, setup(&named, &suspension)).audit().unwrap().pods;
        let found: BTreeSet<Uid> =
            auditing.view().would_hold(&limits.key).iter().map(|excess| excess.object.uid).collect();
        assert_eq!(found, held, "seed {seed}");
        assert_eq!(told, held.iter().map(|uid| (*uid, WOULD_EXCEED)).collect::<Vec<_>>(), "seed {seed}");
        assert_eq!(audited(&auditing), held.len(), "seed {seed}");
        held_in_all += held.len();

        auditing.apply(limits.clone());
        assert_eq!((auditing.view().would_hold(&limits.key), audited(&auditing)), (Vec::new(), 0));
    }
    assert!(held_in_all > 100, "the seeds hardly overdraw a quota");
}
