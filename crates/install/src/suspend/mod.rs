//! Stops and restarts enforcement, with or without a running Tollgate.
//!
//! The annotation is written first, so that whatever still runs agrees with the steps after it.

pub(crate) mod claims;
pub(crate) mod gates;
pub(crate) mod holders;
pub(crate) mod locate;
pub(crate) mod quotas;
pub(crate) mod record;
pub(crate) mod webhooks;

use anyhow::{Context, Result, bail, ensure};
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_api::names::DEFAULT_NAMESPACE;
use tollgate_api::view::meta::Head;
use tollgate_core::settings::Suspension;
use tollgate_kube::Cluster;

pub use quotas::Overdraft;

/// Long enough for a replica to take the Lease from a dead one, and count.
const RESUME_WITHIN: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Suspended {
    /// All that is suspended now. `None` if there is no `AAQ` to say so.
    pub recorded: Option<Suspension>,
    pub pods_ungated: usize,
    /// Those that had our finalizer, and no holder left.
    pub claims_freed: usize,
    /// How many quotas say that they are not enforced.
    pub quotas: usize,
}

#[derive(Debug)]
pub struct Resumed {
    pub before: Suspension,
    pub after: Suspension,
    /// The limits that were passed meanwhile. `None` if no replica leads, and so nothing was counted.
    pub overdrafts: Option<Vec<Overdraft>>,
}

/// Suspends `scope`, beside what is suspended already. It is safe to repeat.
pub async fn suspend(cluster: &Cluster, scope: &Suspension) -> Result<Suspended> {
    for name in namespaces(scope) {
        let found = cluster.get_opt::<Head>(&Kind::NAMESPACE.path("", name)).await;
        ensure!(found.context("cannot read namespaces")?.is_some(), "there is no namespace {name}");
    }
    let recorded = record::change(cluster, |before| Ok(joined(before, scope))).await?.map(|(_, after)| after);
    let all = recorded.as_ref().unwrap_or(scope);
    let opened = || webhooks::open(cluster, all);
    opened().await?;
    // A pod that cannot be freed must not leave the quotas saying that they are enforced.
    let (ungated, marked) =
        tokio::join!(gates::ungate_all(cluster, scope, opened), quotas::mark_suspended(cluster, all));
    // After the gates, since a pod that waits at one is a holder.
    let freed = claims::free_unheld(cluster, scope).await;
    Ok(Suspended { pods_ungated: ungated?, claims_freed: freed?, quotas: marked?, recorded })
}

/// Ends the suspension of `scope`. Only a running Tollgate closes the webhooks: with none, they would refuse every pod.
pub async fn resume(cluster: &Cluster, scope: &Suspension) -> Result<Resumed> {
    let changed = record::change(cluster, |before| without(before, scope)).await?;
    let (before, after) = changed.context("there is no AAQ resource, so Tollgate is not installed")?;
    let home = locate::namespace(cluster).await?.unwrap_or_else(|| DEFAULT_NAMESPACE.into());
    let enforcing = async {
        while !(webhooks::are_as_for(cluster, &after).await? && quotas::are_as_for(cluster, &after).await?) {
            if locate::leader(cluster, &home).await?.is_none() {
                return Ok(None);
            }
        }
        quotas::overdrafts(cluster, scope).await.map(Some)
    };
    let late = "the suspension is ended, but the webhooks are still open or the quotas not recounted; \
                check that the operator runs, and see its log and the leading replica's";
    let overdrafts = tokio::time::timeout(RESUME_WITHIN, enforcing).await.context(late)??;
    Ok(Resumed { before, after, overdrafts })
}

/// The namespaces that it names.
fn namespaces(scope: &Suspension) -> impl Iterator<Item = &str> {
    let names = match scope {
        Suspension::In(names) => Some(names),
        Suspension::Everywhere => None,
    };
    names.into_iter().flatten().map(|name| name.as_str())
}

fn joined(before: &Suspension, scope: &Suspension) -> Suspension {
    match (before, scope) {
        (Suspension::In(before), Suspension::In(more)) => Suspension::In(before | more),
        _ => Suspension::Everywhere,
    }
}

fn without(before: &Suspension, scope: &Suspension) -> Result<Suspension> {
    match (before, scope) {
        (_, Suspension::Everywhere) => Ok(Suspension::default()),
        (Suspension::In(before), Suspension::In(fewer)) => Ok(Suspension::In(before - fewer)),
        (Suspension::Everywhere, _) => {
            bail!(
                "Tollgate is suspended everywhere, so one namespace cannot be resumed; run `tollgate resume` with no -n"
            )
        }
    }
}
