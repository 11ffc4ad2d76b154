//! Carries out the core's [`Election`] on a Lease.

use crate::access::Site;
use crate::{ApiError, Cluster, clock};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use std::time::Duration;
use tokio::time::{sleep, timeout};
use tollgate_api::kind::Kind;
use tollgate_core::Version;
use tollgate_core::election::timing::Timing;
use tollgate_core::election::{Election, HeldBy, Observed, Step, Transition, Wish};

const RESIGN_WITHIN: Duration = Duration::from_secs(4);

pub struct Contender {
    cluster: Cluster,
    namespace: String,
    name: &'static str,
    identity: String,
    timing: Timing,
    election: Election,
    /// As last seen. Its annotations outlive a deleted Lease, since a journal still binds then.
    lease: Lease,
    /// Why the last write failed, unless it was only beaten by another.
    failure: Option<ApiError>,
    went_back: bool,
}

impl Contender {
    pub fn new(site: &Site, name: &'static str, timing: Timing) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "tollgate".into());
        let mut lease = Lease::default();
        lease.metadata.name = Some(name.into());
        Self {
            cluster: site.cluster.clone(),
            namespace: site.namespace.clone(),
            name,
            identity: format!("{host}_{}_{:016x}", std::process::id(), fastrand::u64(..)),
            timing,
            election: Election::new(timing),
            lease,
            failure: None,
            went_back: false,
        }
    }

    pub fn next(&self, wish: Wish) -> Step {
        self.election.next(wish, clock::now().steady)
    }

    /// The Lease as it was last read or written.
    pub fn observed(&self) -> Observed {
        let spec = self.lease.spec.clone().unwrap_or_default();
        let asked = spec.lease_duration_seconds.map(|seconds| Duration::from_secs(seconds.unsigned_abs().into()));
        let held_by = match spec.holder_identity.as_deref() {
            None | Some("") => HeldBy::Nobody,
            Some(holder) if holder == self.identity => HeldBy::Us,
            Some(_) => HeldBy::Other(asked),
        };
        Observed { version: self.lease.metadata.resource_version.as_deref().map(Version::parse), held_by }
    }

    /// How often the Lease has been taken. A write that leaves this as it was is a renewal.
    pub fn terms(&self) -> Option<i32> {
        self.lease.spec.as_ref()?.lease_transitions
    }

    /// Whether a read since the last call has found an older version than was known, which only a restore of etcd explains.
    pub fn take_went_back(&mut self) -> bool {
        std::mem::take(&mut self.went_back)
    }

    pub fn failure(&self) -> Option<&ApiError> {
        self.failure.as_ref()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.lease.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// Has the next write set this annotation, unless the Lease is read before it.
    pub fn annotate(&mut self, key: &str, value: String) {
        self.lease.metadata.annotations.get_or_insert_default().insert(key.into(), value);
    }

    /// A step that writes sets this annotation too, and leaves the others as they are.
    pub async fn carry_out(&mut self, step: Step, annotation: Option<(&str, String)>) -> Option<Transition> {
        let sent = clock::now().steady;
        self.cluster = self.cluster.with_deadline(self.election.patience(sent));
        let transition = match step {
            Step::Wait(pause) => {
                sleep(pause).await;
                None
            }
            Step::Read => {
                let read =
                    self.read().await.inspect_err(|error| tracing::warn!(%error, "cannot read the lease; retrying"));
                self.election.read(read.ok().map(|()| self.observed()), clock::now().steady)
            }
            Step::Take | Step::Renew | Step::Resign => {
                let written = self.write(step, annotation).await;
                self.failure = written.clone().err().filter(|error| !error.is_outdated());
                if let Some(error) = &self.failure {
                    tracing::warn!(%error, "cannot write the lease");
                }
                self.election.wrote(step, written.is_ok(), sent, clock::now().steady)
            }
        };
        match transition {
            Some(Transition::Won { .. }) => tracing::info!("took the lease"),
            Some(Transition::Lost) => tracing::warn!("lost the lease"),
            Some(Transition::Resigned) => tracing::info!("gave up the lease"),
            Some(Transition::Renewed) | None => {}
        }
        transition
    }

    /// Returns once this process holds the Lease.
    pub async fn win(&mut self) {
        while !self.election.is_leading() {
            self.carry_out(self.next(Wish::Lead), None).await;
        }
    }

    /// Returns when the Lease is lost, or before it could be.
    pub async fn hold(&mut self) {
        while self.election.is_leading() {
            self.carry_out(self.next(Wish::Lead), None).await;
        }
    }

    /// If this does not succeed soon, the Lease is left to lapse.
    pub async fn resign(&mut self) {
        let resignation = async {
            while self.election.is_leading() {
                self.carry_out(self.next(Wish::Follow), None).await;
            }
        };
        let _ = timeout(RESIGN_WITHIN, resignation).await;
    }

    async fn read(&mut self) -> Result<(), ApiError> {
        match self.cluster.get_opt(&Kind::LEASE.path(&self.namespace, self.name)).await? {
            Some(lease) => {
                let known = self.observed().version;
                self.lease = lease;
                self.went_back |= self.observed().version < known;
            }
            None => (self.lease.metadata.resource_version, self.lease.metadata.uid) = (None, None),
        }
        Ok(())
    }

    async fn write(&mut self, step: Step, annotation: Option<(&str, String)>) -> Result<(), ApiError> {
        let (mut lease, now) = (self.lease.clone(), MicroTime(jiff::Timestamp::now()));
        lease.metadata.annotations.get_or_insert_default().extend(annotation.map(|(key, value)| (key.into(), value)));
        // Nobody shares this object, and an empty entry makes the API server stop tracking its fields.
        lease.metadata.managed_fields = Some(vec![Default::default()]);
        let spec = lease.spec.get_or_insert_default();
        if step == Step::Take {
            spec.acquire_time = Some(now.clone());
            spec.lease_duration_seconds = Some(self.timing.lease().as_secs() as i32);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        (spec.holder_identity, spec.renew_time) = ((step != Step::Resign).then(|| self.identity.clone()), Some(now));
        self.lease = match lease.metadata.resource_version {
            Some(_) => self.cluster.replace(&Kind::LEASE.path(&self.namespace, self.name), &lease).await?,
            None => self.cluster.create(Kind::LEASE, &self.namespace, &lease).await?,
        };
        Ok(())
    }
}
