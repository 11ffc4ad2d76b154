//! What `/metrics` shows. Label values come from fixed sets, or are names of quotas and their resources.

mod gauges;
pub mod quotas;
pub mod replica;
pub mod scrapes;
mod sharing;

use crate::counters::Counters;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use quotas::QuotaMetrics;
use replica::ReplicaMetrics;
use tollgate_kube::health::Audience;

pub struct Metrics {
    pub counters: &'static Counters,
    pub replica: ReplicaMetrics,
    pub quotas: QuotaMetrics,
}

impl Metrics {
    pub fn render(&self, audience: Audience) -> String {
        let (mut registry, mut text, leads) = (Registry::default(), String::new(), self.replica.leads());
        self.counters.register(&mut registry);
        self.replica.register(leads, &mut registry);
        if leads && audience == Audience::Administrators {
            self.quotas.register(&mut registry);
        }
        let _ = encode(&mut text, &registry);
        text
    }
}
