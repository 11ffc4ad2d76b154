//! A group starts whole or not at all.

use super::*;
use crate::support::cluster_quota;
use tollgate_core::limits::scope::Scope;
use tollgate_core::object::pod::Calculation;
use tollgate_core::object::scopes::Scopes;
use tollgate_core::price::calculators::Calculators;

const FOUR: [&str; 4] = ["a-1", "a-2", "a-3", "a-4"];

fn worker(job: &str) -> Pod {
    of_size("4", owned(job, 1))
}

#[test]
fn of_two_jobs_that_come_mixed_the_first_to_be_complete_starts() {
    let mut shop = Shop::new(6);
    for (name, job) in [("b-1", "b"), ("a-1", "a"), ("b-2", "b"), ("a-2", "a"), ("b-3", "b"), ("a-3", "a")] {
        shop.create(name, worker(&format!("job/{job}")));
        assert_eq!(shop.releases(), NONE);
    }
    shop.create("a-4", worker("job/a"));
    shop.create("b-4", worker("job/b"));
    assert_eq!(shop.releases(), FOUR);
    assert_eq!((shop.code("b-1"), shop.engine.view().line_length(&shop.quota.key)), (Some("QuotaExceeded"), 4));
    shop.end("a-1", true);
    assert_eq!(shop.releases(), NONE);
    shop.end("a-2", true);
    assert_eq!(shop.releases(), ["b-1", "b-2", "b-3", "b-4"]);
}

#[test]
fn an_incomplete_one_blocks_nobody_and_a_complete_one_has_its_lowest_priority() {
    let mut shop = Shop::strict(4);
    shop.create_all(["a-1", "a-2", "a-3"], Pod { priority: 9, ..worker("job/a") });
    shop.create("leaving", Pod { life: Life::Leaving(tollgate_core::Time(0)), ..worker("job/a") });
    shop.create("elsewhere", Pod { gate: Gate::OursAndOthers, ..worker("job/a") });
    shop.start(["single"], plain(3));
    assert_eq!(shop.code("a-1"), Some("GroupIncomplete"));

    shop.create("a-4", worker("job/a"));
    shop.create("later", plain(1));
    assert_eq!((shop.releases(), shop.code("later")), (vec![], Some("QueuedInOrder")));
    shop.start(["urgent"], Pod { priority: 1, ..plain(1) });
    ["single", "urgent"].into_iter().for_each(|name| shop.delete(name));
    assert_eq!(shop.releases(), FOUR);
}

#[test]
fn it_must_fit_every_quota_that_covers_any_member() {
    let mut shop = Shop::new(9);
    let timed = |cpus| Quota { scopes: vec![Scope::Terminating], ..cluster_quota("timed", GATED, &[("cpu", cpus)]) };
    shop.apply(timed(1));
    shop.create("chief", of_size("3", plain(1)));
    shop.create_all(
        ["x", "y"],
        Pod { scopes: Scopes { terminating: true, ..Scopes::default() }, ..of_size("3", plain(1)) },
    );
    assert_eq!((shop.releases(), shop.code("chief")), (vec![], Some("GroupNeverFits")));
    shop.apply(timed(2));
    assert_eq!(shop.releases(), ["chief", "x", "y"]);
}

#[test]
fn later_members_go_singly_while_it_runs_or_its_job_is_unfinished() {
    let mut shop = Shop::new(5);
    shop.wants("job/a", 6);
    shop.create_all(["a-1", "a-2", "a-3", "a-4", "a-5", "a-6"], worker("job/a"));
    assert_eq!(shop.releases().len(), 5);
    ["a-1", "a-2", "a-3", "a-4", "a-5"].into_iter().for_each(|name| shop.end(name, true));
    assert_eq!(shop.releases(), ["a-6"]);

    shop.end("a-6", true);
    shop.set_owner("job/a", Owner { pods: 1, has_progressed: true, ..Owner::default() });
    shop.restart(Journal::default());
    shop.start(["last"], worker("job/a"));

    shop.wants("job/a", 0);
    shop.delete("last");
    shop.wants("job/a", 4);
    shop.create("resumed", worker("job/a"));
    assert_eq!(shop.releases(), NONE);
}

#[test]
fn a_rollout_may_add_the_annotation_and_a_drained_group_comes_back_in_its_room() {
    let mut shop = Shop::new(3);
    shop.wants("deployment/web", 3);
    shop.start(["old"], owned("deployment/web", 1));
    shop.start(["surge", "second"], of_size("3", owned("deployment/web", 1)));
    shop.create("backlog", plain(1));
    ["old", "surge", "second"].into_iter().for_each(|name| shop.delete(name));
    shop.start(["back"], of_size("3", owned("deployment/web", 1)));
}

#[test]
fn a_member_whose_controller_is_unknown_keeps_its_room_while_the_others_run() {
    let mut shop = Shop::new(2);
    let member = of_size("1", owned("pytorchjob.kubeflow.org/train", 1));
    shop.start(["one", "two"], member.clone());
    shop.create("backlog", plain(1));
    shop.delete("one");
    assert_eq!(shop.releases(), NONE);
    shop.start(["one"], member);
    ["one", "two"].into_iter().for_each(|name| shop.delete(name));
    assert_eq!((shop.releases(), shop.kept()), (vec!["backlog".into()], Amount::ZERO));
}

#[test]
fn a_refused_member_keeps_its_room_for_a_while_and_a_refused_group_none() {
    for mends in [true, false] {
        let mut shop = Shop::new(4);
        shop.refused = Some("a-2");
        shop.create_all(FOUR, worker("job/a"));
        shop.create("backlog", plain(1));
        assert_eq!(shop.releases(), ["a-1", "a-3", "a-4"]);
        assert_eq!((shop.releases_at(100), shop.code("a-2")), (vec![], Some("ReleaseRefused")));
        assert!(shop.notices.iter().any(|notice| notice.message.contains("its room is kept")));
        shop.refused = shop.refused.filter(|_| !mends);
        assert_eq!(shop.releases_at(if mends { 110 } else { 120 }), [if mends { "a-2" } else { "backlog" }]);
    }
    let mut shop = Shop::new(4);
    shop.refused = Some("a-1");
    shop.create_all(FOUR, worker("job/a"));
    shop.create("backlog", plain(1));
    assert_eq!((shop.releases(), shop.kept()), (vec!["backlog".into()], Amount::ZERO));
}

#[test]
fn the_next_leader_finishes_a_release_wherever_it_was_cut_off() {
    let names: Vec<String> = (0..100).map(|serial| format!("a-{serial}")).collect();
    for (rounds, is_fresh) in (1..6).flat_map(|rounds| [(rounds, false), (rounds, true)]) {
        let mut shop = Shop::new(101);
        names.iter().for_each(|name| shop.create(name, of_size("100", owned("job/a", 1))));
        let mut released = (1..rounds).flat_map(|_| shop.write().unwrap()).count();
        shop.engine.step();
        let journal = shop.journal();
        released += shop.write().unwrap().len();
        shop.create_all(["urgent", "urgent-too"], Pod { priority: 9, ..plain(1) });
        if is_fresh {
            shop.restart(journal)
        } else {
            shop.take_over(shop.log.clone(), journal)
        }
        let rest = shop.releases();
        assert!((1..100).contains(&released) && !rest.contains(&"urgent-too".into()), "{rounds}: {rest:?}");
        assert_eq!((released + rest.len(), shop.kept()), (101, Amount::ZERO), "after {rounds} rounds");
    }
}

#[test]
fn a_limit_that_is_lowered_before_anything_is_sent_calls_the_start_off() {
    let mut shop = Shop::new(4);
    shop.create_all(FOUR, worker("job/a"));
    shop.engine.step();
    shop.limit(&[("cpu", 3)]);
    assert_eq!((shop.releases(), shop.kept()), (vec![], Amount::ZERO));
}

#[test]
fn what_is_wrong_with_a_group_is_named() {
    let mut shop = Shop::new(9);
    shop.set_owner("statefulset/db", Owner { pods: 3, one_by_one: true, ..Owner::default() });
    shop.wants("job/small", 2);
    for (pod, code) in [
        (of_size("3", owned("statefulset/db", 1)), "GroupNeverComplete"),
        (of_size("3", owned("job/small", 1)), "GroupNeverComplete"),
        (of_size("2", owned("vm/alone", 1)), "GroupNeverComplete"),
        (of_size("four", plain(1)), "InvalidGroupSize"),
        (of_size("0", plain(1)), "InvalidGroupSize"),
        (of_size("10001", plain(1)), "InvalidGroupSize"),
    ] {
        shop.create("pod", pod);
        assert_eq!((shop.releases(), shop.code("pod")), (vec![], Some(code)));
        shop.delete("pod");
    }
    shop.create_all(["x", "y"], of_size("2", plain(1)));
    shop.change("y", |pod| *pod = of_size("3", pod.clone()));
    assert_eq!(shop.releases(), NONE);
    assert!(shop.notices.iter().any(|notice| notice.code == "GroupSizeMismatch"));
    shop.create("z", of_size("2", plain(1)));
    assert_eq!(shop.releases(), ["x", "y", "z"]);
}

#[test]
fn a_start_goes_on_though_its_first_member_has_ended_or_the_rest_have_no_price_yet() {
    for has_ended in [true, false] {
        let mut shop = Shop::new(4);
        shop.create_all(FOUR, of_size("4", plain(1)));
        assert_eq!(shop.write().unwrap(), ["a-1"]);
        shop.create("urgent", Pod { priority: 9, ..plain(2) });
        let (journal, rest) = (shop.journal(), &FOUR[1..]);
        if has_ended {
            shop.end("a-1", false);
        }
        rest.iter().for_each(|name| shop.pods.get_mut(*name).unwrap().gate = Gate::OursAndOthers);
        shop.restart(journal);
        assert_eq!(shop.releases(), NONE);
        rest.iter().for_each(|name| shop.change(name, |pod| pod.gate = Gate::Ours));
        assert_eq!(shop.releases(), rest);
    }
}

#[test]
fn a_pod_that_moves_to_another_group_completes_it() {
    let within = |group: &str, pod: &mut Pod| pod.membership.as_mut().unwrap().group.name = group.into();
    let mut shop = Shop::new(2);
    shop.start(["running"], plain(2));
    shop.create_all(["other", "stays", "moves"], of_size("2", plain(1)));
    shop.change("other", |pod| within("a", pod));
    shop.change("moves", |pod| within("a", pod));
    shop.delete("running");
    assert_eq!(shop.releases(), ["other", "moves"]);
}

#[test]
fn a_member_with_an_invalid_size_takes_nobodys_room_and_is_told_even_if_it_may_go() {
    let mut shop = Shop::new(4);
    shop.create("typo", of_size("4x", plain(1)));
    shop.start(FOUR, of_size("4", plain(1)));
    shop.limit(&[("cpu", 6)]);
    shop.create("late", of_size("many", plain(1)));
    assert_eq!(shop.releases(), ["typo", "late"]);
    assert!(shop.notices.iter().any(|notice| notice.object.name == "late" && notice.code == "InvalidGroupSize"));
}

#[test]
fn calculators_confirm_each_member_while_the_room_of_all_is_kept() {
    let mut shop = Shop::new(0);
    shop.apply(Calculators::Ready);
    shop.create_all(FOUR, worker("job/a"));
    shop.create("backlog", plain(1));
    let mut released = Vec::new();
    for round in 0..30 {
        if round == 10 {
            shop.limit(&[("cpu", 4)]);
        }
        if let Some(pod) = shop.engine.next_to_calculate() {
            shop.engine.report(Outcome::Calculated(pod, Calculation::Unmatched));
        }
        released.extend(shop.releases());
    }
    assert_eq!(released, FOUR);
}
