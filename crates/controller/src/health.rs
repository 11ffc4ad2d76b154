//! Whether this replica should get requests.

use crate::engine::SharedEngine;
use crate::metrics::Metrics;
use crate::peer::Peer;
use crate::settings::LiveSettings;
use crate::stop::Stop;
use crate::upkeep::repair::Repair;
use std::sync::atomic::{AtomicBool, Ordering};
use tollgate_kube::health::Audience;
use tollgate_kube::health::Health;
use tollgate_kube::watches::Watches;

pub struct Probes {
    pub engine: &'static SharedEngine,
    pub watches: &'static Watches,
    pub settings: &'static LiveSettings,
    pub peer: &'static Peer,
    pub repair: &'static Repair,
    pub stop: &'static Stop,
    pub metrics: &'static Metrics,
    /// It stays true, since a change that the leader is about to register is no reason to take a replica out of service.
    pub was_registered: AtomicBool,
}

impl Health for Probes {
    fn metrics(&self, audience: Audience) -> String {
        self.metrics.render(audience)
    }

    fn unready(&self) -> Option<&'static str> {
        let (holds_lease, has_seen_leader) = (self.engine.holds_lease(), self.peer.has_seen_leader());
        if self.stop.is_requested() {
            Some("stopping")
        } else if self.watches.unsynced().is_some() {
            Some("the watches have not synced")
        } else if self.settings.installation().is_none() {
            Some("there is no valid AAQ resource")
        } else if holds_lease && !has_seen_leader && !self.engine.lock().view().scheduler.is_open() {
            Some("taking over as leader")
        } else if self.was_registered.load(Ordering::Relaxed)
            || self.repair.is_registered(!holds_lease && has_seen_leader)
        {
            self.was_registered.store(true, Ordering::Relaxed);
            None
        } else {
            Some("the webhooks are not registered")
        }
    }
}
