//! The webhooks for an update that gives a VMI more CPU or memory.

use super::create::{ticket, verdict};
use crate::http::review::{Allowed, Denied, Reply, Request};
use crate::leader::peer::decide;
use crate::state::State;
use tollgate_api::format::ticket::Detail;
use tollgate_api::names::annotation;
use tollgate_api::view::decode;
use tollgate_api::view::kubevirt::VmiView;
use tollgate_api::view::meta::Meta;
use tollgate_core::Usage;
use tollgate_core::engine::{self, Call, Growth, Object, RetryCause};

/// The new metadata and the growth, if the guest grows.
fn read(state: &State, request: &Request<'_>) -> Result<Option<(Meta, Growth)>, Denied> {
    let keys = state.trust.keys();
    let read = |json| decode::<VmiView>(json).and_then(|view| Ok((view.facts(&keys)?, view.metadata)));
    // A VMI that could not be read has no price to raise, and this update may be what mends it.
    let Ok((old, before)) = read(request.old_object()) else { return Ok(None) };
    let (vmi, meta) = read(request.object()).map_err(Denied::Invalid)?;
    let grows = vmi.has_grown(&old);
    // The write lands only on the version that it was made from.
    Ok(grows.then(|| (meta, Growth { id: before.id(), vmi })))
}

async fn find_room(
    state: &State,
    request: &Request<'_>,
    meta: &Meta,
    growth: Growth,
    call: Call,
) -> Result<(), Denied> {
    let ticket = ticket(request, meta, Detail::Update(&growth.id));
    let object = Object::Vmi(Box::new(growth));
    verdict(
        request,
        &meta.name,
        decide(state, engine::Request { ticket, call, dry_run: request.dry_run, object }).await,
    )
}

/// The mark is stored only if `guard` finds room too. It tells every replica that the growth is paid for.
pub async fn announce(state: &State, request: &Request<'_>) -> Reply {
    let mut allowed = Allowed::default();
    let Some((mut meta, growth)) = read(state, request)? else { return Ok(allowed) };
    let size = growth.vmi.wanted(&Usage::default());
    let mark = state.trust.keys().seal_grown(size, growth.id.uid);
    allowed.annotate(&mut meta, annotation::GROWN, Some(&mark));
    allowed.annotate(&mut meta, annotation::DEFERRED_GROWTH, None);
    find_room(state, request, &meta, growth, Call::Announce).await.map(|()| allowed)
}

pub async fn guard(state: &State, request: &Request<'_>) -> Reply {
    let Some((meta, growth)) = read(state, request)? else { return Ok(Allowed::default()) };
    if growth.vmi.accepted != Some(growth.vmi.wanted(&Usage::default())) {
        return Err(Denied::Retry(RetryCause::NoTicket));
    }
    find_room(state, request, &meta, growth, Call::Update).await.map(|()| Allowed::default())
}
