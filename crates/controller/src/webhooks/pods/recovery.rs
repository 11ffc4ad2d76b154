//! Tells the pod that recovers from a broken migration from a tenant's likeness of it.

use super::PodWebhooks;
use crate::webhooks::review::{Allowed, Denied, Reply, Request};
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_api::names::annotation;
use tollgate_api::view::decode;
use tollgate_api::view::job::JobView;
use tollgate_api::view::meta::Meta;
use tollgate_core::admission::request::RetryCause;
use tollgate_kube::clock;

pub const JOB_CONTROLLER: &str = "job-controller";

impl PodWebhooks {
    /// The webhook for a new Job whose name is like that of KubeVirt's.
    pub fn sign_job(&self, request: &Request<'_>) -> Reply {
        let mut allowed = Allowed::default();
        if request.is_from(&self.settings.config().trusted_kubevirt) {
            let mut job: JobView = decode(request.object())?;
            job.metadata.namespace = request.namespace.clone();
            let proof = job.prove(&self.credentials.keys(), clock::now().wall);
            allowed.annotate(&mut job.metadata, annotation::PROOF, Some(&proof));
        }
        Ok(allowed)
    }

    /// Whether Kubernetes is creating this pod for a Job that KubeVirt made.
    pub(super) async fn is_genuine_recovery(&self, request: &Request<'_>, pod: &Meta) -> Result<bool, Denied> {
        let Some(owner) =
            pod.owner(Kind::JOB.group, Kind::JOB.kind).filter(|_| request.is_from_controller(JOB_CONTROLLER))
        else {
            return Ok(false);
        };
        let (cluster, path) =
            (self.cluster.with_deadline(Duration::from_secs(3)), Kind::JOB.path(&pod.namespace, &owner.name));
        let job: Option<JobView> = cluster.get_opt(&path).await.map_err(|_| Denied::Retry(RetryCause::Unseen))?;
        Ok(job.is_some_and(|job| job.metadata.uid == owner.uid && job.is_proven(&self.credentials.keys())))
    }
}
