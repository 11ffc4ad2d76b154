//! Reads a cluster with the caller's own rights, once or for as long as it is wanted.

mod follow;
mod sources;

pub use follow::Live;
pub use sources::{Cause, Gap};

use crate::world::World;
use anyhow::{Result, bail};
use futures::future::{join, join_all};
use k8s_openapi::api::core::v1::Secret;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_api::kinds::row::Row;
use tollgate_api::names::{DEFAULT_NAMESPACE, KEYS_SECRET, LEASE};
use tollgate_api::proof::Keyring;
use tollgate_api::view::decode;
use tollgate_api::view::meta::Head;
use tollgate_api::view::proofs::Proofs;
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::followed::{Followed, Sight};
use tollgate_kube::{ApiError, Cluster, Source};

const FIND_WITHIN: Duration = Duration::from_secs(5);

/// What to read.
#[derive(Clone, Debug)]
pub struct Scope {
    /// `None` for all.
    pub namespace: Option<String>,
    /// Where Tollgate keeps its keys and its Lease.
    pub own_namespace: String,
}

/// A world as the caller can see it.
pub struct Snapshot {
    pub world: World,
    /// What the caller could not read. A kind that the cluster does not serve is listed only if it is one of ours.
    pub unseen: Vec<Gap>,
}

/// The namespace that holds Tollgate's Lease. A tenant could make a namesake, so two tell nothing.
pub async fn find_own_namespace(cluster: &Cluster) -> String {
    let (mut found, source) = (Vec::new(), Source::of(Kind::LEASE).named(LEASE).metadata());
    let take = |json: &str| found.extend(decode::<Head>(json).map(|head| head.metadata.namespace));
    // Whatever keeps this from being read is reported by the reads that follow.
    let listed = cluster.with_deadline(FIND_WITHIN).for_each_of(&source, take).await;
    match (listed, &found[..]) {
        (Ok(()), [only]) => only.to_string(),
        _ => DEFAULT_NAMESPACE.into(),
    }
}

impl Scope {
    pub fn all() -> Self {
        Self { namespace: None, own_namespace: DEFAULT_NAMESPACE.into() }
    }

    pub fn namespace(name: &str) -> Self {
        Self { namespace: Some(name.into()), ..Self::all() }
    }

    fn sources(&self) -> Vec<(Row, Source)> {
        sources::of(self.namespace.as_deref(), &self.own_namespace)
    }

    fn world(&self) -> World {
        let mut world = World::new(Proofs::Believed, &self.own_namespace, jiff::Timestamp::now());
        self.namespace.iter().for_each(|namespace| world.confine_to(namespace));
        world
    }

    /// Has proofs checked, if the caller may read the keys.
    async fn read_keys(&self, cluster: &Cluster, world: &Mutex<World>) -> Result<(), ApiError> {
        let secret: Secret = cluster.get(&Kind::SECRET.path(&self.own_namespace, KEYS_SECRET)).await?;
        let keys = secret.data.unwrap_or_default();
        world.lock().set_proofs(Proofs::Checked(Keyring::new(keys.values().map(|key| &key.0[..])).into()));
        Ok(())
    }

    /// A tenant may get its own namespace, but not list it.
    async fn read_namespace(&self, cluster: &Cluster, world: &Mutex<World>) -> Result<(), ApiError> {
        let Some(name) = &self.namespace else { return Ok(()) };
        let json: Box<RawValue> = cluster.get(&Kind::NAMESPACE.path("", name)).await?;
        world.lock().apply(Kind::NAMESPACE, json.get()).map(drop).map_err(|why| ApiError::Garbled(why.to_string()))
    }

    /// Sorts failed reads into gaps, and those that leave nothing to show.
    fn gaps(&self, cluster: &Cluster, results: Vec<(Kind, Result<(), ApiError>)>) -> Result<Vec<Gap>> {
        let mut gaps = Vec::new();
        for (kind, error) in results.into_iter().filter_map(|(kind, result)| Some((kind, result.err()?))) {
            match (Gap::of(kind, &error), &self.namespace) {
                (Some(Gap { cause: Cause::Absent, .. }), Some(name)) if kind == Kind::NAMESPACE => {
                    bail!("namespace {name:?} does not exist")
                }
                (Some(Gap { cause: Cause::Failed(why), .. }), _) if kind == Kind::POD || kind == Kind::QUOTA => {
                    bail!("cannot list {} at {}: {why}", kind.plural, cluster.url)
                }
                (gap, _) => gaps.extend(gap),
            }
        }
        if [Kind::POD, Kind::QUOTA].iter().all(|kind| gaps.iter().any(|gap| gap.kind == *kind)) {
            match &self.namespace {
                Some(name) => bail!("you may list neither pods nor quotas in namespace {name:?}; name another with -n"),
                None => bail!("you may list neither pods nor quotas in all namespaces; name one with -n"),
            }
        }
        Ok(gaps)
    }
}

impl Snapshot {
    /// Lists every kind once, all at the same time. The number of requests grows only with the pages of each list.
    pub async fn load(cluster: &Cluster, scope: &Scope) -> Result<Self> {
        let world = Mutex::new(scope.world());
        let list = async |source: &Source| {
            // A malformed object is counted as the leader counts it.
            let take = |json: &str| drop(world.lock().apply(source.kind, json));
            (source.kind, cluster.for_each_of(source, take).await)
        };
        let (proven, others): (Vec<_>, Vec<_>) = scope
            .sources()
            .into_iter()
            .map(|(_, source)| source)
            .partition(|source| [Kind::POD, Kind::CLAIM, Kind::VMI].contains(&source.kind));
        let after_keys = async {
            let (keys, namespace) = join(scope.read_keys(cluster, &world), scope.read_namespace(cluster, &world)).await;
            let mut results = join_all(proven.iter().map(&list)).await;
            results.extend([(Kind::SECRET, keys), (Kind::NAMESPACE, namespace)]);
            results
        };
        let (mut results, more) = join(after_keys, join_all(others.iter().map(&list))).await;
        results.extend(more);
        let unseen = scope.gaps(cluster, results)?;
        let mut world = world.into_inner();
        world.refresh(jiff::Timestamp::now());
        let mut snapshot = Self { world, unseen };
        snapshot.allow_for_unseen_devices();
        Ok(snapshot)
    }

    /// A claim that cannot be read is not missing. And where no quota limits a device, nothing is lacking.
    fn allow_for_unseen_devices(&mut self) {
        if [Kind::DEVICE_CLAIM, Kind::DEVICE_TEMPLATE].into_iter().any(|kind| self.lacks(kind).is_some()) {
            self.world.engine_mut().apply(LimitsChange::Sight(Followed::DeviceClaims, Some(Sight::Forbidden)));
        }
        let mut limits = self.world.engine().ledger.following().flat_map(|quota| &quota.limits);
        let matters = limits.any(|limit| limit.resource.is_of_device_class() || limit.resource.is_extended());
        self.unseen.retain(|gap| matters || !Kind::DEVICES.contains(&gap.kind));
    }

    /// Why a kind could not be read, if it could not.
    pub fn lacks(&self, kind: Kind) -> Option<&Cause> {
        self.unseen.iter().find(|gap| gap.kind == kind).map(|gap| &gap.cause)
    }
}
