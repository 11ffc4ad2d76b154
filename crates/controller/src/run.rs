//! Starts a replica, supervises its tasks and stops it.

use crate::options::Options;
use crate::parts::{Parts, assemble, lasting};
use anyhow::{Context, Result};
use std::sync::Arc;
use std::sync::OnceLock;
use std::time::Duration;
use tokio::sync::oneshot;
use tollgate_api::names::annotation::UNINSTALLING;
use tollgate_api::rbac;
use tollgate_core::price::calculators::Calculators;
use tollgate_kube::access::check_access;
use tollgate_kube::installer::Installer;
use tollgate_kube::process::{Tasks, bind, patiently, stop_signal};
use tollgate_kube::{Cluster, health};

/// How long a clean stop may take in all.
const STOP_WITHIN: Duration = Duration::from_secs(8);

/// Runs until SIGTERM or SIGINT, or until Tollgate is uninstalled. With an `installer` the replica stands alone, and
/// needs no operator.
pub async fn run(mut options: Options, installer: Option<Box<dyn Installer>>) -> Result<()> {
    let mut signal = std::pin::pin!(stop_signal()?);
    let installer = installer.map(|installer| &*Box::leak(installer));
    let rules = rbac::controller().and(installer.map(Installer::rights).unwrap_or_default());
    let cluster = Cluster::connect(&options.access).await?;
    let webhook_listener = bind(&mut options.listen, "--listen").await?;
    let health_listener = bind(&mut options.http_listen, "--http-listen").await?;
    let options = lasting(options);
    let (mut tasks, health) = (Tasks::default(), Arc::new(OnceLock::new()));
    tasks.spawn("health endpoints", health::serve(health.clone(), health_listener));
    let site = tokio::select! {
        site = patiently(|| check_access(&cluster, &options.namespace, &rules)) => lasting(site?),
        () = &mut signal => return Ok(()),
    };

    let Parts {
        watches,
        feeds,
        following,
        renewal,
        sidecars,
        webhooks,
        candidacy,
        peer,
        courier,
        alarms,
        metering,
        probes,
        settings,
        stop,
    } = assemble(options, site, installer);
    health.get_or_init(|| probes);
    tokio::select! {
        started = patiently(|| renewal.bootstrap()) => started?,
        () = &mut signal => return Ok(()),
    }
    let Options { listen, http_listen, .. } = options;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), user = site.user, %listen, %http_listen, "started");

    tasks.spawn("certificates", renewal.keep());
    tasks.spawn("sidecars", sidecars.run(options.sidecar_dir.as_deref()));
    tasks.spawn("further kinds", following.run());
    tasks.spawn("meter", metering.sample());
    tasks.spawn("alarms", alarms.keep());
    tasks.spawn("calls to the leader", courier.run());
    tasks.spawn("standby", peer.stand_by(|| sidecars.health().1 == Calculators::Ready));
    // The webhooks outlast the handover, so that requests under way get their second answer.
    let (handed_over, after_handover) = oneshot::channel();
    tasks.spawn("webhooks", webhooks.serve(webhook_listener, after_handover));
    tasks.spawn("election", async move {
        candidacy.run().await;
        if handed_over.send(()).is_ok() {
            std::future::pending().await
        }
    });
    let mut watching = std::pin::pin!(watches.run(&site.cluster, |row| feeds.of(row)));

    tokio::select! {
        death = tasks.first_death() => return Err(death),
        death = &mut watching => return Err(death),
        () = &mut signal => {}
        () = settings.uninstalling() => {
            tracing::warn!("the AAQ has the annotation {UNINSTALLING}; finish with `tollgate uninstall`, or remove it");
        }
    }
    tracing::info!("stopping");
    stop.request();
    // The watches go on meanwhile. The next task to end is the webhook server, once it has drained.
    tokio::time::timeout(STOP_WITHIN + options.drain, tasks.first_death())
        .await
        .map(drop)
        .context("could not stop cleanly in time")
}
