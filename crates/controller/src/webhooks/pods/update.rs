//! The webhooks for a pod's updates: they protect the gate and the marks, and find room for what grows.

use super::{PodWebhooks, read_pod, refuse_omission};
use crate::webhooks::review::{Allowed, Denied, Reply, Request};
use crate::webhooks::room::Applicant;
use tollgate_api::format::ticket::Detail;
use tollgate_api::view::pod::PodView;
use tollgate_core::admission::request::{Call, Object};
use tollgate_core::object::pod::Pod;
use tollgate_core::policy::edits;

/// An update that its author is allowed to make.
struct Change {
    before: PodView,
    after: PodView,
    old: Pod,
    new: Pod,
}

impl PodWebhooks {
    pub async fn announce(&self, request: &Request<'_>) -> Reply {
        self.find_room(request, self.permitted(request)?, Call::Announce).await.map(|_| Allowed::default())
    }

    pub async fn guard(&self, request: &Request<'_>) -> Reply {
        let change = self.permitted(request)?;
        let deadlines = [&change.before, &change.after].map(|pod| pod.spec.active_deadline_seconds);
        if request.sub_resource == "resize" || deadlines[0] != deadlines[1] {
            let omission = edits::new_omission(&change.old, &change.new, self.engine.lock().view().limits);
            if let Some(omission) = omission {
                return Err(refuse_omission(request, &change.after, &omission));
            }
            if self.find_room(request, change, Call::Update).await? {
                self.counters.admission("passed");
            }
        }
        Ok(Allowed::default())
    }

    fn permitted(&self, request: &Request<'_>) -> Result<Change, Denied> {
        let (before, mut after) = (read_pod(request.old_object(), request)?, read_pod(request.object(), request)?);
        after.assume_feasible();
        let keys = self.credentials.keys();
        let (old, new) = (before.facts(&keys), after.facts(&keys));
        let role = before.claimed_role().or_else(|| after.claimed_role());
        let editor = request.editor(role.is_some_and(|role| self.is_trusted_for(request, &role)));
        edits::check_pod(&old, &new, &before.changes_to(&after, &request.sub_resource), editor)?;
        Ok(Change { before, after, old, new })
    }

    /// Says whether the pod needed any.
    async fn find_room(&self, request: &Request<'_>, change: Change, call: Call) -> Result<bool, Denied> {
        let Change { before, old, mut new, .. } = change;
        let recalculated =
            request.sub_resource == "resize" && self.engine.lock().view().wants_calculations(&request.namespace);
        if !edits::needs_room(&old, &new, recalculated) {
            return Ok(false);
        }
        // The write lands only on the version that it was made from.
        new.id = old.id.clone();
        self.sidecars.calculate(&mut new, &before.metadata, request.object(), call).await;
        let applicant = Applicant { request, meta: &before.metadata, detail: Detail::Update(&old.id) };
        applicant.require(self.peer, call, Object::Pod(new)).await.map(|()| true)
    }
}
