//! `HyperConverged` objects, and the `AAQ` that each asks for.

use anyhow::Result;
use serde_json::{Value, json};

use super::program::manifests;

pub const NAME: &str = "kubevirt-hyperconverged";
pub const AAQ: &str = "aaq-kubevirt-hyperconverged";

pub fn source(version: &str, spec: Value) -> Value {
    let api_version = format!("hco.kubevirt.io/{version}");
    json!({"apiVersion": api_version, "kind": "HyperConverged", "metadata": {"name": NAME}, "spec": spec})
}

pub fn from_file(content: impl AsRef<[u8]>) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, content)?;
    manifests(&["--from-hyperconverged", &file.path().to_string_lossy()])
}

/// The spec of an `AAQ` for which nothing was set.
pub fn defaults() -> Value {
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
pub fn everything() -> [Value; 3] {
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
