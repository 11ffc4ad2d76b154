//! `tollgate operator`: keeps the installation as the `AAQ` describes it.
//!
//! Watches (`signals`) only say that something has changed. Each `pass` then reads the cluster afresh, compares it
//! with what is wanted (`deployment`, `supports`), and reports (`status`). One operator works at a time (`election`).

mod deployment;
mod election;
mod pass;
mod removal;
mod settings;
mod signals;
mod status;
mod supports;

use crate::hyperconverged;
use crate::manifests::operator_rules;
use anyhow::Result;
use election::Candidate;
use pass::Operator;
use signals::Signals;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tollgate_service::Access;
use tollgate_service::cluster::Cluster;
use tollgate_service::cluster::backoff::Backoff;
use tollgate_service::install::rbac::check_access;
use tollgate_service::process::{Health, Tasks, bind, patiently, serve_health, stop_signal};

/// Changes that come together share a pass, and a fight with another controller cannot spin.
const BETWEEN_PASSES: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub struct Options {
    pub access: Access,
    pub namespace: String,
    pub http_listen: SocketAddr,
    /// The controller's.
    pub image: String,
    pub version: String,
    /// For an `AAQ` that sets none.
    pub pull_policy: String,
    /// The controller writes debug logs.
    pub debug: bool,
    pub monitoring_namespace: Option<String>,
    pub origin: Origin,
}

/// Where the `AAQ` comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// An administrator or HCO creates it.
    Others,
    /// The operator creates a default one, once.
    Default,
    /// The operator derives it from the `HyperConverged` object.
    HyperConverged,
}

impl Options {
    fn monitoring_namespace(&self) -> &str {
        self.monitoring_namespace.as_ref().unwrap_or(&self.namespace)
    }
}

/// An operator that waits for the Lease is ready too, or a rollout would wait for it for ever.
#[derive(Default)]
struct Started(AtomicBool);

impl Health for Started {
    fn unready(&self) -> Option<&'static str> {
        (!self.0.load(Ordering::Relaxed)).then_some("checking its rights")
    }
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(mut options: Options) -> Result<()> {
    let mut stop = std::pin::pin!(stop_signal()?);
    let cluster = Cluster::connect(&options.access).await?;
    let (mut tasks, started) = (Tasks::default(), Arc::new(Started::default()));
    let health = bind(&mut options.http_listen, "--http-listen").await?;
    tasks.spawn("health endpoints", serve_health(started.clone(), health));
    let rules = operator_rules(options.origin == Origin::HyperConverged);
    let user = tokio::select! {
        user = patiently(|| check_access(&cluster, &options.namespace, &rules)) => user?,
        () = &mut stop => return Ok(()),
    };
    started.0.store(true, Ordering::Relaxed);
    tracing::info!(version = options.version, user, image = options.image, "started");

    let signals = Signals::watch(&cluster, &options, &mut tasks);
    let mut operator = Operator::new(&cluster, &options, &signals);
    let mut candidate = Candidate::new(&cluster, &options.namespace);
    let terms = async {
        loop {
            candidate.win().await;
            tokio::select! {
                () = candidate.hold() => {}
                () = keep(&mut operator, &signals) => {}
                () = hyperconverged::keep(&cluster, &options.namespace), if options.origin == Origin::HyperConverged => {}
            }
        }
    };
    tokio::select! {
        death = tasks.first_death() => return Err(death),
        () = terms => {}
        () = &mut stop => {}
    }
    tracing::info!("stopping");
    candidate.resign().await;
    Ok(())
}

async fn keep(operator: &mut Operator<'_>, signals: &Signals) {
    let mut backoff = Backoff::up_to(Duration::from_secs(10));
    loop {
        let next = match operator.pass().await {
            Ok(next) => {
                backoff.reset();
                next
            }
            Err(error) => {
                tracing::warn!(error = format!("{error:#}"), "cannot finish the installation; retrying");
                backoff.pause()
            }
        };
        let _ = tokio::time::timeout(next, signals.changed()).await;
        tokio::time::sleep(BETWEEN_PASSES).await;
    }
}
