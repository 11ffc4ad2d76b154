//! What `/metrics` shows. Label values come from fixed sets, or are names of quotas and their resources.

mod quotas;
mod replica;

use crate::state::State;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

type Label = [(&'static str, &'static str); 1];
type Labels = Vec<(&'static str, String)>;

/// Gauges that are read afresh for each scrape.
struct Gauges(Family<Labels, Gauge<f64, AtomicU64>>);

impl Gauges {
    fn new(registry: &mut Registry, name: &str, help: &str) -> Self {
        let family = Family::default();
        registry.register(name, help, family.clone());
        Self(family)
    }

    fn set(&self, labels: &[(&'static str, &str)], value: f64) {
        self.0.get_or_create(&labels.iter().map(|(name, text)| (*name, (*text).into())).collect()).set(value);
    }
}

pub struct Metrics {
    admissions: Family<Label, Counter>,
    retries: Family<Label, Counter>,
    lifts: Family<Label, Counter>,
    renderings: Family<Label, Counter>,
    refused_deletes: Counter,
    waits: Histogram,
    webhooks: Family<Label, Histogram, fn() -> Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            admissions: Family::default(),
            retries: Family::default(),
            lifts: Family::default(),
            renderings: Family::default(),
            refused_deletes: Counter::default(),
            waits: Histogram::new([0.01, 0.05, 0.25, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0]),
            webhooks: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_125, 2.0, 16))),
        }
    }
}

impl Metrics {
    pub fn admission(&self, outcome: &'static str) {
        self.admissions.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn retry(&self, cause: &'static str) {
        self.admission("retry");
        self.retries.get_or_create(&[("cause", cause)]).inc();
    }

    pub fn lift(&self, outcome: &'static str) {
        self.lifts.get_or_create(&[("outcome", outcome)]).inc();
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

pub fn render(state: &State) -> String {
    let Metrics { admissions, retries, lifts, renderings, refused_deletes, waits, webhooks } = &state.metrics;
    let mut registry = Registry::default();
    registry.register("tollgate_admissions", "Webhook decisions by outcome", admissions.clone());
    registry.register("tollgate_retries", "Requests told to try again, by cause", retries.clone());
    registry.register("tollgate_lifts", "Attempts to lift a gate, by outcome", lifts.clone());
    registry.register("tollgate_wait_seconds", "How long released pods had been at the gate", waits.clone());
    registry.register("tollgate_webhook_duration_seconds", "Time taken to answer a webhook call", webhooks.clone());
    registry.register("tollgate_renderings", "Labelled claims seen, by outcome", renderings.clone());
    registry.register("tollgate_refused_deletes", "Deletes refused for a claim in use", refused_deletes.clone());
    let leads = state.core().engine.is_leading();
    replica::register(state, leads, &mut registry);
    if leads {
        quotas::register(state, &mut registry);
    }
    let mut text = String::new();
    let _ = encode(&mut text, &registry);
    text
}
