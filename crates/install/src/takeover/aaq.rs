//! How to recognise AAQ's objects, most of which have the same names as ours.

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::PodSpec;
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use serde::de::DeserializeOwned;
use tollgate_api::kind::Kind;
use tollgate_api::names;
use tollgate_api::view::meta::Meta;
use tollgate_kube::Cluster;

pub const SERVER: &str = "aaq-server";

pub const WEBHOOKS: [(Kind, &str); 2] =
    [(Kind::MUTATING, names::MUTATING_WEBHOOKS), (Kind::VALIDATING, names::VALIDATING_WEBHOOKS)];

pub async fn read<T: DeserializeOwned>(
    cluster: &Cluster,
    kind: Kind,
    namespace: &str,
    name: &str,
) -> Result<Option<T>> {
    cluster.get_opt(&kind.path(namespace, name)).await.with_context(|| format!("cannot read {} {name}", kind.kind))
}

/// Whether the container of this name is AAQ's. Images may be mirrored under any name and labels outlive an apply,
/// but each of AAQ's programs is given its verbosity, in a flag that Tollgate does not have.
pub fn runs_in(pod: Option<&PodSpec>, program: &str) -> bool {
    let containers = pod.into_iter().flat_map(|pod| &pod.containers).filter(|container| container.name == program);
    containers.flat_map(|container| container.args.iter().flatten()).any(|arg| arg.starts_with("-v="))
}

/// Whether this Deployment is named after one of AAQ's programs, and runs it.
pub fn is_deployed_by(deployment: &Deployment) -> bool {
    let pod = deployment.spec.as_ref().and_then(|spec| spec.template.spec.as_ref());
    runs_in(pod, deployment.metadata.name.as_deref().unwrap_or_default())
}

/// AAQ's operator puts one of these labels on all that it creates.
pub fn has_labelled(meta: &Meta) -> bool {
    meta.labels.keys().any(|key| key == names::MANAGED_LABEL || key.starts_with("operator.aaq.kubevirt.io"))
}

/// The namespace of the account that one of AAQ's cluster role bindings names. No tenant can write those.
pub async fn namespace_of(cluster: &Cluster, account: &str) -> Result<Option<String>> {
    let binding: Option<ClusterRoleBinding> = read(cluster, Kind::CLUSTER_ROLE_BINDING, "", account).await?;
    let mut subjects = binding.and_then(|binding| binding.subjects).into_iter().flatten();
    Ok(subjects.find(|subject| subject.name == account).and_then(|subject| subject.namespace))
}
