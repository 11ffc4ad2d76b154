//! What would change if Tollgate took over from AAQ.
//!
//! AAQ's usage is what it has written in each quota's status. Ours is what the engine makes of the same objects.

mod causes;
mod queue;
mod refused;
mod usage;

pub use causes::Cause;
pub use queue::{Held, Queue};
pub use refused::Refused;
pub use usage::{Difference, LimitComparison, QuotaComparison};

use crate::live::{Gap, Scope, Snapshot};
use anyhow::Result;
use serde::Serialize;
use tollgate_api::kind::Kind;
use tollgate_kube::Cluster;

/// AAQ has no keys, and its events and its Lease bear on nothing here.
const NEEDLESS: [Kind; 3] = [Kind::SECRET, Kind::EVENT, Kind::LEASE];

#[derive(Debug, Serialize)]
pub struct Preflight {
    pub quotas: Vec<QuotaComparison>,
    #[serde(flatten)]
    pub queue: Queue,
    /// What leaves out a limit that its quota names.
    pub refused: Vec<Refused>,
    /// What the caller could not read.
    pub unseen: Vec<Gap>,
}

/// `own_namespace` is the one that Tollgate would be installed in.
pub async fn rehearse(cluster: &Cluster, own_namespace: &str) -> Result<Preflight> {
    let scope = Scope { own_namespace: own_namespace.into(), ..Scope::all() };
    let Snapshot { mut world, mut unseen, .. } = Snapshot::load(cluster, &scope).await?;
    unseen.retain(|gap| !NEEDLESS.contains(&gap.kind));
    let surcharges = causes::surcharges(world.engine(), &causes::Marked::read(cluster).await?);
    // In this order, since releasing pods adds to the usage.
    let quotas = usage::compare(&world, &surcharges);
    let refused = refused::find(cluster, world.engine(), &mut unseen).await?;
    Ok(Preflight { quotas, refused, queue: Queue::rehearse(&mut world), unseen })
}
