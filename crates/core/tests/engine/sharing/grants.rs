//! Limits that are raised for a time.

use super::*;
use crate::support::{quota, uid};
use tollgate_core::limits::grants::Grant;

/// One more CPU between these seconds.
fn grant(name: &str, quota: QuotaKey, from: i64, until: i64) -> Grant {
    let (from, until) = (Some(Time(from * 1000)), Time(until * 1000));
    Grant { name: name.into(), uid: uid(1), quota, extra: limits(&[("cpu", 1)]), from, until }
}

#[test]
fn grants_add_up_and_start_and_end_on_time_through_a_restart() {
    let (mut campus, own) = (Campus::of_two(100), quota("a", "quota", &[("cpu", 1)]));
    campus.apply(own.clone());
    campus.apply(LimitsChange::Grant(Box::new(grant("now", own.key.clone(), 0, 200))));
    campus.apply(LimitsChange::Grant(Box::new(grant("later", own.key, 100, 200))));
    campus.create("a-1", ordinary(3));
    assert_eq!(campus.releases_after(99), NONE);
    campus.fail_over();
    assert_eq!(campus.releases_after(1), ["a-1"]);
    assert_eq!((campus.releases_after(100), campus.leaving()), (vec![], vec![]));
    campus.delete("a-1");
    campus.create("a-2", ordinary(2));
    assert_eq!(campus.releases(), NONE);
}

#[test]
fn a_grant_on_a_child_never_passes_its_parent() {
    let mut campus = Campus::new([root(2), capped(1, node("a", "root", 0))]);
    ["a-1", "a-2", "a-3"].into_iter().for_each(|name| campus.create(name, ordinary(1)));
    assert_eq!(campus.releases(), ["a-1"]);
    for name in ["one", "two"] {
        campus.apply(LimitsChange::Grant(Box::new(grant(name, QuotaKey::node("a"), 0, 100))));
    }
    assert_eq!(campus.releases(), ["a-2"]);
}

#[test]
fn a_grant_that_raises_nothing_says_so() {
    let other = quota("a", "quota", &[("memory", 1)]);
    let grant = grant("idle", other.key.clone(), 0, 100);
    assert_eq!(grant.finding(None, Time(0)).reason, "QuotaNotFound");
    assert_eq!(grant.finding(Some(&other), Time(0)).reason, "NotLimited");
}
