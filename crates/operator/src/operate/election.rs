//! Keeps an old operator and its successor from undoing each other's work.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tollgate_api::names::OPERATOR_LEASE;
use tollgate_core::lease::Observer;
use tollgate_core::timing::{RENEW_EVERY, Timing};
use tollgate_core::{Time, Version};
use tollgate_service::cluster::{ApiError, Cluster, Kind};

const DEADLINE: Duration = Duration::from_secs(4);
const POLL: Duration = Duration::from_millis(500);

pub struct Candidate {
    cluster: Cluster,
    namespace: String,
    identity: String,
    observer: Observer,
    started: Instant,
}

impl Candidate {
    pub fn new(cluster: &Cluster, namespace: &str) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "tollgate".into());
        Self {
            cluster: cluster.with_deadline(DEADLINE),
            namespace: namespace.into(),
            identity: format!("{host}_{}_{:x}", std::process::id(), jiff::Timestamp::now().as_nanosecond()),
            observer: Observer::default(),
            started: Instant::now(),
        }
    }

    /// Makes this operator the holder, or with `resign` nobody, unless another holds the Lease. Says whether it did.
    async fn write(&mut self, resign: bool) -> Result<bool, ApiError> {
        let path = Kind::LEASE.path(&self.namespace, OPERATOR_LEASE);
        let mut lease: Lease = self.cluster.get_opt(&path).await?.unwrap_or_default();
        let now = Time(0) + self.started.elapsed();
        self.observer.see(lease.metadata.resource_version.as_deref().map(Version::parse), now);
        let spec = lease.spec.get_or_insert_default();
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        let asked = spec.lease_duration_seconds.map(|seconds| Duration::from_secs(seconds.unsigned_abs().into()));
        let is_free = holder.is_empty() || self.observer.has_lapsed(asked.unwrap_or(Timing::default().lease()), now);
        if holder != self.identity && (resign || !is_free) {
            return Ok(false);
        }
        spec.holder_identity = (!resign).then(|| self.identity.clone());
        spec.lease_duration_seconds = Some(Timing::default().lease().as_secs() as i32);
        spec.renew_time = Some(MicroTime(jiff::Timestamp::now()));
        let _: Lease = match lease.metadata.name.replace(OPERATOR_LEASE.into()) {
            Some(_) => self.cluster.replace(&path, &lease).await?,
            None => self.cluster.create(Kind::LEASE, &self.namespace, &lease).await?,
        };
        Ok(true)
    }

    pub async fn win(&mut self) {
        loop {
            match self.write(false).await {
                Ok(true) => return tracing::info!("took the lease"),
                Ok(false) => sleep(POLL).await,
                Err(error) => {
                    tracing::warn!(%error, "cannot read or take the lease; retrying");
                    sleep(RENEW_EVERY).await;
                }
            }
        }
    }

    /// Returns when the Lease is lost, or before it could be.
    pub async fn hold(&mut self) {
        loop {
            let renew = async {
                loop {
                    sleep(RENEW_EVERY).await;
                    match self.write(false).await {
                        Ok(held) => return held,
                        Err(error) => tracing::warn!(%error, "cannot renew the lease"),
                    }
                }
            };
            if tokio::time::timeout(Timing::default().renew_within(), renew).await != Ok(true) {
                return tracing::warn!("lost the lease");
            }
        }
    }

    pub async fn resign(&mut self) {
        if let Err(error) = self.write(true).await {
            tracing::warn!(%error, "cannot give up the lease; it will lapse");
        }
    }
}
