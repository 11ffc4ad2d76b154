//! Requests to look at the installation again.

use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::Notify;

#[derive(Default)]
pub struct Checks {
    pub(super) webhooks: Notify,
    pub(super) definitions: AtomicBool,
    pub(super) credentials: Notify,
    pub(crate) following: Notify,
    /// Wakes all who wait for a kind to be served.
    pub(crate) redefined: Notify,
}

impl Checks {
    /// Has the leader look at the `AAQ` and the webhook configurations.
    pub fn webhooks(&self) {
        self.webhooks.notify_one();
    }

    /// Has the leader look at the CRDs and the viewers' role as well.
    pub fn definitions(&self) {
        self.definitions.store(true, Ordering::Relaxed);
        self.webhooks();
    }

    /// Has this replica look at which kinds its quotas need watched.
    pub fn following(&self) {
        self.following.notify_one();
    }

    /// Has this replica read its keys and certificates again.
    pub fn credentials(&self) {
        self.credentials.notify_one();
    }
}
