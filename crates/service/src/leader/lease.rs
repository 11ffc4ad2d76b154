//! Reads and writes the Lease. Every write is conditional on the version last seen.

use crate::cluster::{ApiError, Cluster, Kind};
use crate::state::State;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use std::net::SocketAddr;
use std::time::Duration;
use tollgate_api::format::{FormatError, journal};
use tollgate_api::names::{LEASE, annotation};
use tollgate_core::lease::Observer;
use tollgate_core::promise::journal::Journal;
use tollgate_core::{Time, Version};

const DEADLINE: Duration = Duration::from_secs(4);

pub struct Candidate {
    cluster: Cluster,
    namespace: String,
    identity: String,
    address: SocketAddr,
    observer: Observer,
    duration: Duration,
    /// As last seen. It outlives a deleted Lease, whose journal still binds.
    lease: Lease,
}

/// What came with the Lease.
pub struct Taken {
    pub journal: Result<Journal, FormatError>,
    /// The journal was written no later than this.
    pub written: Time,
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

fn noted<'a>(lease: &'a Lease, key: &str) -> Option<&'a str> {
    lease.metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

impl Candidate {
    pub fn new(state: &State) -> Self {
        let options = &state.options;
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "tollgate".into());
        let mut lease = Lease::default();
        lease.metadata.name = Some(LEASE.into());
        Self {
            cluster: state.cluster.with_deadline(DEADLINE),
            namespace: options.namespace.clone(),
            identity: format!("{host}_{}_{:016x}", std::process::id(), fastrand::u64(..)),
            address: SocketAddr::new(options.advertise.unwrap_or(options.listen.ip()), options.listen.port()),
            observer: Observer::default(),
            duration: options.timing.lease(),
            lease,
        }
    }

    async fn read(&mut self) -> Result<(), ApiError> {
        match self.cluster.get_opt(&Kind::LEASE.path(&self.namespace, LEASE)).await? {
            Some(lease) => self.lease = lease,
            None => (self.lease.metadata.resource_version, self.lease.metadata.uid) = (None, None),
        }
        Ok(())
    }

    async fn write(&mut self, lease: Lease) -> Result<(), ApiError> {
        self.lease = match lease.metadata.resource_version {
            Some(_) => self.cluster.replace(&Kind::LEASE.path(&self.namespace, LEASE), &lease).await?,
            None => self.cluster.create(Kind::LEASE, &self.namespace, &lease).await?,
        };
        Ok(())
    }

    fn is_mine(&self) -> bool {
        holder(&self.lease) == Some(&self.identity)
    }

    /// Reads the Lease, and takes it if it is free and this replica is `able` to lead.
    pub async fn try_take(&mut self, state: &State, able: bool) -> Result<Option<Taken>, ApiError> {
        let before = self.lease.metadata.resource_version.clone();
        self.read().await?;
        let (now, version) = (state.now().steady, self.lease.metadata.resource_version.as_deref());
        let written = self.observer.see(version.map(Version::parse), now);
        let spec = self.lease.spec.clone().unwrap_or_default();
        let duration = spec
            .lease_duration_seconds
            .map_or(self.duration, |seconds| Duration::from_secs(seconds.unsigned_abs().into()));

        // It is already ours if the answer to an earlier attempt was lost.
        let held = holder(&self.lease).is_some() && !self.is_mine();
        let address = noted(&self.lease, annotation::ADDRESS).filter(|_| held).and_then(|address| address.parse().ok());
        state.peer.set_leader(address, held && before.is_some() && before.as_deref() != version);
        if !able || (held && !self.observer.has_lapsed(duration, now)) {
            return Ok(None);
        }

        // The journal stays as it is, so that it is not lost if this replica dies next.
        let mut lease = self.lease.clone();
        lease.metadata.annotations.get_or_insert_default().insert(annotation::ADDRESS.into(), self.address.to_string());
        let now = MicroTime(jiff::Timestamp::now());
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(self.duration.as_secs() as i32),
            acquire_time: Some(now.clone()),
            renew_time: Some(now),
            lease_transitions: Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1))),
            ..spec
        });
        match self.write(lease).await {
            Err(error) if error.is(http::StatusCode::CONFLICT) => return Ok(None),
            other => other?,
        }
        state.peer.set_leader(None, false);
        let journal = noted(&self.lease, annotation::JOURNAL).map_or(Ok(Journal::default()), journal::decode);
        Ok(Some(Taken { journal, written }))
    }

    /// Renews the Lease or gives it up, with this journal on it or else the one that is there.
    pub async fn store(&mut self, journal: Option<Journal>, resign: bool) -> Result<(), ApiError> {
        let mut lease = self.lease.clone();
        let journal = journal.map(|journal| (annotation::JOURNAL.into(), journal::encode(journal)));
        lease.metadata.annotations.get_or_insert_default().extend(journal);
        // Nobody shares this object, and an empty entry makes the API server stop tracking its fields.
        lease.metadata.managed_fields = Some(vec![Default::default()]);
        let spec = lease.spec.get_or_insert_default();
        spec.renew_time = Some(MicroTime(jiff::Timestamp::now()));
        spec.holder_identity = (!resign).then(|| self.identity.clone());
        self.write(lease).await
    }

    /// After a failed write: whether the Lease is now known to be another's.
    pub async fn is_lost(&mut self) -> bool {
        self.read().await.is_ok() && !self.is_mine()
    }
}
