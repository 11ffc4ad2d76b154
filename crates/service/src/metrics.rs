//! What `/metrics` shows. Label values come from fixed sets, or are names of quotas and their resources.

use crate::state::State;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use std::sync::atomic::AtomicU64;
use std::time::Duration;
use tollgate_core::{Amount, Resource};

type Label = [(&'static str, &'static str); 1];
type Gauges = Family<Vec<(&'static str, String)>, Gauge<f64, AtomicU64>>;

pub struct Metrics {
    admissions: Family<Label, Counter>,
    retries: Family<Label, Counter>,
    lifts: Family<Label, Counter>,
    renderings: Family<Label, Counter>,
    refused_deletes: Counter,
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

    pub fn webhook(&self, webhook: &'static str, took: Duration) {
        self.webhooks.get_or_create(&[("webhook", webhook)]).observe(took.as_secs_f64());
    }
}

pub fn render(state: &State) -> String {
    let Metrics { admissions, retries, lifts, renderings, refused_deletes, webhooks } = &state.metrics;
    let mut registry = Registry::default();
    registry.register("tollgate_admissions", "Webhook decisions by outcome", admissions.clone());
    registry.register("tollgate_retries", "Requests told to try again, by cause", retries.clone());
    registry.register("tollgate_lifts", "Attempts to lift a gate, by outcome", lifts.clone());
    registry.register("tollgate_webhook_duration_seconds", "Time taken to answer a webhook call", webhooks.clone());
    registry.register("tollgate_renderings", "Labelled claims seen, by outcome", renderings.clone());
    registry.register(
        "tollgate_refused_deletes",
        "Deletes refused because the claim was in use",
        refused_deletes.clone(),
    );
    let (leads, waiting) = {
        let engine = &state.core().engine;
        (engine.is_leading(), engine.queue_length())
    };
    registry.register(
        "tollgate_leader",
        "1 if this replica leads and has caught up",
        ConstGauge::new(i64::from(leads)),
    );
    registry.register("tollgate_queue_length", "Pods in line for room", ConstGauge::new(waiting as i64));
    if leads {
        register_quotas(state, &mut registry);
        register_postponed(state, &mut registry);
    }
    let mut text = String::new();
    let _ = encode(&mut text, &registry);
    text
}

fn register_postponed(state: &State, registry: &mut Registry) {
    let engine = &state.core().engine;
    let postponed = engine.disks().terminating().filter(|claim| claim.protected).filter_map(|claim| claim.deleting);
    let ages: Vec<Duration> = postponed.map(|since| engine.now().wall.since(since)).collect();
    let oldest = ages.iter().max().map_or(0.0, Duration::as_secs_f64);
    registry.register(
        "tollgate_postponed_claims",
        "Deleted claims that our finalizer keeps",
        ConstGauge::new(ages.len() as i64),
    );
    registry.register(
        "tollgate_oldest_postponed_claim_seconds",
        "How long the oldest has waited",
        ConstGauge::new(oldest),
    );
}

/// AAQ's two metrics. Only the leader has them, so that a sum over replicas counts each quota once.
fn register_quotas(state: &State, registry: &mut Registry) {
    let (amounts, created) = (Gauges::default(), Gauges::default());
    for stored in state.quotas.store.lock().quotas.values().filter(|stored| stored.view.quota.key.namespace.is_some()) {
        let meta = &stored.view.meta;
        let quota = [("resourcequota", meta.name.to_string()), ("namespace", meta.namespace.to_string())];
        created.get_or_create(&quota.to_vec()).set((meta.created().0 / 1000) as f64);
        for (kind, list) in [("hard", &stored.status.total.hard), ("used", &stored.status.total.used)] {
            for limit in &stored.view.quota.limits {
                let amount =
                    list.as_ref().and_then(|list| list.get(limit.name.as_str())?.text().parse::<Amount>().ok());
                let Some(amount) = amount else { continue };
                let more = [
                    ("resource", limit.name.to_string()),
                    ("type", kind.into()),
                    ("unit", unit(&limit.resource).into()),
                ];
                amounts.get_or_create(&quota.iter().cloned().chain(more).collect()).set(amount.nanos() as f64 / 1e9);
            }
        }
    }
    registry.register("kube_application_aware_resourcequota", "A quota's limits and usage", amounts);
    registry.register(
        "kube_application_aware_resourcequota_creation_timestamp_seconds",
        "When a quota was created",
        created,
    );
}

fn unit(resource: &Resource) -> &'static str {
    if resource.is_bytes() {
        "bytes"
    } else if [Resource::CPU, Resource::CPU_LIMIT, Resource::VM_CPU].contains(resource) {
        "core"
    } else {
        "count"
    }
}
