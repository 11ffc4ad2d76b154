//! The webhooks for an update that gives a VMI more CPU or memory.

use super::room::Applicant;
use crate::credentials::Credentials;
use crate::peer::Peer;
use crate::webhooks::review::{Allowed, Denied, Reply, Request};
use tollgate_api::format::ticket::Detail;
use tollgate_api::names::annotation;
use tollgate_api::view::decode;
use tollgate_api::view::kubevirt::VmiView;
use tollgate_api::view::meta::Meta;
use tollgate_core::Usage;
use tollgate_core::admission::request::{Call, Object, RetryCause};
use tollgate_core::object::vm::Growth;

pub struct VmiWebhooks {
    pub peer: &'static Peer,
    pub credentials: &'static Credentials,
}

impl VmiWebhooks {
    /// The new metadata and the growth, if the guest grows.
    fn read(&self, request: &Request<'_>) -> Result<Option<(Meta, Growth)>, Denied> {
        let keys = self.credentials.keys();
        let facts = |json| decode::<VmiView>(json).and_then(|view| Ok((view.facts(&keys)?, view.metadata)));
        // A VMI that could not be read has no price to raise, and this update may be what mends it.
        let Ok((old, before)) = facts(request.old_object()) else { return Ok(None) };
        let (vmi, meta) = facts(request.object())?;
        let grows = vmi.has_grown(&old);
        // The write lands only on the version that it was made from.
        Ok(grows.then(|| (meta, Growth { id: before.id(), vmi })))
    }

    async fn find_room(&self, request: &Request<'_>, meta: &Meta, growth: Growth, call: Call) -> Result<(), Denied> {
        let id = growth.id.clone();
        Applicant { request, meta, detail: Detail::Update(&id) }
            .require(self.peer, call, Object::Vmi(Box::new(growth)))
            .await
    }

    /// The mark is stored only if `guard` finds room too. It tells every replica that the growth is paid for.
    pub async fn announce(&self, request: &Request<'_>) -> Reply {
        let mut allowed = Allowed::default();
        let Some((mut meta, growth)) = self.read(request)? else { return Ok(allowed) };
        let size = growth.vmi.wanted(&Usage::default());
        let mark = self.credentials.keys().seal_grown(size, growth.id.uid);
        allowed.annotate(&mut meta, annotation::GROWN, Some(&mark));
        allowed.annotate(&mut meta, annotation::DEFERRED_GROWTH, None);
        self.find_room(request, &meta, growth, Call::Announce).await.map(|()| allowed)
    }

    pub async fn guard(&self, request: &Request<'_>) -> Reply {
        let Some((meta, growth)) = self.read(request)? else { return Ok(Allowed::default()) };
        if growth.vmi.accepted != Some(growth.vmi.wanted(&Usage::default())) {
            return Err(Denied::Retry(RetryCause::NoTicket));
        }
        self.find_room(request, &meta, growth, Call::Update).await.map(|()| Allowed::default())
    }
}
