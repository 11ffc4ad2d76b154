//! The health of this replica, and what it is holding.

use super::gauges::Gauges;
use crate::credentials::Credentials;
use crate::engine::SharedEngine;
use crate::settings::LiveSettings;
use crate::sidecars::Sidecars;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use std::collections::BTreeMap;
use std::time::Duration;
use tollgate_core::price::calculators::Calculators;
use tollgate_kube::watches::Watches;

fn count_and_longest(ages: impl Iterator<Item = Duration>) -> (f64, f64) {
    ages.fold((0.0, 0.0), |(count, longest), age| (count + 1.0, age.as_secs_f64().max(longest)))
}

pub struct ReplicaMetrics {
    pub engine: &'static SharedEngine,
    pub watches: &'static Watches,
    pub credentials: &'static Credentials,
    pub settings: &'static LiveSettings,
    pub sidecars: &'static Sidecars,
}

impl ReplicaMetrics {
    /// Whether this replica leads and has caught up.
    pub fn leads(&self) -> bool {
        let engine = self.engine.lock();
        engine.view().scheduler.is_leading(engine.view().now)
    }

    pub fn register(&self, leads: bool, registry: &mut Registry) {
        Gauges::new(registry, "tollgate_build_info", "Always 1").set(&[("version", env!("CARGO_PKG_VERSION"))], 1.0);

        let ages =
            Gauges::new(registry, "tollgate_watch_age_seconds", "Time since a watch last showed that it is current");
        for watch in self.watches.matching(|_| true) {
            if let Some(heard) = watch.progress().heard {
                ages.set(&[("resource", watch.source.kind.plural)], heard.elapsed().as_secs_f64());
            }
        }

        let expiries =
            Gauges::new(registry, "tollgate_certificate_expiry_timestamp_seconds", "When a certificate expires");
        let overdue =
            Gauges::new(registry, "tollgate_certificate_renewal_overdue", "1 if it should have been renewed by now");
        for term in self.credentials.terms(self.settings.lifetimes()) {
            let certificate = [("certificate", term.certificate)];
            expiries.set(&certificate, term.expires as f64);
            overdue.set(&certificate, f64::from(term.is_overdue));
        }

        let (answering, calculators) = self.sidecars.health();
        let engine = self.engine.lock();
        let view = engine.view();
        let mut gauge = |name, help, value: f64| registry.register(name, help, ConstGauge::new(value));
        gauge("tollgate_leader", "1 if this replica leads and has caught up", f64::from(leads));
        gauge("tollgate_queue_length", "Pods in line for room", view.queue_length() as f64);
        gauge("tollgate_calculators", "Sidecar calculators that answer", answering as f64);
        let missing = matches!(calculators, Calculators::Missing(_));
        gauge("tollgate_calculators_missing", "1 while pods wait for one that does not", f64::from(missing));
        if !leads {
            return;
        }
        let postponed = view.volumes.terminating().filter(|claim| claim.protected).filter_map(|claim| claim.deleting);
        let (postponed, longest) = count_and_longest(postponed.map(|since| view.now.wall.since(since)));
        gauge("tollgate_postponed_claims", "Deleted claims that our finalizer keeps", postponed);
        gauge("tollgate_oldest_postponed_claim_seconds", "How long the oldest of them has waited", longest);

        let mut waits: BTreeMap<&str, Vec<Duration>> = BTreeMap::new();
        for (reason, waited) in view.waits().filter_map(|(pod, waited)| Some((view.reason(pod)?, waited))) {
            waits.entry(reason.code()).or_default().push(waited);
        }
        let counts = Gauges::new(registry, "tollgate_waiting_pods", "Pods held at the gate, by reason");
        let oldest =
            Gauges::new(registry, "tollgate_oldest_waiting_pod_seconds", "How long the oldest of them has waited");
        for (reason, waits) in waits {
            let (count, longest) = count_and_longest(waits.into_iter());
            counts.set(&[("reason", reason)], count);
            oldest.set(&[("reason", reason)], longest);
        }
    }
}
