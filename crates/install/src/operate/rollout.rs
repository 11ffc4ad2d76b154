//! How far the controller's Deployment has rolled out.

use super::deployment::REPLICAS;
use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, PodStatus};
use tollgate_api::kind::{Kind, escape};
use tollgate_api::names::MANAGED_LABEL;
use tollgate_api::names::{APP_LABEL, CONTROLLER};
use tollgate_kube::Cluster;

#[derive(Clone, Debug, Default)]
pub struct Rollout {
    /// Our replicas that are ready and not going, of any version. Their sidecars may be failing.
    pub ready: i32,
    /// Some are, but a failing sidecar keeps each one's pod from being ready.
    pub hidden: bool,
    /// The Deployment has as many pods as it should, all as it now describes them, and no other still runs.
    pub replaced: bool,
    /// The Deployment is bringing in pods of a new template, rather than making up for lost ones.
    pub updating: bool,
    /// A pod that is being deleted may still run.
    pub leaving: bool,
    /// Why the Deployment cannot get its pods.
    pub stuck: Option<String>,
}

fn is_ready(status: &PodStatus) -> bool {
    status.conditions.iter().flatten().any(|is| is.type_ == "Ready" && is.status == "True")
}

/// The controller is ready, and a sidecar is not. On a node that has died, all containers still look ready.
fn is_hampered(status: &PodStatus) -> bool {
    let containers = || status.container_statuses.iter().flatten();
    !is_ready(status)
        && containers().any(|one| one.name == CONTROLLER && one.ready)
        && containers().any(|one| !one.ready)
}

pub async fn read(cluster: &Cluster, namespace: &str) -> Result<Rollout> {
    let live: Deployment = cluster.get_opt(&Kind::DEPLOYMENT.path(namespace, CONTROLLER)).await?.unwrap_or_default();
    let selector = escape(&format!("{MANAGED_LABEL}={CONTROLLER},{}={}", APP_LABEL.0, APP_LABEL.1));
    let pods: Vec<Pod> = cluster.list(Kind::POD, namespace, &format!("labelSelector={selector}")).await?;

    let staying = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
    let statuses = staying.filter_map(|pod| pod.status.as_ref());
    let ready = statuses.clone().filter(|status| is_ready(status)).count() as i32;
    let hampered = statuses.filter(|status| is_hampered(status)).count() as i32;
    // One on a dead node never goes, so each counts only until its grace period ends.
    let now = jiff::Timestamp::now();
    let leaving = pods.iter().any(|pod| pod.metadata.deletion_timestamp.as_ref().is_some_and(|end| end.0 > now));
    let status = live.status.unwrap_or_default();
    let is_current = status.observed_generation.is_some() && status.observed_generation == live.metadata.generation;
    let conditions = status.conditions.unwrap_or_default();
    let has_finished = conditions.iter().any(|is| is.reason.as_deref() == Some("NewReplicaSetAvailable"));
    let stuck = conditions.into_iter().filter(|_| is_current).find(|is| {
        matches!((is.type_.as_str(), is.status.as_str()), ("ReplicaFailure", "True") | ("Progressing", "False"))
    });
    Ok(Rollout {
        ready: ready + hampered,
        hidden: ready == 0 && hampered > 0,
        replaced: is_current && [status.replicas, status.updated_replicas] == [Some(REPLICAS); 2] && !leaving,
        updating: !is_current || !has_finished || status.replicas != status.updated_replicas,
        leaving,
        stuck: stuck.map(|condition| condition.message.unwrap_or(condition.type_)),
    })
}
