//! Stops AAQ's controller before ours starts, while AAQ's webhook server goes on gating new pods.

use super::aaq;
use super::aaq::SERVER;
use crate::shapes::test;
use crate::suspend::gates;
use anyhow::{Context, Result, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use serde::de::IgnoredAny;
use tollgate_api::kind::{Kind, escape};
use tollgate_api::names::{CONTROLLER, MANAGED_LABEL, NAME_LABEL, OPERATOR};
use tollgate_api::webhooks::configuration::{Configuration, Webhook};
use tollgate_core::Uid;
use tollgate_core::ids::ObjectRef;
use tollgate_core::settings::Suspension;
use tollgate_kube::Cluster;

/// Comes before the controller's Deployment is written. `false` means not yet: ask again shortly.
///
/// The Lease is left to lapse, which also covers a controller whose pod was deleted by force.
pub async fn make_way(cluster: &Cluster, namespace: &str) -> Result<bool> {
    if let Some(other) = aaq::namespace_of(cluster, SERVER).await?.filter(|other| other != namespace) {
        // Its Lease is there too, so nothing would keep the two controllers apart.
        ensure!(
            controller(cluster, &other).await?.is_none(),
            "AAQ runs in namespace {other}, not {namespace}; install Tollgate there, with --namespace {other}"
        );
    }
    // AAQ's operator would put its controller back.
    if still_runs(cluster, namespace, "name", OPERATOR).await? {
        return Ok(false);
    }
    spare_own_namespace(cluster, namespace).await?;
    if let Some(id) = controller(cluster, namespace).await? {
        tracing::info!("stopping AAQ's controller");
        cluster.delete(Kind::DEPLOYMENT, &id).await.context("cannot delete the Deployment of AAQ's controller")?;
        return Ok(false);
    }
    Ok(!still_runs(cluster, namespace, MANAGED_LABEL, CONTROLLER).await?)
}

async fn controller(cluster: &Cluster, namespace: &str) -> Result<Option<ObjectRef>> {
    let deployment: Option<Deployment> = aaq::read(cluster, Kind::DEPLOYMENT, namespace, CONTROLLER).await?;
    Ok(deployment.filter(aaq::is_deployed_by).map(|deployment| ObjectRef {
        namespace: namespace.into(),
        name: CONTROLLER.into(),
        uid: Uid::parse(deployment.metadata.uid.as_deref().unwrap_or_default()),
        version: Default::default(),
    }))
}

/// A pod that is being deleted may run until it is gone.
async fn still_runs(cluster: &Cluster, namespace: &str, label: &str, program: &str) -> Result<bool> {
    let query = format!("labelSelector={}", escape(&format!("{label}={program}")));
    let pods: Vec<Pod> = cluster.list(Kind::POD, namespace, &query).await.context("cannot list AAQ's pods")?;
    let has_ended = |pod: &Pod| {
        matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
    };
    let running = pods.iter().find(|pod| aaq::runs_in(pod.spec.as_ref(), program) && !has_ended(pod));
    Ok(running.inspect(|pod| tracing::info!(pod = pod.metadata.name, "waiting for a pod of AAQ to go")).is_some())
}

/// Has AAQ's webhooks trust `bundle`, since its server loads the certificate that we issue.
pub async fn extend_trust(cluster: &Cluster, bundle: &str) -> Result<()> {
    amend_webhooks(cluster, |hook| hook.client_config.ca_bundle = Some(ByteString(bundle.into()))).await.map(drop)
}

/// AAQ gates its own namespace if that is selected, and with its controller gone nobody would release ours.
async fn spare_own_namespace(cluster: &Cluster, namespace: &str) -> Result<()> {
    let spared = test(NAME_LABEL, "NotIn", [namespace]);
    let spare = |hook: &mut Webhook| {
        let tests = hook.namespace_selector.get_or_insert_default().match_expressions.get_or_insert_default();
        tests.retain(|test| *test != spared);
        tests.push(spared.clone());
    };
    if amend_webhooks(cluster, spare).await? {
        gates::ungate(cluster, &Suspension::In([namespace.into()].into())).await?;
    }
    Ok(())
}

/// Changes each of AAQ's webhooks and none of ours. Says whether it has any.
async fn amend_webhooks(cluster: &Cluster, change: impl Fn(&mut Webhook)) -> Result<bool> {
    let mut found = false;
    for (kind, name) in aaq::WEBHOOKS {
        let Some(live) = aaq::read::<Configuration>(cluster, kind, "", name).await?.filter(|live| !live.is_ours())
        else {
            continue;
        };
        found = true;
        let mut wanted = live.clone();
        wanted.webhooks.iter_mut().for_each(&change);
        if wanted != live {
            let written = cluster.replace::<IgnoredAny>(&kind.path("", name), &wanted).await;
            written.with_context(|| format!("cannot amend AAQ's {name}"))?;
        }
    }
    Ok(found)
}
