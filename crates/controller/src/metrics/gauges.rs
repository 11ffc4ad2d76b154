//! Gauges that are read afresh for each scrape.

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use std::sync::atomic::AtomicU64;

type Labels = Vec<(&'static str, String)>;

pub struct Gauges(Family<Labels, Gauge<f64, AtomicU64>>);

impl Gauges {
    pub fn new(registry: &mut Registry, name: &str, help: &str) -> Self {
        let family = Family::default();
        registry.register(name, help, family.clone());
        Self(family)
    }

    pub fn set(&self, labels: &[(&'static str, &str)], value: f64) {
        self.0.get_or_create(&labels.iter().map(|(name, text)| (*name, (*text).into())).collect()).set(value);
    }
}
