//! The webhooks for pods.

mod create;
mod marks;
mod recovery;
mod update;

use super::review::{Denied, Request};
use crate::counters::Counters;
use crate::credentials::Credentials;
use crate::engine::SharedEngine;
use crate::peer::Peer;
use crate::settings::LiveSettings;
use crate::sidecars::Sidecars;
use tollgate_api::view::decode;
use tollgate_api::view::pod::PodView;
use tollgate_core::limits::require::Omission;
use tollgate_kube::Cluster;

pub struct PodWebhooks {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub peer: &'static Peer,
    pub sidecars: &'static Sidecars,
    pub settings: &'static LiveSettings,
    pub credentials: &'static Credentials,
    pub counters: &'static Counters,
}

fn read_pod(json: &str, request: &Request<'_>) -> Result<PodView, Denied> {
    let mut pod: PodView = decode(json)?;
    pod.metadata.namespace = request.namespace.clone();
    Ok(pod)
}

/// Native quota's refusal of a pod that leaves out what a quota requires.
fn refuse_omission(request: &Request<'_>, pod: &PodView, omission: &Omission) -> Denied {
    let why = omission.naming(|resource| {
        let mut containers: Vec<&str> = pod.omitting(resource).collect();
        containers.sort_unstable();
        containers.join(",")
    });
    Denied::Forbidden(format!("{} {:?} is forbidden: {why}", request.resource.resource, pod.metadata.name))
}
