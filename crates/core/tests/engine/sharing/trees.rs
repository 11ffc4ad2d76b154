//! Membership, order, defaults, and who may edit what.

use super::*;
use crate::support::{CREATE, ask, quota};
use tollgate_core::admission::request::{Answer, Object};
use tollgate_core::limits::tree::Forest;
use tollgate_core::policy::delegation::{check, mandates};

#[test]
fn a_namespace_goes_to_the_older_sibling_and_only_within_its_ancestors_reach() {
    let younger = Node { created: Time(1), ..node("a", "dept", 0) };
    let forest = Forest::from_iter([root(9), node("dept", "root", 0), younger, node("b", "dept", 0)]);
    let placed = |labels: &[&str]| forest.placement(&namespace("x", labels));
    assert_eq!(placed(&["a"]).nodes, NONE);
    assert_eq!(placed(&["dept"]).nodes, ["dept"]);
    assert_eq!(placed(&["dept", "a"]).nodes, ["a"]);
    let contested = placed(&["dept", "a", "b"]);
    assert_eq!((contested.nodes, contested.contests), (vec!["b".into()], vec![["b".into(), "a".into()]]));
}

#[test]
fn work_within_its_guarantee_goes_before_a_lower_share() {
    let mut campus = Campus::new([root(5), node("a", "root", 0), node("b", "root", 5)]);
    campus.apply(Queueing::default());
    campus.start(["b-1"], reclaimable(4));
    campus.start(["a-1"], reclaimable(1));
    ["a-2", "b-2"].into_iter().for_each(|name| campus.create(name, reclaimable(1)));
    campus.delete("a-1");
    assert_eq!(campus.releases(), ["b-2"]);
}

#[test]
fn room_is_shared_by_weight_whatever_the_priorities() {
    let mut campus = Campus::new([root(8), node("a", "root", 0), Node { weight: 3, ..node("b", "root", 0) }]);
    campus.start(["a-all"], reclaimable(8));
    for index in 0..8 {
        campus.create(&format!("a-{index}"), Pod { priority: 100, ..reclaimable(1) });
        campus.create(&format!("b-{index}"), reclaimable(1));
    }
    campus.delete("a-all");
    let released = campus.releases();
    assert_eq!(["a", "b"].map(|team| released.iter().filter(|name| name.starts_with(team)).count()), [2, 6]);
}

#[test]
fn the_deepest_default_holds_until_the_namespace_has_a_quota_of_its_own() {
    let with_default = |cpus, node| Node { each_namespace: limits(&[("cpu", cpus)]), ..node };
    let mut campus =
        Campus::new([with_default(1, root(9)), with_default(2, node("a", "root", 0)), node("b", "root", 0)]);
    ["a-1", "b-1"].into_iter().for_each(|name| campus.create(name, ordinary(2)));
    assert_eq!(campus.releases(), ["a-1"]);
    campus.apply(quota("b", "quota", &[("cpu", 2)]));
    assert_eq!(campus.releases(), ["b-1"]);
}

#[test]
fn a_pod_that_cannot_wait_is_refused_another_teams_guarantee() {
    let mut campus = Campus::of_two(4);
    let mut ask_for = |serial, pod| {
        let pod = Pod { id: id("a", &format!("a-{serial}"), serial), gate: Gate::Open, ..pod };
        ask(&mut campus.engine, Object::Pod(pod), CREATE)
    };
    assert!(matches!(ask_for(1, ordinary(3)), Answer::Exceeded(_)));
    assert_eq!(ask_for(2, reclaimable(3)), Answer::Admit);
}

#[test]
fn a_tree_that_is_stored_unsound_still_holds_its_limits() {
    for parent in ["missing", "a", "dept"] {
        let mut campus = Campus::new([capped(2, inner("dept", parent, 9)), node("a", "dept", 9)]);
        ["a-1", "a-2"].into_iter().for_each(|name| campus.create(name, ordinary(2)));
        assert_eq!(campus.releases(), ["a-1"], "below {parent}");
    }
}

fn edited(forest: &Forest, node: Node) -> Forest {
    let mut after = forest.clone();
    after.set(&node.quota.key.name.clone(), Some(node));
    after
}

#[test]
fn an_edit_that_would_spoil_a_tree_is_refused_with_its_cause() {
    let levels = (3..=8).map(|level| inner(&format!("l{level}"), &format!("l{}", level - 1), 0));
    let forest = Forest::from_iter([root(4), inner("l2", "root", 3)].into_iter().chain(levels));
    for (node, cause) in [
        (node("a", "root", 2), "add up to 5"),
        (node("a", "nobody", 0), "nobody does not exist"),
        (node("a", "l8", 0), "at most 8 levels"),
        (inner("l2", "l4", 0), "its own ancestor"),
        (capped(0, node("a", "root", 1)), "more than its own hard"),
        (root(2), "only 2 to give"),
    ] {
        let name = node.quota.key.name.clone();
        let refusal = check(&forest, &edited(&forest, node), &name).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
    let mut without = forest.clone();
    without.set(&"l7".into(), None);
    assert!(check(&forest, &without, &"l7".into()).unwrap_err().to_string().contains("l8"));
}

#[test]
fn a_lead_divides_below_their_node_and_nothing_else() {
    let forest = Forest::from_iter([root(9), node("dept", "root", 4), inner("other", "root", 4), node("a", "dept", 1)]);
    let may = |lead_of: &str, node: Node| {
        let name = node.quota.key.name.clone();
        mandates(&forest, &edited(&forest, node), &name).iter().all(|it| it.nodes.iter().any(|name| name == lead_of))
    };
    assert!(may("dept", node("a", "dept", 2)) && may("dept", node("b", "a", 1)));
    assert!(!may("dept", node("dept", "root", 5)) && !may("dept", node("a", "other", 1)));
    // Nothing above `other` bounds a selector.
    assert!(may("other", inner("c", "other", 1)) && !may("other", node("c", "other", 1)));
}

#[test]
fn a_borrowers_name_buys_no_room_for_ordinary_work() {
    let mut campus = Campus::of_two(4);
    campus.start(["a-1"], reclaimable(4));
    let namesake = Pod { id: id("a", "a-1", 99), gate: Gate::Open, ..ordinary(4) };
    assert!(matches!(ask(&mut campus.engine, Object::Pod(namesake), CREATE), Answer::Exceeded(_)));
}

#[test]
fn a_default_that_is_audited_leaves_the_enforced_one_above_it() {
    let with_default = |cpus, node| Node { each_namespace: limits(&[("cpu", cpus)]), ..node };
    let mut campus = Campus::new([with_default(1, root(9)), audited(with_default(2, node("a", "root", 0)))]);
    campus.create("a-1", ordinary(2));
    assert_eq!(campus.releases(), NONE);
}

#[test]
fn a_node_that_loses_its_place_gains_no_namespace() {
    for parent in ["missing", "a"] {
        let stray = Node { ancestors: [parent, "dept", "root"].map(Into::into).into(), ..node("a", parent, 0) };
        let forest = Forest::from_iter([root(9), node("dept", "root", 0), stray]);
        assert_eq!(forest.placement(&namespace("x", &["a"])).nodes, NONE);
        assert_eq!(forest.placement(&namespace("x", &["a", "dept"])).nodes, ["a", "dept"]);
    }
}

#[test]
fn a_lead_cannot_free_namespaces_by_deleting_the_node_that_selects_them() {
    for (department, may) in [(node("dept", "root", 0), true), (inner("dept", "root", 0), false)] {
        let before = Forest::from_iter([root(9), department, node("a", "dept", 0)]);
        let mut after = before.clone();
        after.set(&"a".into(), None);
        assert_eq!(mandates(&before, &after, &"a".into()).iter().all(|it| it.nodes.contains(&"dept".into())), may);
    }
}
