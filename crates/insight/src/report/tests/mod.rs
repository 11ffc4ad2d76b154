//! Cases that a cluster shows only for a moment, or only with a calculator.

mod advice;

use super::*;
use crate::live::Snapshot;
use crate::world::World;
use serde_json::{Value, json};
use tollgate_api::kind::Kind;
use tollgate_api::names::GATE;
use tollgate_api::view::proofs::Proofs;

const NOW: &str = "2030-01-01T00:10:00Z";

fn snapshot(objects: &[(Kind, Value)]) -> Snapshot {
    let mut world = World::new(Proofs::Believed, "aaq", NOW.parse().unwrap());
    world.confine_to("shop");
    let aaq = json!({"metadata": {"name": "aaq"}, "spec": {"namespaceSelector": {}}});
    for (kind, object) in [(Kind::AAQ, aaq)].iter().chain(objects) {
        world.apply(*kind, &object.to_string()).unwrap();
    }
    world.refresh(NOW.parse().unwrap());
    Snapshot { world, unseen: Vec::new() }
}

fn meta(name: &str) -> Value {
    json!({"namespace": "shop", "name": name, "uid": name})
}

fn quota(hard: Value, used: Value) -> (Kind, Value) {
    (Kind::QUOTA, json!({"metadata": meta("quota"), "spec": {"hard": hard}, "status": {"used": used}}))
}

fn gated_pod() -> (Kind, Value) {
    let containers = json!([{"resources": {"requests": {"cpu": "1"}}}]);
    (
        Kind::POD,
        json!({"metadata": meta("pod"), "spec": {"schedulingGates": [{"name": GATE}], "containers": containers}}),
    )
}

fn event(namespace: &str, message: &str) -> (Kind, Value) {
    let meta = json!({"namespace": namespace, "name": "event"});
    (
        Kind::EVENT,
        json!({"metadata": meta, "involvedObject": {"uid": "pod"}, "reason": "QuotaExceeded", "message": message}),
    )
}

fn explained(snapshot: &Snapshot, kind: ObjectKind, object: Value, related: Value) -> Explanation {
    let reference = Reference::new(kind, "shop", object["metadata"]["name"].as_str().unwrap());
    explain(snapshot, &reference, &Fetched { object, related, ..Fetched::default() }).unwrap()
}

#[test]
fn a_price_that_only_the_leader_knows_decides_the_advice() {
    let told = "exceeded quota: quota, requested: cpu=3, used: cpu=1, limited: cpu=4; short by cpu=1";
    let snapshot = snapshot(&[quota(json!({"cpu": "4"}), json!({"cpu": "2"})), gated_pod(), event("shop", told)]);
    let found = explained(&snapshot, ObjectKind::Pod, gated_pod().1, Value::Null);

    let cpu = found.price.iter().find(|cost| cost.resource == "requests.cpu").unwrap();
    assert_eq!((cpu.amount.exact.as_str(), cpu.source), ("3", Source::Published));
    let wait = &found.waiting[0];
    assert_eq!((wait.reason.message.as_str(), wait.recomputed.as_ref().unwrap().code.as_str()), (told, "Fits"));
    assert!(found.remedies[0].starts_with("Have arq/quota raised: cpu to 5. That goes by the leader's figures"));
    assert_eq!(Vec::from_iter(found.notes.iter().map(|note| note.code)), ["FiguresDiffer"]);
}

#[test]
fn an_event_cannot_speak_of_another_namespace() {
    let waiting = overview(&snapshot(&[gated_pod(), event("other", "made up")])).waiting;
    assert_eq!((waiting[0].reason.code.as_str(), waiting[0].reason.source), ("Fits", Source::Recomputed));
}

#[test]
fn a_lease_that_is_not_renewed_is_noted() {
    let notes = |at: &str| {
        let lease = json!({"metadata": {"name": "aaq-controller"}, "spec": {"renewTime": at}});
        Vec::from_iter(overview(&snapshot(&[(Kind::LEASE, lease)])).notes.iter().map(|note| note.code))
    };
    assert_eq!(notes("2030-01-01T00:09:58.000000Z"), [""; 0]);
    assert_eq!(notes("2030-01-01T00:05:00.000000Z"), ["NoLeader"]);
}

#[test]
fn a_stopped_vm_is_priced_by_its_instance_type_or_not_at_all() {
    let snapshot = snapshot(&[quota(json!({"memory/vmi": "4Gi"}), json!({"memory/vmi": "0"}))]);
    let spec = json!({"instancetype": {"name": "large"}, "template": {"spec": {"domain": {"devices": {}}}}});
    let vm = json!({"metadata": meta("vm"), "spec": spec});
    let large = json!({"spec": {"cpu": {"guest": 2}, "memory": {"guest": "6Gi"}}});

    let priced = explained(&snapshot, ObjectKind::Vm, vm.clone(), large);
    assert_eq!((priced.state, priced.shortfall[0].short_by.exact.as_str()), (State::Idle, "2Gi"));
    let unpriced = explained(&snapshot, ObjectKind::Vm, vm, Value::Null);
    assert_eq!(unpriced.summary, "It has no pod.");
    assert_eq!(unpriced.pricing, ["It cannot be priced yet: its instance type cannot be read."]);
}

#[test]
fn an_object_of_any_shape_is_explained_without_a_panic() {
    let snapshot = snapshot(&[]);
    for spec in
        [json!(null), json!(7), json!({"template": []}), json!({"template": {"spec": {"domain": "x"}}, "storage": {}})]
    {
        for kind in [ObjectKind::Vm, ObjectKind::Vmi, ObjectKind::DataVolume, ObjectKind::Job] {
            let found = explained(&snapshot, kind, json!({"metadata": meta("odd"), "spec": spec}), json!(3));
            assert_eq!(found.state, State::Idle, "{kind:?} {spec}");
        }
    }
}

fn workload(kind: ObjectKind, mut spec: Value, objects: &[(Kind, Value)]) -> Explanation {
    spec["template"]["spec"]["containers"] = json!([{"resources": {"limits": {"cpu": "1"}}}]);
    spec["template"]["spec"]["domain"] = json!({"memory": {"guest": "1Gi"}});
    explained(&snapshot(objects), kind, json!({"metadata": meta("app"), "spec": spec}), Value::Null)
}

fn replica(name: &str) -> (Kind, Value) {
    let mut meta = meta(name);
    meta["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "app"}]);
    (Kind::POD, json!({"metadata": meta}))
}

#[test]
fn claims_that_are_yet_to_be_made_must_fit_too() {
    let storage = quota(json!({"requests.storage": "20Gi"}), json!({}));
    let size = |size: &str| json!({"resources": {"requests": {"storage": size}}});
    let refused = "A claim that it needs would be refused: it does not fit arq/quota.";
    let disk = |name: &str, spec: Value| json!({"metadata": {"name": name}, "spec": spec});

    let disks = ["a", "b"].map(|name| disk(name, json!({"pvc": size("15Gi")})));
    let vm = workload(ObjectKind::Vm, json!({"dataVolumeTemplates": disks}), std::slice::from_ref(&storage));
    assert_eq!((vm.summary, vm.shortfall[0].short_by.exact.as_str()), (format!("It has no pod. {refused}"), "10Gi"));
    let clone = json!({"dataVolumeTemplates": [disk("a", json!({"storage": {}}))]});
    assert_eq!(workload(ObjectKind::Vm, clone, &[]).summary, "It has no pod.");

    let set = json!({"replicas": 2, "volumeClaimTemplates": [disk("data", size("15Gi"))]});
    let claim = (Kind::CLAIM, json!({"metadata": meta("data-app-0"), "spec": size("15Gi")}));
    let first = workload(ObjectKind::StatefulSet, set.clone(), &[storage.clone(), claim.clone()]);
    assert_eq!(first.summary, "It has no pod. One would fit now.");
    let second = workload(ObjectKind::StatefulSet, set, &[storage, claim, replica("app-0")]);
    assert_eq!(second.summary, format!("It has 1 of the 2 pods that it asks for. {refused}"));
}

#[test]
fn object_counts_and_native_quotas_refuse_a_pod() {
    let counted = [quota(json!({"count/pods": "1"}), json!({"count/pods": "1"})), replica("app-0")];
    let set = workload(ObjectKind::StatefulSet, json!({"replicas": 5}), &counted);
    let summary = "It has 1 of the 5 pods that it asks for. Another would be refused: it does not fit arq/quota.";
    assert_eq!((set.state, set.summary.as_str()), (State::Waiting, summary));
    assert_eq!(workload(ObjectKind::StatefulSet, json!({"replicas": 1}), &counted).state, State::Admitted);

    let native = (Kind::NATIVE_QUOTA, quota(json!({"cpu": "2"}), json!({"cpu": "1500m"})).1);
    let job = workload(ObjectKind::Job, json!({}), &[native]);
    assert_eq!(job.summary, "It has no pod. One would be refused: it does not fit resourcequota/quota.");
    assert_eq!((job.binding_quota, job.remedies[0].as_str()), (None, "Have resourcequota/quota raised: cpu to 2500m."));
}

#[test]
fn a_forecast_minds_a_strict_line_and_a_namespace_that_is_not_gated() {
    let summary = |objects: &[(Kind, Value)]| workload(ObjectKind::Job, json!({}), objects).summary;
    let mut strict = quota(json!({"cpu": "4"}), json!({}));
    strict.1["metadata"]["annotations"] = json!({"tollgate.dev/order": "Strict"});
    let behind = "It has no pod. One would wait behind others: arq/quota releases pods in strict order.";
    assert_eq!(summary(&[strict, gated_pod()]), behind);

    let full = quota(json!({"cpu": "0"}), json!({}));
    assert_eq!(summary(std::slice::from_ref(&full)), "It has no pod. One would wait: it does not fit arq/quota.");
    let suspended = json!({"name": "aaq", "annotations": {"tollgate.dev/suspended": "shop"}});
    for aaq in [json!({"metadata": {"name": "aaq"}}), json!({"metadata": suspended, "spec": {"namespaceSelector": {}}})]
    {
        assert!(summary(&[full.clone(), (Kind::AAQ, aaq)]).contains("One would not be held"));
    }
}

#[test]
fn a_vm_with_persistent_state_needs_a_claim_for_it() {
    let snapshot = snapshot(&[quota(json!({"persistentvolumeclaims": "0"}), json!({}))]);
    let domain = json!({"memory": {"guest": "1Gi"}, "devices": {"tpm": {"persistent": true}}});
    let vm = json!({"metadata": meta("vm"), "spec": {"template": {"spec": {"domain": domain}}}});
    let found = explained(&snapshot, ObjectKind::Vm, vm, Value::Null);
    assert_eq!(found.remedies, ["Have arq/quota raised: persistentvolumeclaims to 1."]);
}

#[test]
fn a_claim_that_an_audit_would_refuse_is_not_said_to_wait() {
    let mut audit = quota(json!({"requests.storage": "1Gi"}), json!({}));
    audit.1["metadata"]["annotations"] = json!({"tollgate.dev/mode": "Audit"});
    let claim = json!({"metadata": meta("large"), "spec": {"resources": {"requests": {"storage": "2Gi"}}}});
    let found = overview(&snapshot(&[audit, (Kind::CLAIM, claim)])).audit;
    assert!(found[0].refused && !found[0].message.contains("waits"), "{found:?}");
}
