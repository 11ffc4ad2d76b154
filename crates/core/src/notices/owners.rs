//! Tells a VM, a Deployment or another owner why its pods wait, once for all of them.

use crate::action::Notice;
use crate::object::pod::Pod;
use crate::reason::Reason;
use crate::view::View;
use crate::{Time, Uid};
use std::collections::HashMap;
use std::time::Duration;

/// The same is said again after this time, if another pod comes to wait for it.
const MEMORY: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Default)]
pub(super) struct OwnerNotices {
    told: HashMap<(Uid, String), Time>,
    next_purge: Time,
}

impl OwnerNotices {
    /// `detail` is what is said of the pod besides its reason.
    pub fn tell(&mut self, pod: &Pod, reason: &Reason, detail: &str, view: &View<'_>) -> Option<Notice> {
        let ((kind, object), now) = (view.workloads.owner_object(pod)?, view.now.steady);
        if self.next_purge <= now {
            self.next_purge = now + MEMORY;
            self.told.retain(|_, at| now.since(*at) < MEMORY);
        }
        // Any other reason may name what is one pod's own, such as its claim.
        let gist = format!("{} {}", reason.code(), reason.shortfall().map(|_| reason.gist()).unwrap_or_default());
        let key = (object.uid, format!("{gist} {}", detail.is_empty()));
        if self.told.get(&key).is_some_and(|at| now.since(*at) < MEMORY) {
            return None;
        }
        self.told.insert(key, now);
        let message = format!("pod {} waits: {reason}{detail}", pod.id.name);
        Some(Notice { gist, ..Notice::once(kind, object, reason.code(), message) })
    }
}
