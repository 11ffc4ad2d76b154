//! Room is kept for a replacement, and for nobody else.

use super::*;
use crate::support::{CREATE, ask, cluster_quota, uid};
use std::time::Duration;
use tollgate_core::Time;
use tollgate_core::admission::request::{Answer, Object};
use tollgate_core::ids::ObjectRef;
use tollgate_core::settings::Queueing;

const WEB: &str = "deployment/web";

/// The owner's one pod `old` fills a quota of 2, and `backlog` waits.
fn full(owner: &str) -> Shop {
    let mut shop = Shop::strict(2);
    shop.wants(owner, 1);
    shop.start(["old"], owned(owner, 2));
    shop.create("backlog", Pod { priority: 100, ..plain(1) });
    shop
}

#[test]
fn a_successor_gets_the_room_whether_it_comes_before_or_after() {
    let mut shop = full(WEB);
    shop.change("old", |pod| pod.life = Life::Leaving(Time(30_000)));
    shop.create("early", owned(WEB, 2));
    assert_eq!(shop.releases(), NONE);
    shop.delete("old");
    assert_eq!(shop.releases(), ["early"]);

    shop.end("early", false);
    assert_eq!((shop.releases_at(119), shop.kept()), (vec![], Amount::units(2)));
    shop.create("late", owned(WEB, 2));
    assert_eq!((shop.releases(), shop.kept()), (vec!["late".into()], Amount::ZERO));
}

#[test]
fn a_pod_on_a_lost_node_hands_its_room_on_when_its_grace_is_over() {
    let mut shop = full(WEB);
    shop.change("old", |pod| pod.life = Life::Leaving(Time(30_000)));
    shop.create("new", owned(WEB, 2));
    assert_eq!(shop.releases_at(30), NONE);
    assert_eq!(shop.releases_at(31), ["new"]);
}

#[test]
fn room_is_freed_at_once_when_nobody_will_come() {
    type Change = fn(&mut Shop);
    let cases: [(&str, Change); 7] = [
        (WEB, |shop| shop.wants(WEB, 0)),
        (WEB, |shop| shop.apply(WorkloadsChange::OwnerDeleted(("a".into(), WorkloadName::parse(WEB)), uid(0)))),
        (WEB, |shop| shop.change("old", |pod| pod.ownership = None)),
        (WEB, |shop| shop.apply(Queueing { keep_room_for: Duration::ZERO, ..Queueing::default() })),
        ("vm/a", |shop| shop.wants("vm/a", 0)),
        ("job/a", |shop| shop.end("old", true)),
        ("job/a", |shop| shop.set_owner("job/a", Owner { pods: 1, gives_up: true, ..Owner::default() })),
    ];
    for (index, (owner, change)) in cases.into_iter().enumerate() {
        let mut shop = full(owner);
        change(&mut shop);
        shop.delete("old");
        assert_eq!(shop.releases(), ["backlog"], "case {index}");
    }
    let mut shop = full(WEB);
    shop.delete("old");
    assert_eq!(shop.releases(), NONE);
    shop.wants(WEB, 0);
    assert_eq!(shop.releases(), ["backlog"]);
}

#[test]
fn time_runs_out_and_only_a_pod_that_ran_renews_it() {
    let mut shop = full(WEB);
    shop.delete("old");
    shop.engine.set_time(at(100_000));
    shop.create("never", Pod { gate: Gate::OursAndOthers, ..owned(WEB, 2) });
    shop.delete("never");
    shop.refused = Some("refused");
    shop.create("refused", owned(WEB, 2));
    assert_eq!((shop.releases_at(119), shop.kept()), (vec![], Amount::units(2)));
    assert_eq!(shop.releases_at(120), ["backlog"]);
}

#[test]
fn a_larger_successor_waits_in_line_for_the_rest_and_a_smaller_one_frees_it() {
    let mut shop = Shop::new(4);
    shop.wants(WEB, 1);
    shop.start(["old", "other"], owned(WEB, 2));
    shop.change("other", |pod| pod.ownership = None);
    shop.create("earlier", plain(2));
    shop.delete("old");
    shop.create("larger", owned(WEB, 3));
    shop.create("later", plain(2));
    shop.delete("other");
    assert_eq!(shop.releases(), ["earlier"]);
    shop.delete("earlier");
    assert_eq!(shop.releases(), ["larger"]);

    shop.delete("larger");
    shop.create("smaller", owned(WEB, 2));
    assert_eq!(shop.releases(), ["smaller", "later"]);
}

#[test]
fn under_strict_it_passes_only_with_room_that_the_first_has_no_use_for() {
    let mut shop = full(WEB);
    shop.limit(&[("cpu", 2), ("memory", 10)]);
    shop.delete("old");
    shop.create("hungrier", Pod { plain: usage(&[("cpu", 2), ("memory", 5)]), ..owned(WEB, 0) });
    assert_eq!(shop.releases(), ["hungrier"]);

    shop.change("backlog", |pod| pod.plain = usage(&[("cpu", 2)]));
    shop.limit(&[("cpu", 3)]);
    shop.delete("hungrier");
    shop.create("larger", owned(WEB, 3));
    assert_eq!(shop.releases(), NONE);
}

#[test]
fn a_rollout_keeps_its_surge_and_pools_the_room_of_several_pods() {
    let mut shop = Shop::new(3);
    shop.wants(WEB, 3);
    shop.start(["old-1", "old-2", "new-1"], owned(WEB, 1));
    shop.create("backlog", plain(1));
    shop.delete("old-1");
    shop.create("new-2", owned(WEB, 1));
    assert_eq!(shop.releases(), ["new-2"]);

    ["old-2", "new-1"].into_iter().for_each(|name| shop.delete(name));
    shop.create("double", owned(WEB, 2));
    assert_eq!(shop.releases(), ["double"]);
}

#[test]
fn a_seat_goes_to_the_pod_that_had_it() {
    for (owner, seats) in [("statefulset/db", [0, 1].map(Seat::Ordinal)), ("daemonset/agent", [0, 1].map(Seat::Node))] {
        let mut shop = Shop::new(1);
        shop.wants(owner, 2);
        shop.start(["first"], seated(owner, seats[0], 1));
        shop.create("sibling", seated(owner, seats[1], 1));
        shop.delete("first");
        assert_eq!(shop.releases(), NONE);
        shop.start(["first"], seated(owner, seats[0], 1));
    }
    let mut shop = Shop::new(2);
    shop.wants("statefulset/db", 1);
    shop.start(["db-0"], seated("statefulset/db", Seat::Ordinal(0), 1));
    shop.start(["db-1"], seated("statefulset/db", Seat::Ordinal(1), 1));
    ["db-0", "db-1"].into_iter().for_each(|name| shop.delete(name));
    assert_eq!(shop.kept(), Amount::ONE);
    shop.start(["db-0"], seated("statefulset/db", Seat::Ordinal(0), 1));
    assert_eq!(shop.kept(), Amount::ZERO);
}

#[test]
fn a_lowered_limit_bites_at_the_next_restart() {
    let mut shop = Shop::new(4);
    shop.wants(WEB, 2);
    shop.start(["one", "two"], owned(WEB, 2));
    shop.limit(&[("cpu", 3)]);
    shop.delete("one");
    shop.create("new", owned(WEB, 2));
    assert_eq!((shop.releases(), shop.kept()), (vec![], Amount::ONE));
    shop.limit(&[("cpu", 2)]);
    assert_eq!(shop.kept(), Amount::ZERO);
}

#[test]
fn a_namesake_in_another_namespace_gets_nothing() {
    let mut shop = full(WEB);
    shop.apply(namespace("b", &[GATED]));
    shop.apply(cluster_quota("shared", GATED, &[("cpu", 2)]));
    shop.delete("old");
    shop.create("forged", Pod { id: ObjectRef { namespace: "b".into(), ..ObjectRef::default() }, ..owned(WEB, 2) });
    assert_eq!(shop.releases(), NONE);
}

#[test]
fn a_successor_that_cannot_wait_or_is_counted_gets_it_too() {
    let new = |pod: Pod| Pod { id: id("a", "new", 99), ..pod };
    let mut shop = full(WEB);
    shop.delete("old");
    let placed = |pod| Object::Pod(Pod { gate: Gate::Open, ..new(pod) });
    assert!(
        matches!(ask(&mut shop.engine, placed(plain(2)), CREATE), Answer::Exceeded(why) if why.contains("is kept"))
    );
    assert_eq!(ask(&mut shop.engine, placed(owned(WEB, 2)), CREATE), Answer::Admit);
    assert_eq!(shop.releases(), NONE);

    let mut shop = full(WEB);
    shop.limit(&[("cpu", 2), ("count/pods", 2)]);
    shop.end("old", false);
    shop.delete("old");
    assert!(matches!(ask(&mut shop.engine, Object::Waiting(new(plain(1))), CREATE), Answer::Exceeded(_)));
    assert_eq!(ask(&mut shop.engine, Object::Waiting(new(owned(WEB, 2))), CREATE), Answer::Admit);
    assert_eq!(shop.kept(), Amount::units(2));
}

#[test]
fn it_outlasts_a_leader_through_the_journal_or_a_followers_own_eyes() {
    for by_journal in [true, false] {
        let mut shop = full(WEB);
        let before = shop.journal();
        shop.delete("old");
        shop.engine.step();
        assert!(shop.engine.view().scheduler.journal_wanted());
        if by_journal {
            shop.engine.set_time(at(50_000));
            let journal = shop.journal();
            shop.restart(journal);
        } else {
            shop.take_over(shop.log.clone(), before);
        }
        assert_eq!(shop.releases_at(119), NONE);
        assert_eq!(shop.releases_at(120), ["backlog"]);
    }
}

#[test]
fn a_journal_that_is_behind_keeps_nothing_twice() {
    let mut shop = full(WEB);
    shop.limit(&[("cpu", 3)]);
    assert_eq!(shop.releases(), ["backlog"]);
    shop.delete("old");
    let journal = shop.journal();
    shop.take_over(shop.log.clone(), journal.clone());
    assert_eq!(shop.kept(), Amount::units(2));
    shop.start(["new"], owned(WEB, 2));
    shop.restart(journal);
    assert_eq!(shop.kept(), Amount::ZERO);
}

#[test]
fn a_backlog_of_1000_gets_nothing_from_100_restarts() {
    let mut shop = Shop::new(10);
    shop.wants(WEB, 10);
    (0..10).for_each(|serial| shop.start([&format!("web-{serial}")], owned(WEB, 1)));
    (0..1000).for_each(|serial| shop.create(&format!("batch-{serial}"), owned("job/batch", 1)));
    for serial in 0..100 {
        shop.delete(&format!("web-{serial}"));
        assert_eq!(shop.releases(), NONE);
        shop.start([&format!("web-{}", serial + 10)], owned(WEB, 1));
    }
}

#[test]
fn a_job_that_is_made_anew_gets_nothing_from_its_namesakes_pods() {
    for goes_first in [true, false] {
        let mut shop = full("job/a");
        shop.change("old", |pod| pod.ownership.as_mut().unwrap().uid = Some(uid(0)));
        if goes_first {
            shop.delete("old");
        }
        shop.set_owner("job/a", Owner { uid: uid(7), pods: 1, ..Owner::default() });
        if !goes_first {
            shop.delete("old");
        }
        assert_eq!(shop.releases(), ["backlog"]);
    }
}

#[test]
fn a_sibling_whose_release_comes_to_nothing_has_not_replaced_anybody() {
    let mut shop = Shop::new(4);
    shop.wants(WEB, 1);
    shop.start(["old"], owned(WEB, 2));
    shop.create("surge", owned(WEB, 2));
    assert_eq!(ungatings(&actions(&mut shop.engine)).len(), 1);
    shop.create("backlog", plain(4));
    shop.delete("old");
    assert_eq!(shop.releases(), NONE);
    shop.delete("surge");
    assert_eq!((shop.releases(), shop.kept()), (vec![], Amount::units(2)));
}

#[test]
fn room_that_an_old_journal_lists_gives_way_to_room_that_lasts_longer() {
    let mut shop = full(WEB);
    shop.delete("old");
    shop.engine.step();
    shop.engine.set_time(at(100_000));
    let journal = shop.journal();
    shop.start(["new"], owned(WEB, 2));
    shop.delete("new");
    shop.take_over(shop.log.clone(), journal);
    assert_eq!((shop.releases_at(219), shop.kept()), (vec![], Amount::units(2)));
}
