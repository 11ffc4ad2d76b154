//! Who counts which limit, and what a quota's conditions say.

use crate::support::{GATED, cluster_quota, id, leader, namespace, quota, settings, setup, usage};
use std::collections::BTreeMap;
use tollgate_core::engine::Engine;
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::native::NativeQuota;
use tollgate_core::limits::quota::{Quota, QuotaKey, QuotaKind};
use tollgate_core::object::pod::Pod;
use tollgate_core::policy::conditions::{Circumstances, Topic, conditions};
use tollgate_core::policy::counting::Counting;
use tollgate_core::policy::naming::Named;
use tollgate_core::settings::{Settings, Suspension};

const HARD: [(&str, i64); 4] = [("count/pods", 9), ("cpu", 2), ("requests.storage", 9), ("secrets", 1)];

/// A namespace `a` with one quota.
struct Scene {
    engine: Engine,
    quota: Quota,
    named: Named,
    suspension: Suspension,
}

impl Scene {
    fn new(gated: bool, quota: Quota) -> Self {
        let mut engine = leader();
        engine.apply(namespace("a", &[GATED, "team"][usize::from(!gated)..]));
        engine.apply(quota.clone());
        Self { engine, quota, named: Named::default(), suspension: Suspension::default() }
    }

    fn of_a_namespace(gated: bool) -> Self {
        Self::new(gated, quota("a", "quota", &HARD))
    }

    fn native(&mut self, name: &str, hard: &[(&str, i64)], is_managed: bool) {
        let quota = Quota { key: QuotaKey::new(QuotaKind::Native, "a", name), ..quota("a", name, hard) };
        let in_force = quota.limits.iter().map(|limit| (limit.name.clone(), limit.hard)).collect();
        let manager = is_managed.then(|| "quota".into());
        self.engine.apply(LimitsChange::Native(NativeQuota {
            quota,
            manager,
            in_force,
            used: BTreeMap::new(),
            is_changing: false,
        }));
    }

    fn counting(&self) -> Counting<'_> {
        self.engine.view().counting(setup(&self.named, &self.suspension))
    }

    fn delegated(&self) -> Vec<&str> {
        self.counting().delegated(&self.quota).iter().map(|limit| limit.name.as_str()).collect()
    }

    /// Each condition that is false, with its reason.
    fn faults(&self) -> Vec<(Topic, &'static str)> {
        let view = self.engine.view();
        let inspection = view.inspect(&self.quota, setup(&self.named, &self.suspension));
        let mut findings = inspection.findings(Circumstances {
            errors: &[],
            namespaces: &[("a".into(), view.limits.is_gated("a"))],
            open: &self.suspension,
            gating_label: Some(GATED),
            keys_secret: "aaq/keys",
            discovery: None,
        });
        findings.extend(inspection.managed_quota(None));
        conditions(&findings, false).filter_map(|(topic, found)| Some((topic, found?.reason))).collect()
    }
}

#[test]
fn the_ledger_counts_claims_and_pods_only_where_it_gates() {
    assert_eq!(Scene::of_a_namespace(true).delegated(), ["secrets"]);
    assert_eq!(Scene::of_a_namespace(false).delegated(), ["count/pods", "requests.storage", "secrets"]);
}

#[test]
fn a_managed_quota_gives_a_limit_up_only_once_the_namespace_is_named() {
    let mut scene = Scene::of_a_namespace(true);
    scene.native("managed", &[("requests.storage", 9), ("secrets", 1)], true);
    assert_eq!(scene.delegated(), ["requests.storage", "secrets"]);
    assert!(scene.counting().needs_other_names(&scene.quota.key));
    scene.named = scene.counting().wanted_names();
    assert_eq!(scene.delegated(), ["secrets"]);
    assert!(!scene.counting().needs_other_names(&scene.quota.key));
}

#[test]
fn an_ungated_namespace_stays_named_until_native_quota_has_its_limits_in_force() {
    let mut scene = Scene::of_a_namespace(false);
    scene.named = Named { claims: ["a".into()].into(), pods: ["a".into()].into() };
    assert_eq!(scene.counting().wanted_names(), scene.named);
    assert!(scene.counting().ledger_decides("a"));
    scene.native("managed", &[("count/pods", 9), ("requests.storage", 9)], true);
    scene.named = scene.counting().wanted_names();
    assert_eq!(scene.named, Named::default());
    assert!(!scene.counting().ledger_decides("a"));
}

#[test]
fn it_also_stays_named_while_the_managed_quota_is_giving_a_limit_up() {
    let changes: [fn(&mut NativeQuota); 2] = [|native| native.is_changing = true, |native| native.quota.limits.clear()];
    for change in changes {
        let mut scene = Scene::of_a_namespace(false);
        scene.named = Named { claims: ["a".into()].into(), pods: ["a".into()].into() };
        scene.native("managed", &[("count/pods", 9), ("requests.storage", 9)], true);
        let mut native = scene.counting().managed(&scene.quota.key).unwrap().clone();
        change(&mut native);
        scene.engine.apply(LimitsChange::Native(native));
        assert_eq!(scene.counting().wanted_names(), scene.named);
    }
}

#[test]
fn a_suspension_hands_no_limit_to_native_quota() {
    let mut scene = Scene::of_a_namespace(true);
    scene.native("managed", &[("secrets", 1)], true);
    scene.engine.apply(Settings { exempt: vec!["a".into()], ..settings() });
    scene.suspension = Suspension::In(["a".into()].into());
    assert_eq!(scene.delegated(), ["secrets"]);
    assert_eq!(scene.faults(), [(Topic::Enforced, "Suspended")]);
}

#[test]
fn a_limit_is_not_in_force_until_native_quota_has_counted() {
    let mut scene = Scene::of_a_namespace(true);
    assert_eq!(scene.faults(), [(Topic::Enforced, "NotCountedYet")]);
    scene.native("managed", &[("secrets", 5)], true);
    assert_eq!(scene.faults(), [(Topic::Enforced, "NotCountedYet")]);
    scene.native("managed", &[("secrets", 1)], true);
    assert_eq!(scene.faults(), []);
}

#[test]
fn each_way_to_defeat_a_quota_has_its_condition() {
    let only_cpu = || quota("a", "quota", &[("cpu", 2)]);
    let with_pod = |price: &[(&str, i64)]| {
        let mut scene = Scene::new(true, only_cpu());
        scene.engine.apply(Pod { id: id("a", "pod", 1), plain: usage(price), ..Pod::default() });
        scene
    };
    let mut overlapped = Scene::new(true, only_cpu());
    overlapped.native("theirs", &[("cpu", 8)], false);
    for (scene, expected) in [
        (Scene::new(false, only_cpu()), (Topic::Enforced, "NamespaceNotGated")),
        (Scene::new(true, Quota { audit: true, ..only_cpu() }), (Topic::Enforced, "Audit")),
        (Scene::new(true, cluster_quota("all", "team", &[("count/events", 1)])), (Topic::Enforced, "NotCountable")),
        (Scene::new(true, quota("a", "quota", &[("cpu/vm", 1)])), (Topic::Chargeable, "UnchargeableResource")),
        (overlapped, (Topic::Exclusive, "NativeQuotaOverlap")),
        (with_pod(&[("pods", 1)]), (Topic::Bounded, "UnboundedWork")),
        (with_pod(&[("cpu", 3)]), (Topic::WithinLimits, "Overdrawn")),
    ] {
        assert_eq!(scene.faults(), [expected]);
    }
}
