//! Removes Tollgate, and leaves nothing stuck.
//!
//! The order matters. The `AAQ` is annotated first, so that no replica puts anything back. The webhooks go
//! before the replicas, so that no request fails. What a leader writes is cleared only once there is none.

mod held;
mod installed;
mod namespace;
mod uninstall;

pub use crate::suspend::claims::Retained;
pub use installed::Part;
pub use uninstall::{Fate, Plan};

use crate::inventory::webhook_configurations;
use crate::suspend::holders;
use crate::suspend::{claims, gates, locate, record};
use anyhow::{Context, Result, bail};
use serde_json::json;
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tollgate_api::kind::Kind;
use tollgate_api::names;
use tollgate_api::names::{CONTROLLER, annotation};
use tollgate_api::rbac::{Rules, rule, rule_for, status_rule};
use tollgate_api::view::meta::Meta;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_core::settings::Suspension;
use tollgate_kube::{Cluster, Patch};

/// How long the replicas get to stop.
const STOP_WITHIN: Duration = Duration::from_secs(20);
/// The API server gives a create 34 s at most, which another webhook may use up after ours has gated the pod.
const LONGEST_CREATE: Duration = Duration::from_secs(35);

/// For an `AAQ` that is being deleted: removes the webhooks, stops the controller, and frees all that is held.
/// The operator then removes what else it made, and its finalizer.
pub async fn release(cluster: &Cluster, namespace: &str) -> Result<()> {
    // A second `AAQ` takes its place afterwards.
    announce(cluster, Meta::is_deleting).await?;
    log(free(cluster, namespace, &[Part::new(Kind::DEPLOYMENT, namespace, CONTROLLER)]).await?);
    tokio::spawn(ungate_stragglers(cluster.clone()));
    Ok(())
}

fn log(retained: BTreeSet<Retained>) {
    for Retained { namespace, claim, volume } in retained {
        tracing::warn!(
            namespace,
            claim,
            volume,
            "set a deleted claim's volume to Retain; `tollgate rescue` brings the claim back"
        );
    }
}

/// Tells every replica to hold nothing more, and to stop.
async fn announce(cluster: &Cluster, on: fn(&Meta) -> bool) -> Result<()> {
    let annotations =
        json!({annotation::SUSPENDED: Suspension::Everywhere.written(), annotation::UNINSTALLING: "true"});
    let patch = json!({"metadata": {"annotations": annotations}});
    for aaq in record::installations(cluster).await?.into_iter().filter(on) {
        match cluster.patch(&Kind::AAQ.path("", &aaq.name), Patch::Merge, &patch).await {
            Err(error) if error.is_outdated() => {}
            written => written.context("cannot annotate the AAQ resource")?,
        }
    }
    Ok(())
}

/// `controller` is what keeps the replicas running.
async fn free(cluster: &Cluster, namespace: &str, controller: &[Part]) -> Result<BTreeSet<Retained>> {
    let configurations = installed::configurations();
    let unregister = || installed::delete(cluster, &configurations);
    let ungate = || gates::ungate_all(cluster, &Suspension::Everywhere, unregister);
    let retire_quotas = || async {
        held::clear_derived(cluster).await?;
        held::unlabel_namespaces(cluster).await?;
        held::mark_quotas(cluster).await
    };
    unregister().await?;
    installed::delete(cluster, controller).await?;
    let after_the_leader = async {
        until_no_leader(cluster, namespace).await?;
        retire_quotas().await
    };
    // One that fails does not keep the others from freeing what they can.
    let pods_then_claims = async { (ungate().await, claims::free_all(cluster).await) };
    let ((pods, retained), quotas) = tokio::join!(pods_then_claims, after_the_leader);
    let retained = pods.and(quotas).and(retained)?;

    // What a replica wrote in its last moment.
    if unregister().await? > 0 {
        ungate().await?;
    }
    let (late, _) = tokio::try_join!(claims::free_all(cluster), retire_quotas())?;
    Ok(&retained | &late)
}

async fn until_no_leader(cluster: &Cluster, namespace: &str) -> Result<()> {
    let deadline = Instant::now() + STOP_WITHIN;
    while let Some(holder) = locate::leader(cluster, namespace).await? {
        if Instant::now() >= deadline {
            bail!("the replica {holder} still runs, and would put things back; stop it, and run this again");
        }
    }
    Ok(())
}

/// Frees what was still in admission when the webhooks went, unless Tollgate has been installed again.
async fn ungate_stragglers(cluster: Cluster) {
    sleep(LONGEST_CREATE).await;
    let sweep = async {
        if record::installations(&cluster).await?.iter().all(|aaq| aaq.is_deleting()) {
            gates::ungate(&cluster, &Suspension::Everywhere).await?;
            log(claims::free_all(&cluster).await?);
        }
        anyhow::Ok(())
    };
    if let Err(error) = sweep.await {
        tracing::warn!(error = format!("{error:#}"), "cannot look for pods that were gated in the last moment");
    }
}

/// The RBAC rules that [`release`] needs.
pub fn rules() -> Rules {
    let mut everywhere: Vec<_> =
        [Kind::AAQ, Kind::POD, Kind::CLAIM, Kind::NAMESPACE].map(|kind| rule(kind, &["list", "patch"])).into();
    everywhere.extend(holders::KINDS.map(|kind| rule(kind, &["list"])));
    everywhere.extend([rule(Kind::CLAIM, &["get"]), rule(Kind::VOLUME, &["get", "patch"])]);
    everywhere.extend(held::DERIVED.map(|kind| rule(kind, &["list", "delete"])));
    everywhere.extend(
        QuotaKind::OURS.map(Kind::from).into_iter().flat_map(|kind| [rule(kind, &["list"]), status_rule(kind)]),
    );
    everywhere.extend(webhook_configurations().map(|one| rule_for(one.kind, &[one.name], &["get", "delete"])));
    let local = vec![
        rule_for(Kind::DEPLOYMENT, &[CONTROLLER], &["get", "delete"]),
        rule_for(Kind::LEASE, &[names::LEASE], &["get"]),
    ];
    Rules { cluster: everywhere, local }
}
