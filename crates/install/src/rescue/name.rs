//! Keeps others from a claim's name while it is free. CDI would make a missing claim anew at once, and refill it.
//!
//! An admission policy does this, and not a webhook, so it holds in any namespace and while no replica runs.

use super::{patiently, unless};
use crate::objects;
use crate::shapes::{named, selector, texts};
use anyhow::{Result, bail};
use http::StatusCode;
use k8s_openapi::api::admissionregistration::v1::{
    MatchResources, NamedRuleWithOperations, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
    ValidatingAdmissionPolicyBindingSpec, ValidatingAdmissionPolicySpec, Validation,
};
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::ResourceExt;
use serde::de::IgnoredAny;
use serde_json::json;
use tollgate_api::kind::Kind;
use tollgate_api::names::{NAME_LABEL, annotation};
use tollgate_kube::Cluster;

fn policy_name(volume: &PersistentVolume) -> String {
    format!("tollgate-rescue-{}", volume.uid().unwrap_or_default())
}

/// Returns once the API server refuses any other claim of that name.
pub async fn lock(cluster: &Cluster, volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> Result<()> {
    let (policy, namespace) = (policy_name(volume), claim.namespace().unwrap_or_default());
    let owner = OwnerReference {
        api_version: Kind::VOLUME.api_version(),
        kind: Kind::VOLUME.kind.into(),
        name: volume.name_any(),
        uid: volume.uid().unwrap_or_default(),
        ..OwnerReference::default()
    };
    let rule = NamedRuleWithOperations {
        api_groups: texts([Kind::CLAIM.group]),
        api_versions: texts([Kind::CLAIM.version]),
        resources: texts([Kind::CLAIM.plural]),
        operations: texts(["CREATE"]),
        resource_names: texts([claim.name_any()]),
        scope: None,
    };
    // JSON's escapes are all CEL's too.
    let is_ours = format!(
        "object.spec.?volumeName.orValue('') == {} && object.metadata.?annotations[?'{}'].hasValue()",
        json!(volume.name_any()),
        annotation::RESCUED
    );
    let message =
        "this name is kept for a claim that `tollgate rescue` is making anew; if that has stopped, run it again";
    let namespace_selector = Some(selector(&[(NAME_LABEL, &namespace)]));
    let check = Validation {
        expression: is_ours,
        message: Some(message.into()),
        reason: Some("Forbidden".into()),
        message_expression: None,
    };
    let metadata = ObjectMeta { owner_references: Some(vec![owner]), ..named("", &policy) };
    let spec = ValidatingAdmissionPolicySpec {
        match_constraints: Some(MatchResources {
            namespace_selector,
            resource_rules: Some(vec![rule]),
            ..Default::default()
        }),
        validations: Some(vec![check]),
        ..Default::default()
    };
    let object = ValidatingAdmissionPolicy { metadata: metadata.clone(), spec: Some(spec), status: None };
    unless(StatusCode::CONFLICT, cluster.create::<IgnoredAny>(Kind::POLICY, "", &object).await.map(drop))?;
    let spec = ValidatingAdmissionPolicyBindingSpec {
        policy_name: Some(policy.clone()),
        validation_actions: texts(["Deny"]),
        ..Default::default()
    };
    let binding = ValidatingAdmissionPolicyBinding { metadata, spec: Some(spec) };
    unless(StatusCode::CONFLICT, cluster.create::<IgnoredAny>(Kind::POLICY_BINDING, "", &binding).await.map(drop))?;

    let rival =
        PersistentVolumeClaim { metadata: named("", &claim.name_any()), spec: claim.spec.clone(), status: None };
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
