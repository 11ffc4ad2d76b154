//! Taking borrowed room back.

use super::*;
use crate::support::quota;
use tollgate_core::object::workload::{GroupSize, Membership, Owner, Ownership, Seat, WorkloadKind, WorkloadName};
use tollgate_core::workloads::WorkloadsChange;

/// Team `b` runs on all four CPUs.
fn lent() -> Campus {
    let mut campus = Campus::of_two(4);
    campus.start(["b-1", "b-2", "b-3", "b-4"], reclaimable(1));
    campus
}

#[test]
fn only_reclaimable_work_borrows_an_idle_guarantee() {
    let mut campus = Campus::of_two(4);
    campus.start(["b-1"], ordinary(2));
    campus.create("b-ordinary", ordinary(1));
    campus.start(["b-borrower"], reclaimable(2));
    assert_eq!((campus.releases(), campus.leaving()), (vec![], vec![]));
}

#[test]
fn the_newest_make_way_and_the_owner_starts_once_all_have_gone() {
    let mut campus = lent();
    campus.create("b-next", Pod { priority: 9, ..reclaimable(1) });
    campus.create("a-owner", ordinary(2));
    assert_eq!(campus.releases(), NONE);
    assert_eq!(campus.leaving(), ["b-3", "b-4"]);
    campus.delete("b-4");
    assert_eq!(campus.releases(), NONE);
    campus.delete("b-3");
    assert_eq!(campus.releases(), ["a-owner"]);

    let told = |pod: &str, words| campus.notices.iter().any(|it| it.object.name == pod && it.message.contains(words));
    assert!(told("b-4", "a workload needs") && told("a-owner", "2 reclaimable pods of b"), "{:#?}", campus.notices);
    assert!(!told("b-4", "a-owner") && !told("a-owner", "b-4"));
}

#[test]
fn a_victims_replacement_neither_has_room_kept_nor_starts_a_loop() {
    let (mut campus, owner) = (Campus::of_two(2), WorkloadName::parse("deployment/web"));
    campus.apply(WorkloadsChange::Owner(("b".into(), owner.clone()), Owner { pods: 2, ..Owner::default() }));
    let replica = Pod { ownership: Some(Ownership { owner, uid: None, seat: Seat::Any }), ..reclaimable(1) };
    campus.start(["b-1", "b-2"], replica.clone());
    campus.create("a-owner", reclaimable(1));
    campus.releases();
    campus.create("b-3", replica);
    campus.delete("b-2");
    assert_eq!(campus.releases(), ["a-owner"]);
    assert_eq!((campus.releases_after(600), campus.evictions.len()), (vec![], 1));
}

#[test]
fn the_lowest_priority_goes_first_and_none_that_could_stay() {
    let mut campus = Campus::new([root(8), node("a", "root", 8), node("b", "root", 0)]);
    campus.start(["b-large"], Pod { priority: 1, ..reclaimable(4) });
    campus.start(["b-1", "b-2"], reclaimable(1));
    campus.start(["b-dear"], Pod { priority: 2, ..reclaimable(2) });
    campus.create("a-owner", ordinary(4));
    campus.releases();
    assert_eq!(campus.leaving(), ["b-large"]);
}

#[test]
fn nothing_is_evicted_for_work_that_another_quota_would_still_hold() {
    let mut campus = lent();
    campus.apply(quota("a", "quota", &[("cpu", 1)]));
    campus.create("a-owner", ordinary(2));
    assert_eq!((campus.releases(), campus.leaving()), (vec![], vec![]));
    campus.apply(quota("a", "quota", &[("cpu", 2)]));
    campus.releases();
    assert_eq!(campus.leaving().len(), 2);
}

#[test]
fn a_group_that_borrows_a_little_goes_whole() {
    let mut campus = Campus::of_two(4);
    let membership = Membership { group: WorkloadName::new(WorkloadKind::Group, "crew"), size: GroupSize::Of(3) };
    let (member, all) = (Pod { membership: Some(Box::new(membership)), ..reclaimable(1) }, ["b-1", "b-2", "b-3"]);
    all.into_iter().for_each(|name| campus.create(name, member.clone()));
    assert_eq!(campus.releases(), all);
    campus.create("a-owner", ordinary(2));
    campus.releases();
    assert_eq!(campus.leaving(), all);
}

#[test]
fn young_work_gets_its_minimum_run() {
    let mut campus = lent();
    campus.apply(Queueing::default());
    campus.create("a-owner", ordinary(1));
    campus.releases_after(58);
    assert_eq!(campus.leaving(), NONE);
    assert!(campus.why("a-owner").contains("after the minimum run"), "{}", campus.why("a-owner"));
    campus.releases_after(2);
    assert_eq!(campus.leaving().len(), 1);
}

#[test]
fn work_within_its_guarantee_stays_and_the_pod_that_waits_hears_why() {
    let mut campus = Campus::new([root(5), node("a", "root", 1), node("b", "root", 2), node("c", "root", 2)]);
    campus.start(["c-1"], reclaimable(3));
    campus.start(["b-1", "b-2"], reclaimable(1));
    campus.create("a-large", reclaimable(2));
    assert_eq!((campus.releases(), campus.leaving()), (vec![], vec![]));
    let why = campus.why("a-large");
    assert!(why.contains("c has borrowed cpu=1") && why.contains("beyond the guarantee of a"), "{why}");
    campus.create("a-small", reclaimable(1));
    campus.releases();
    assert_eq!(campus.leaving(), ["c-1"]);
}

#[test]
fn ordinary_work_evicts_its_own_teams_reclaimable_work() {
    let mut campus = Campus::of_two(4);
    campus.start(["a-1", "b-1"], reclaimable(2));
    campus.create("a-2", ordinary(2));
    campus.releases();
    assert_eq!(campus.leaving(), ["a-1"]);
}

#[test]
fn a_budget_delays_an_eviction_only_for_so_long_whoever_leads() {
    let mut campus = lent();
    campus.is_budget_spent = true;
    campus.create("a-owner", ordinary(1));
    campus.releases();
    campus.releases_after(100);
    campus.fail_over();
    campus.releases_after(18);
    assert_eq!(campus.leaving(), NONE);
    campus.releases_after(2);
    assert_eq!(campus.leaving(), ["b-4"]);
    assert!(campus.evictions.iter().all(|eviction| eviction.pod.name == "b-4"));
}

#[test]
fn a_victim_is_spared_once_nobody_needs_its_room() {
    let mut campus = lent();
    campus.is_budget_spent = true;
    campus.create("a-owner", ordinary(1));
    campus.releases();
    assert!(campus.pods["b-4"].reclaimed().is_some());
    campus.delete("a-owner");
    campus.releases_after(600);
    assert_eq!((campus.leaving(), campus.pods["b-4"].reclaimed()), (vec![], None));
}

#[test]
fn a_finalizer_holds_no_room_past_the_grace_period() {
    let mut campus = lent();
    campus.create("a-owner", ordinary(1));
    campus.releases();
    assert_eq!(campus.releases_after(29), NONE);
    assert_eq!(campus.releases_after(2), ["a-owner"]);
}

#[test]
fn a_new_leader_evicts_no_second_set_and_remembers_the_claimant() {
    let mut campus = lent();
    campus.create("b-next", reclaimable(1));
    campus.create("a-owner", ordinary(2));
    campus.releases();
    campus.delete("b-4");
    campus.fail_over();
    assert_eq!(campus.releases(), NONE);
    assert_eq!(campus.leaving(), ["b-3"]);
    campus.delete("b-3");
    assert_eq!(campus.releases(), ["a-owner"]);
}

#[test]
fn an_audit_evicts_nothing_and_says_what_it_would() {
    let mut campus = lent();
    campus.set(audited(root(4)));
    campus.start(["a-owner"], ordinary(1));
    let found = campus.engine.view().would_hold(&QuotaKey::node("root"));
    assert_eq!(Vec::from_iter(found.iter().map(|it| (it.object.name.as_str(), it.verb()))), [("b-4", "evicted")]);
    assert_eq!(campus.leaving(), NONE);
}

#[test]
fn a_team_in_audit_mode_evicts_nothing_under_an_enforced_root() {
    let mut campus = lent();
    campus.set(audited(node("a", "root", 2)));
    campus.create("a-owner", ordinary(1));
    assert_eq!((campus.releases(), campus.leaving()), (vec![], vec![]));
    assert!(campus.why("a-owner").contains("a is in audit mode"), "{}", campus.why("a-owner"));
}

#[test]
fn a_guarantee_is_reached_though_borrowers_fill_what_nobody_is_guaranteed() {
    for (cpus, is_of_tree) in [(4, true), (9, true), (4, false)] {
        let (mut campus, mut all) = (Campus::of_two(4), root(cpus));
        let sized = |pod: Pod| Pod { plain: usage(&[("cpu", 1), ("memory", 1)]), ..pod };
        all.quota.limits.extend(limits(&[("memory", if is_of_tree { 4 } else { 9 })]));
        campus.set(all);
        campus.apply(cluster_quota("everyone", GATED, &[("memory", if is_of_tree { 9 } else { 4 })]));
        campus.start(["b-1", "b-2", "b-3", "b-4"], sized(reclaimable(1)));
        (1..=3).for_each(|serial| campus.create(&format!("a-{serial}"), sized(reclaimable(1))));
        campus.releases();
        assert_eq!(campus.leaving(), ["b-3", "b-4"], "{cpus} CPUs");
    }
}
