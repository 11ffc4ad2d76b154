//! Each namespace's share of the journal, of the tickets and of the room that is reserved.

use crate::support::*;
use tollgate_core::admission::request::{Answer, Call, Object, Request, RetryCause};
use tollgate_core::engine::Engine;
use tollgate_core::ids::{Family, TicketKey};
use tollgate_core::limits::quota::Quota;
use tollgate_core::limits::scope::Scope;
use tollgate_core::object::pod::{Gate, Pod};
use tollgate_core::object::scopes::Scopes;
use tollgate_core::selector::Test;
use tollgate_core::{Amount, Resource, Time};

/// Namespaces `n0` and onwards, under one quota.
fn sharing(namespaces: u64, cpus: i64) -> Engine {
    let mut engine = leader();
    (0..namespaces).for_each(|number| engine.apply(namespace(&format!("n{number}"), &[GATED])));
    engine.apply(cluster_quota("shared", GATED, &[("cpu", cpus)]));
    engine
}

fn pod(namespace: u64, serial: u64, cpus: i64) -> Pod {
    let id = id(&format!("n{namespace}"), &format!("pod-{serial}"), serial);
    Pod { id, family: Family(1), plain: usage(&[("cpu", cpus)]), ..Pod::default() }
}

fn call(engine: &mut Engine, call: Call, pod: &Pod) -> Answer {
    let ticket = TicketKey([pod.id.name.trim_start_matches("pod-").parse().unwrap(), 0]);
    engine.admit(&Request { ticket, call, dry_run: false, object: Object::Pod(pod.clone()) }).answer
}

/// Both calls for a pod that cannot wait, and that then never arrives.
fn fail(engine: &mut Engine, pod: &Pod) -> Answer {
    match call(engine, Call::Announce, pod) {
        Answer::Admit => call(engine, CREATE, pod),
        refusal => refusal,
    }
}

const SCREEN: Call = Call::Screen { content: 0, unique: true };
const YIELDING: Answer = Answer::Retry(RetryCause::Yielding);

#[test]
fn the_journal_has_only_the_classes_that_a_quota_names() {
    let mut engine = sharing(1, 1_000_000);
    let scopes = vec![Scope::PriorityClass(Test::In(["class-7".into()].into()))];
    engine.apply(Quota { scopes, ..quota("n0", "scoped", &[("cpu", 9)]) });
    for serial in 0..500 {
        let scopes = Scopes { class: Some(format!("class-{serial}").into()), ..Scopes::default() };
        assert_eq!(fail(&mut engine, &Pod { scopes, ..pod(0, serial, 1) }), Answer::Admit);
    }
    let classes: Vec<_> =
        store_journal(&mut engine).unwrap().allowances.into_iter().filter_map(|it| it.scopes.class).collect();
    assert_eq!(classes, ["-", "class-7"]);
}

#[test]
fn a_full_journal_grows_coarser_and_refuses_nobody() {
    for (namespaces, has_names) in [(2000, true), (15_000, false)] {
        let (mut engine, mut successor) = (sharing(namespaces, 1_000_000), sharing(namespaces, 1_000_000));
        let size = |number: u64| 1 + number as i64 % 50;
        (0..namespaces)
            .for_each(|number| assert_eq!(fail(&mut engine, &pod(number, number, size(number))), Answer::Admit));
        let journal = store_journal(&mut engine).unwrap();
        assert!(journal.allowances.len() < 20, "{} entries", journal.allowances.len());

        successor.lead(Some(journal), Time(0));
        assert_eq!(successor.view().scheduler.catch_up_from(), Time(if has_names { 0 } else { 40_000 }));
        let held = &successor.view().usage(&cluster_quota("shared", "", &[]).key).unwrap().namespaces;
        for number in (0..namespaces).filter(|_| has_names) {
            assert!(held[format!("n{number}").as_str()][0].committed >= Amount::units(size(number)));
        }
    }
}

#[test]
fn a_namespace_that_has_too_many_requests_open_is_slowed_alone() {
    let busy = Answer::Retry(RetryCause::Busy);
    let announce = |engine: &mut Engine, pod: &Pod| call(engine, Call::Announce, pod);
    for (leave_open, most) in [(fail as fn(&mut Engine, &Pod) -> Answer, 1000), (announce, 2000)] {
        let mut engine = sharing(2, 1_000_000);
        assert_eq!((0..).position(|serial| leave_open(&mut engine, &pod(0, serial, 1)) == busy), Some(most));
        assert_eq!(fail(&mut engine, &pod(1, 9999, 1)), Answer::Admit);
    }
}

#[test]
fn writes_that_cannot_wait_yield_at_their_share_and_go_on_once_the_earlier_ones_arrive() {
    let mut engine = sharing(2, 10);
    assert_eq!([1, 2, 3].map(|serial| fail(&mut engine, &pod(0, serial, 1))), [Answer::Admit, Answer::Admit, YIELDING]);
    assert_eq!(fail(&mut engine, &pod(0, 2, 1)), Answer::Admit, "a namesake takes no more room");
    assert_eq!(fail(&mut engine, &pod(1, 9, 1)), Answer::Admit);
    let mut arrived = pod(0, 1, 1);
    arrived.id.version.0 = 1;
    engine.apply(arrived);
    assert_eq!(call(&mut engine, CREATE, &pod(0, 3, 1)), Answer::Admit);
}

#[test]
fn a_retry_takes_the_gate_and_what_lingers_is_shown() {
    let mut engine = sharing(2, 100);
    assert_eq!(call(&mut engine, SCREEN, &pod(0, 1, 1)), Answer::Admit);
    let reserved =
        |engine: &Engine| engine.view().reserved(engine.view().usage(&cluster_quota("shared", "", &[]).key).unwrap());
    assert_eq!(reserved(&engine), [Amount::ZERO]);
    engine.set_time(at(1000));
    actions(&mut engine);
    assert_eq!(reserved(&engine), [Amount::ONE]);
    assert_eq!(call(&mut engine, SCREEN, &pod(0, 2, 1)), Answer::Gate);
    assert_eq!(call(&mut engine, SCREEN, &Pod { family: Family(2), ..pod(0, 3, 1) }), Answer::Admit);
}

#[test]
fn a_hold_that_its_family_has_overtaken_soon_ends() {
    for (family, is_gated, left) in [(1, true, 0), (1, false, 1), (2, true, 1), (2, false, 2)] {
        let mut engine = leader();
        engine.apply(namespace("n0", &[GATED]));
        engine.apply(quota("n0", "quota", &[("cpu", 100)]));
        let later = Pod { family: Family(family), ..pod(0, 2, 1) };
        assert_eq!(call(&mut engine, SCREEN, &pod(0, 1, 1)), Answer::Admit);
        if is_gated {
            engine.apply(Pod { gate: Gate::OursAndOthers, ..later });
        } else {
            let second = Call::Create { can_wait: true, generated_name: true };
            assert_eq!([SCREEN, second].map(|each| call(&mut engine, each, &later)), [Answer::Admit, Answer::Admit]);
        }
        engine.set_time(at(2000));
        engine.step();
        assert_eq!(committed(&engine, "n0").get(&Resource::CPU), Amount::units(left), "{family} {is_gated}");
    }
}

/// The API server then stores the pod under another name, so the first never arrives.
#[test]
fn a_generated_name_that_is_taken_sends_no_sibling_to_the_gate() {
    for (cpus, answer) in [(1, Answer::Admit), (2, Answer::Gate)] {
        let mut engine = sharing(1, 1000);
        engine.apply(pod(0, 1, 1));
        assert_eq!(fail(&mut engine, &Pod { id: id("n0", "pod-1", 2), ..pod(0, 1, cpus) }), Answer::Admit);
        engine.set_time(at(engine.view().now.steady.0 + 1500));
        actions(&mut engine);
        store_journal(&mut engine);
        assert_eq!(call(&mut engine, SCREEN, &pod(0, 3, 1)), answer);
    }
}
