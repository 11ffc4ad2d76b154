//! The counts of what this replica has done. Label values come from fixed sets.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use std::time::Duration;

type Label = [(&'static str, &'static str); 1];
pub struct Counters {
    admissions: Family<Label, Counter>,
    retries: Family<Label, Counter>,
    ungatings: Family<Label, Counter>,
    evictions: Family<Label, Counter>,
    renderings: Family<Label, Counter>,
    refused_deletes: Counter,
    waits: Histogram,
    webhooks: Family<Label, Histogram, fn() -> Histogram>,
}

impl Default for Counters {
    fn default() -> Self {
        Self {
            admissions: Family::default(),
            retries: Family::default(),
            ungatings: Family::default(),
            evictions: Family::default(),
            renderings: Family::default(),
            refused_deletes: Counter::default(),
            waits: Histogram::new([0.01, 0.05, 0.25, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0]),
            webhooks: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_125, 2.0, 16))),
        }
    }
}

impl Counters {
    pub fn register(&self, registry: &mut Registry) {
        let Self { admissions, retries, ungatings, evictions, renderings, refused_deletes, waits, webhooks } = self;
        // A family with no member is not served, and a cluster may go long without a pod at the gate.
        drop(ungatings.get_or_create(&[("outcome", "lifted")]));
        registry.register("tollgate_admissions", "Webhook decisions by outcome", admissions.clone());
        registry.register("tollgate_retries", "Requests told to try again, by cause", retries.clone());
        registry.register("tollgate_lifts", "Attempts to remove a gate, by outcome", ungatings.clone());
        registry.register("tollgate_evictions", "Attempts to end a reclaimable pod, by outcome", evictions.clone());
        registry.register("tollgate_wait_seconds", "How long released pods had been at the gate", waits.clone());
        registry.register("tollgate_webhook_duration_seconds", "Time taken to answer a webhook call", webhooks.clone());
        registry.register("tollgate_renderings", "Labelled claims seen, by outcome", renderings.clone());
        registry.register("tollgate_refused_deletes", "Deletes refused for a claim in use", refused_deletes.clone());
    }

    pub fn admission(&self, outcome: &'static str) {
        self.admissions.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn retry(&self, cause: &'static str) {
        self.admission("retry");
        self.retries.get_or_create(&[("cause", cause)]).inc();
    }

    pub fn ungate(&self, outcome: &'static str) {
        self.ungatings.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn eviction(&self, outcome: &'static str) {
        self.evictions.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn rendering(&self, outcome: &'static str) {
        self.renderings.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn refused_delete(&self) {
        self.refused_deletes.inc();
    }

    pub fn wait(&self, waited: Duration) {
        self.waits.observe(waited.as_secs_f64());
    }

    pub fn webhook(&self, webhook: &'static str, took: Duration) {
        self.webhooks.get_or_create(&[("webhook", webhook)]).observe(took.as_secs_f64());
    }
}
