//! Keeps others from a claim's name while it is free. CDI would make a missing claim anew at once, and refill it.
//!
//! An admission policy does this, and not a webhook, so it holds in any namespace and while no replica runs.

use super::{patiently, unless};
use anyhow::{Result, bail};
use http::StatusCode;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use kube::ResourceExt;
use serde::de::IgnoredAny;
use serde_json::json;
use tollgate_api::names::annotation;
use tollgate_service::cluster::{Cluster, Kind};
use tollgate_service::install::objects;

fn policy_name(volume: &PersistentVolume) -> String {
    format!("tollgate-rescue-{}", volume.uid().unwrap_or_default())
}

/// Returns once the API server refuses any other claim of that name.
pub async fn lock(cluster: &Cluster, volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> Result<()> {
    let (policy, namespace) = (policy_name(volume), claim.namespace().unwrap_or_default());
    let owner = json!({"apiVersion": "v1", "kind": Kind::VOLUME.kind, "name": volume.name_any(), "uid": volume.uid()});
    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "resources": [Kind::CLAIM.plural],
        "operations": ["CREATE"], "resourceNames": [claim.name_any()],
    });
    // JSON's escapes are all CEL's too.
    let is_ours = format!(
        "object.spec.?volumeName.orValue('') == {} && object.metadata.?annotations[?'{}'].hasValue()",
        json!(volume.name_any()),
        annotation::RESCUED
    );
    let message =
        "this name is kept for a claim that `tollgate rescue` is making anew; if that has stopped, run it again";
    let rules = json!({
        "matchConstraints": {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}, "resourceRules": [rule]},
        "validations": [{"expression": is_ours, "message": message, "reason": "Forbidden"}],
    });
    for (kind, spec) in
        [(Kind::POLICY, rules), (Kind::POLICY_BINDING, json!({"policyName": policy, "validationActions": ["Deny"]}))]
    {
        let object = json!({"metadata": {"name": policy, "ownerReferences": [owner]}, "spec": spec});
        unless(StatusCode::CONFLICT, cluster.create::<IgnoredAny>(kind, "", &object).await.map(drop))?;
    }
    let rival = json!({"metadata": {"name": claim.name_any()}, "spec": claim.spec});
    patiently(async || match cluster.try_create(Kind::CLAIM, &namespace, &rival).await {
        Err(error) if error.to_string().contains(&policy) => Ok(()),
        _ => bail!("the API server does not enforce the ValidatingAdmissionPolicy {policy}"),
    })
    .await
}

pub async fn unlock(cluster: &Cluster, volume: &PersistentVolume) -> Result<()> {
    for kind in [Kind::POLICY_BINDING, Kind::POLICY] {
        objects::remove(cluster, kind, "", &policy_name(volume)).await?;
    }
    Ok(())
}
