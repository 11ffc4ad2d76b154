//! Devices by dynamic resource allocation, and object counts across namespaces.

use super::*;

const GPUS: &str = "gpu.deviceclass.resource.k8s.io/devices";

fn asking(count: u32) -> Value {
    json!({"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu", "count": count}}]}})
}

fn template() -> Value {
    object("resource.k8s.io/v1", "ResourceClaimTemplate", "gpu", json!({"spec": asking(1)}))
}

fn four(field: &str) -> Value {
    replicated("Deployment", "infer", 4, with(cpu("1"), "resourceClaims", json!([{"name": "gpu", field: "gpu"}])))
}

#[test]
fn each_replica_pays_for_a_template_and_all_together_for_a_claim() {
    let class = object("resource.k8s.io/v1", "DeviceClass", "gpu", json!({"extendedResourceName": "example.com/gpu"}));
    let claim = object("resource.k8s.io/v1", "ResourceClaim", "gpu", asking(2));
    for limit in [GPUS, "requests.deviceclass.resource.kubernetes.io/gpu", "requests.example.com/gpu"] {
        for (field, stops) in
            [("resourceClaimTemplateName", &["infer: 2 Pod Waits QuotaExceeded"][..]), ("resourceClaimName", &[])]
        {
            let report =
                report(&[], &[four(field), quota(json!({limit: 2})), template(), claim.clone(), class.clone()]);
            assert_eq!(report.stops("waiting"), stops);
            assert_eq!(report.used("quota")[limit], "2");
        }
    }
}

#[test]
fn a_missing_template_matters_only_under_a_limit_on_devices() {
    let stops =
        |limit: &str| report(&[], &[quota(json!({limit: 9})), four("resourceClaimTemplateName")]).stops("waiting");
    assert_eq!(stops(GPUS), ["infer: 4 Pod Waits ResourceClaimMissing"]);
    assert_eq!(stops("requests.cpu"), [""; 0]);
}

#[test]
fn an_earlier_version_costs_the_same() {
    let spec = json!({"spec": {"devices": {"requests": [{"name": "gpu", "deviceClassName": "gpu"}]}}});
    let template = object("resource.k8s.io/v1beta1", "ResourceClaimTemplate", "gpu", spec);
    assert_eq!(
        report(&[], &[quota(json!({GPUS: 9})), template, four("resourceClaimTemplateName")]).used("quota")[GPUS],
        "4"
    );
}

#[test]
fn a_resource_quota_charges_claims_as_they_are_made() {
    let native = object("v1", "ResourceQuota", "native", json!({"hard": {GPUS: 3}}));
    let unused = object("resource.k8s.io/v1", "ResourceClaim", "unused", asking(2));
    let report = report(&[], &[native, unused, template(), four("resourceClaimTemplateName")]);
    assert_eq!(report.stops("waiting"), ["infer: 3 Pod Refused QuotaExceeded"]);
}

#[test]
fn a_tree_counts_objects_unless_that_would_loop() {
    let tree =
        |hard| object("tollgate.dev/v1alpha1", "SharedQuota", "all", json!({"namespaceSelector": {}, "hard": hard}));
    let balancer =
        |name| with(object("v1", "Service", name, json!({"type": "LoadBalancer"})), "metadata/namespace", name);
    let work = |name| with(pod(name, cpu("1")), "metadata/namespace", name);
    let objects = [tree(json!({"services.loadbalancers": 1})), balancer("a"), balancer("b"), work("a"), work("b")];
    assert_eq!(report(&[], &objects).stops("waiting"), ["b: 1 Object Refused QuotaExceeded"]);
    let run = run(&[], &tree(json!({"count/events": 1})).to_string());
    assert!(run.code == 2 && run.stderr.contains("would loop"), "{run:?}");
}
