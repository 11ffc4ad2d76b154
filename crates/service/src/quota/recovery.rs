//! Tells the pod that recovers from a broken migration from a tenant's likeness of it.

use crate::cluster::Kind;
use crate::http::review::{Allowed, Denied, Reply, Request};
use crate::state::State;
use std::time::Duration;
use tollgate_api::names::annotation;
use tollgate_api::view::decode;
use tollgate_api::view::job::JobView;
use tollgate_api::view::meta::Meta;
use tollgate_core::engine::RetryCause;

pub const JOB_CONTROLLER: &str = "job-controller";

/// The webhook for a new Job whose name is like that of KubeVirt's.
pub fn sign(state: &State, request: &Request<'_>) -> Reply {
    let mut allowed = Allowed::default();
    if request.is_from(&state.config.read().trusted_kubevirt) {
        let mut job: JobView = decode(request.object()).map_err(Denied::Invalid)?;
        job.metadata.namespace = request.namespace.clone();
        let proof = job.prove(&state.trust.keys(), state.now().wall);
        allowed.annotate(&mut job.metadata, annotation::PROOF, Some(&proof));
    }
    Ok(allowed)
}

/// Whether Kubernetes is creating this pod for a Job that KubeVirt made.
pub async fn is_genuine(state: &State, request: &Request<'_>, pod: &Meta) -> Result<bool, Denied> {
    let Some(owner) = pod.owner(Kind::JOB.group, Kind::JOB.kind).filter(|_| request.is_from_controller(JOB_CONTROLLER))
    else {
        return Ok(false);
    };
    let (cluster, path) =
        (state.cluster.with_deadline(Duration::from_secs(3)), Kind::JOB.path(&pod.namespace, &owner.name));
    let job: Option<JobView> = cluster.get_opt(&path).await.map_err(|_| Denied::Retry(RetryCause::Unseen))?;
    Ok(job.is_some_and(|job| job.metadata.uid == owner.uid && job.is_proven(&state.trust.keys())))
}
