//! `tollgate operator`: keeps the installation as the `AAQ` describes it.
//!
//! Watches (`signals`) only say that something has changed. Each `pass` then reads the cluster afresh, compares it
//! with what is wanted (`deployment`, `supports`), and reports (`status`). One operator works at a time.

mod aaq;
mod deployment;
mod options;
mod pass;
mod probe;
mod removal;
mod rollout;
mod settings;
mod signals;
mod status;
mod supports;

pub use options::{Options, Origin};

use crate::hyperconverged;
use crate::manifests::operator_rules;
use anyhow::Result;
use pass::Operator;
use signals::Signals;
use std::sync::Arc;
use std::sync::OnceLock;
use std::time::Duration;
use tollgate_api::names::OPERATOR_LEASE;
use tollgate_core::election::timing::Timing;
use tollgate_kube::access::check_access;
use tollgate_kube::backoff::Backoff;
use tollgate_kube::election::Contender;
use tollgate_kube::health::Health;
use tollgate_kube::process::{Tasks, bind, patiently, stop_signal};
use tollgate_kube::{Cluster, health};

/// Changes that come together share a pass, and a fight with another controller cannot spin.
const BETWEEN_PASSES: Duration = Duration::from_millis(100);

/// An operator that waits for the Lease is ready too, or a rollout would wait for it for ever.
struct Started;

impl Health for Started {}

/// Runs until SIGTERM or SIGINT.
pub async fn run(mut options: Options) -> Result<()> {
    let mut stop = std::pin::pin!(stop_signal()?);
    let cluster = Cluster::connect(&options.access).await?;
    let (mut tasks, started) = (Tasks::default(), Arc::new(OnceLock::new()));
    let health = bind(&mut options.http_listen, "--http-listen").await?;
    tasks.spawn("health endpoints", health::serve(started.clone(), health));
    let rules = operator_rules(options.origin == Origin::HyperConverged);
    let site = tokio::select! {
        site = patiently(|| check_access(&cluster, &options.namespace, &rules)) => site?,
        () = &mut stop => return Ok(()),
    };
    started.get_or_init(|| Started);
    tracing::info!(version = options.version, user = site.user, image = options.image, "started");

    let signals = Signals::watch(&cluster, &options, &mut tasks);
    let mut operator = Operator::new(&site, &options, &signals);
    let mut contender = Contender::new(&site, OPERATOR_LEASE, Timing::default());
    let terms = async {
        loop {
            contender.win().await;
            tokio::select! {
                () = contender.hold() => {}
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
    contender.resign().await;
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
        tokio::select! {
            _ = tokio::time::timeout(next, signals.changed()) => {}
            () = operator.until_probe_fails() => {}
        }
        tokio::time::sleep(BETWEEN_PASSES).await;
    }
}
