//! The webhooks that find room for a claim. It cannot wait, so it is reserved or refused at once.

use super::create::{ticket, verdict};
use super::marks::ensure_name;
use super::update::is_garbage_collector;
use crate::http::review::{Allowed, Denied, Operation, Reply, Request};
use crate::leader::peer::decide;
use crate::state::State;
use tollgate_api::format::ticket::Detail;
use tollgate_api::names::{FINALIZER, annotation};
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::decode;
use tollgate_api::view::meta::Meta;
use tollgate_core::claim::{Claim, Serves};
use tollgate_core::engine::{self, Call, Care, Object};

pub fn read_claim(json: &str, request: &Request<'_>) -> Result<ClaimView, Denied> {
    let mut claim: ClaimView = decode(json).map_err(Denied::Invalid)?;
    claim.metadata.namespace = request.namespace.clone();
    Ok(claim)
}

fn is_trusted_for(state: &State, request: &Request<'_>, serves: &Serves) -> bool {
    let config = state.config.read();
    request.is_from(if matches!(serves, Serves::State(_)) { &config.trusted_kubevirt } else { &config.trusted_cdi })
}

/// Where the ledger does not limit claims, none needs the leader.
async fn find_room(state: &State, request: &Request<'_>, meta: &Meta, claim: Claim, call: Call) -> Result<(), Denied> {
    if !super::handover::ledger_decides(state, &meta.namespace) && state.watches.are_current() {
        return Ok(());
    }
    // A ticket that a reinvocation leaves over is then good for nothing but the same claim.
    let ticket = ticket(request, meta, Detail::Claim(claim.id.version, &claim.price()));
    let answer = decide(
        state,
        engine::Request { ticket, call, dry_run: request.dry_run, object: Object::Claim(Box::new(claim)) },
    )
    .await;
    verdict(request, &meta.name, answer)
}

async fn update(state: &State, request: &Request<'_>, call: Call) -> Reply {
    let (before, after) = (read_claim(request.old_object(), request)?, read_claim(request.object(), request)?);
    let keys = state.trust.keys();
    let (old, mut new) = (before.facts(&keys), after.facts(&keys));
    let proof = |claim: &ClaimView| claim.metadata.annotations.get(annotation::PROOF).cloned();
    let loses_discount = old.helper.as_ref().is_some_and(|helper| helper.proven)
        && (old.helper != new.helper || old.controller != new.controller);
    let trusted = old.helper.as_ref().is_some_and(|helper| is_trusted_for(state, request, &helper.serves));
    if !trusted && (proof(&before) != proof(&after) || (loses_discount && !is_garbage_collector(request))) {
        let why = "this claim's price rests on its proof, owner and labels, which only the controller that made it may change";
        return Err(Denied::Forbidden(why.into()));
    }
    if new.traits != old.traits || !new.price().within(&old.price()) {
        // The write lands only on the version that it was made from.
        new.id = old.id;
        find_room(state, request, &before.metadata, new, call).await?;
    }
    Ok(Allowed::default())
}

pub async fn announce(state: &State, request: &Request<'_>) -> Reply {
    if request.operation == Operation::Update {
        return update(state, request, Call::Announce).await;
    }
    let (mut claim, mut allowed) = (read_claim(request.object(), request)?, Allowed::default());
    claim.clear_as_on_create(jiff::Timestamp::now());
    let keys = state.trust.keys();
    let proof = claim.guise().filter(|serves| is_trusted_for(state, request, serves)).map(|serves| {
        ensure_name(&mut claim.metadata, &mut allowed);
        claim.prove(&serves, &keys, state.now().wall)
    });
    allowed.annotate(&mut claim.metadata, annotation::PROOF, proof.as_deref());

    let facts = claim.facts(&keys);
    // It cannot be added once the claim is being deleted.
    if state.core().engine.care_for(&facts) == Some(Care::Protect) {
        let finalizers = claim.metadata.finalizers.iter().map(|finalizer| finalizer.as_str());
        allowed.add("/metadata/finalizers", finalizers.chain([FINALIZER]).collect::<Vec<_>>());
    }
    find_room(state, request, &claim.metadata, facts, Call::Announce).await.map(|()| allowed)
}

pub async fn reserve(state: &State, request: &Request<'_>) -> Reply {
    if request.operation == Operation::Update {
        return update(state, request, Call::Update).await;
    }
    let claim = read_claim(request.object(), request)?;
    crate::claims::render::check_passed(state, request, &claim)?;
    let call = Call::Create { can_wait: false, generated_name: !claim.metadata.generate_name.is_empty() };
    find_room(state, request, &claim.metadata, claim.facts(&state.trust.keys()), call)
        .await
        .map(|()| Allowed::default())
}
