//! The `AAQ` that a `HyperConverged` object asks for.

mod live;
mod offline;

use anyhow::Result;
use serde_json::{Value, json};
use tollgate_sandbox::{Kind, Objects, Sandbox, eventually};

pub const NAME: &str = "kubevirt-hyperconverged";
const AAQ: &str = "aaq-kubevirt-hyperconverged";
const DEFINITION: &str = "hyperconvergeds.hco.kubevirt.io";

/// Installs a stand-in for HCO's CRD, and returns the objects of one namespace in the version that it stores.
/// The other version prunes every field, as unusable as one whose conversion webhook has gone.
pub async fn serve(sandbox: &Sandbox, stored: &str, namespace: &str) -> Result<Objects> {
    let version = |name: &str| {
        let mut schema = json!({"type": "object"});
        if name == stored {
            schema["x-kubernetes-preserve-unknown-fields"] = true.into();
        }
        json!({"name": name, "served": true, "storage": name == stored, "schema": {"openAPIV3Schema": schema}})
    };
    let spec = json!({
        "group": "hco.kubevirt.io",
        "scope": "Namespaced",
        "names": {"kind": "HyperConverged", "plural": "hyperconvergeds"},
        "versions": [version("v1"), version("v1beta1")],
    });
    sandbox.objects(Kind::CRD).apply(DEFINITION, json!({"spec": spec})).await?;
    let api_version = if stored == "v1" { "hco.kubevirt.io/v1" } else { "hco.kubevirt.io/v1beta1" };
    let objects =
        Objects::namespaced(&sandbox.admin(), Kind::new(api_version, "HyperConverged", "hyperconvergeds"), namespace);
    eventually("HyperConverged to be served", || objects.list()).await?;
    Ok(objects)
}

/// The spec of an `AAQ` for which nothing was set.
fn defaults() -> Value {
    json!({
        "configuration": {"vmiCalculatorConfiguration": {"configName": "DedicatedVirtualResources"}},
        "certConfig": {
            "ca": {"duration": "48h0m0s", "renewBefore": "24h0m0s"},
            "server": {"duration": "24h0m0s", "renewBefore": "12h0m0s"},
        },
        "tlsSecurityProfile": {"type": "Intermediate", "intermediate": {}},
        "imagePullPolicy": "IfNotPresent",
        "priorityClass": "kubevirt-cluster-critical",
    })
}

/// Every setting changed: the spec in `v1`, the same in `v1beta1`, and that of the `AAQ`.
fn everything() -> [Value; 3] {
    // YAML would take each of these for something other than text.
    let selector = json!({"matchLabels": {"a": "on", "b": "0644", "c": "1e3", "d": "null", "e": "y", "f": "1_000"}});
    let certificates = json!({"ca": {"duration": "100h"}, "server": {"duration": "2h", "renewBefore": "1h"}});
    let tls = json!({"type": "Modern", "modern": {}});
    let infra = json!({"nodeSelector": {"role": "infra"}, "tolerations": [{"key": "infra", "operator": "Exists"}]});
    let workload = json!({"nodeSelector": {"role": "worker"}});
    let config = json!({
        "vmiCalcConfigName": "VmiPodUsage", "namespaceSelector": selector, "allowApplicationAwareClusterResourceQuota": true,
    });
    let mut v1 = json!({
        "deployment": {"applicationAwareConfig": config, "nodePlacements": {"infra": infra, "workload": workload}},
        "security": {"certConfig": certificates, "tlsSecurityProfile": tls},
        "featureGates": [{"name": "downwardMetrics"}],
    });
    v1["deployment"]["applicationAwareConfig"]["enable"] = true.into();
    let v1beta1 = json!({
        "enableApplicationAwareQuota": true, "applicationAwareConfig": config,
        "certConfig": certificates, "tlsSecurityProfile": tls,
        "infra": {"nodePlacement": infra}, "workloads": {"nodePlacement": workload},
    });
    let derived = json!({
        "namespaceSelector": selector,
        "configuration": {
            "vmiCalculatorConfiguration": {"configName": "VmiPodUsage"}, "allowApplicationAwareClusterResourceQuota": true,
        },
        "certConfig": {"ca": {"duration": "100h", "renewBefore": "24h0m0s"}, "server": certificates["server"]},
        "tlsSecurityProfile": tls, "infra": infra, "workload": workload,
        "imagePullPolicy": "IfNotPresent", "priorityClass": "kubevirt-cluster-critical",
    });
    [v1, v1beta1, derived]
}
