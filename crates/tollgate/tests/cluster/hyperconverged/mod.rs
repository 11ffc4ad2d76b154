//! The `AAQ` that a `HyperConverged` object asks for.

mod live;

use anyhow::Result;
use serde_json::json;
use tollgate_testkit::{Kind, Objects, Sandbox, eventually, own_cluster};

use crate::Plans;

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

pub fn add(plans: &mut Plans) {
    plans.short.push(own_cluster!(live::the_aaq_follows_the_hyperconverged));
}
