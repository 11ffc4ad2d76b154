//! What is kept of a cluster quota's copies.

use super::derived::is_labelled;
use serde::Serialize;
use tollgate_api::crd::quota::{ClusterQuotaSpec, ClusterQuotaStatus, Report};
use tollgate_api::kind::Kind;
use tollgate_api::proof::fingerprint;
use tollgate_api::view::quota::StoredQuota;
use tollgate_core::Uid;
use tollgate_core::ids::ObjectRef;

/// Digests of a copy, since each may hold the status of a hundred namespaces.
#[derive(Clone, Debug)]
pub struct CopyDigest {
    pub id: ObjectRef,
    pub owner: Option<Uid>,
    pub labelled: bool,
    pub spec: Digest,
    pub status: Digest,
}

pub type Digest = [u64; 2];

pub fn digest(value: &impl Serialize) -> Digest {
    fingerprint([serde_json::to_string(value).unwrap_or_default().as_str()])
}

/// A trimmed copy is not rewritten for the total's sake, or one pod would cost a write in every namespace.
pub fn status_digest(status: &ClusterQuotaStatus) -> Digest {
    match status.trimmed {
        None => digest(status),
        Some(_) => {
            let Report { kept_for, grants, .. } = &status.report;
            digest(&(&status.trimmed, &status.total.hard, &status.namespaces, &status.levels, kept_for, grants))
        }
    }
}

pub fn spec_of(ours: &StoredQuota) -> ClusterQuotaSpec {
    ClusterQuotaSpec { quota: ours.view.spec.clone(), selector: ours.view.selector.clone().unwrap_or_default() }
}

impl CopyDigest {
    pub fn of(copy: &StoredQuota) -> Self {
        let meta = &copy.view.meta;
        let owner = [Kind::CLUSTER_QUOTA, Kind::SHARED_QUOTA]
            .into_iter()
            .find_map(|it| Some(meta.owner(it.group, it.kind)?.uid));
        let (spec, status) = (digest(&spec_of(copy)), status_digest(&copy.status));
        Self { id: meta.id(), owner, labelled: is_labelled(meta), spec, status }
    }
}
