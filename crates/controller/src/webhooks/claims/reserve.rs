//! The webhooks that find room for a claim. It cannot wait, so it is reserved or refused at once.

use super::read_claim;
use super::render::RenderWebhook;
use crate::credentials::Credentials;
use crate::engine::SharedEngine;
use crate::peer::Peer;
use crate::policy::Policy;
use crate::settings::LiveSettings;
use crate::webhooks::review::{Allowed, Denied, Operation, Reply, Request};
use crate::webhooks::room::Applicant;
use tollgate_api::format::ticket::Detail;
use tollgate_api::names::{FINALIZER, annotation};
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::meta::Meta;
use tollgate_core::admission::request::{Call, Object};
use tollgate_core::object::claim::{Claim, Serves};
use tollgate_core::policy::edits::check_claim;
use tollgate_core::volumes::protection::FinalizerStep;
use tollgate_kube::clock;
use tollgate_kube::watches::Watches;

pub struct ClaimWebhooks {
    pub engine: &'static SharedEngine,
    pub watches: &'static Watches,
    pub peer: &'static Peer,
    pub policy: &'static Policy,
    pub settings: &'static LiveSettings,
    pub credentials: &'static Credentials,
    pub render: &'static RenderWebhook,
}

impl ClaimWebhooks {
    fn is_trusted_for(&self, request: &Request<'_>, serves: &Serves) -> bool {
        let config = self.settings.config();
        request.is_from(if matches!(serves, Serves::State(_)) { &config.trusted_kubevirt } else { &config.trusted_cdi })
    }

    /// Where the ledger does not limit claims, none needs the leader.
    async fn find_room(&self, request: &Request<'_>, meta: &Meta, claim: Claim, call: Call) -> Result<(), Denied> {
        if !self.policy.counting(|counting| counting.ledger_decides(&meta.namespace)) && self.watches.are_current() {
            return Ok(());
        }
        // A ticket that a reinvocation leaves over is then good for nothing but the same claim.
        let (version, price) = (claim.id.version, claim.price());
        Applicant { request, meta, detail: Detail::Claim(version, &price) }
            .require(self.peer, call, Object::Claim(Box::new(claim)))
            .await
    }

    async fn update(&self, request: &Request<'_>, call: Call) -> Reply {
        let (before, after) = (read_claim(request.old_object(), request)?, read_claim(request.object(), request)?);
        let keys = self.credentials.keys();
        let (old, mut new) = (before.facts(&keys), after.facts(&keys));
        let proof = |claim: &ClaimView| claim.metadata.annotations.get(annotation::PROOF).cloned();
        let trusted = old.helper.as_ref().is_some_and(|helper| self.is_trusted_for(request, &helper.serves));
        check_claim(&old, &new, proof(&before) != proof(&after), request.editor(trusted))?;
        if new.scopes != old.scopes || !new.price().within(&old.price()) {
            // The write lands only on the version that it was made from.
            new.id = old.id;
            self.find_room(request, &before.metadata, new, call).await?;
        }
        Ok(Allowed::default())
    }

    pub async fn announce(&self, request: &Request<'_>) -> Reply {
        if request.operation == Operation::Update {
            return self.update(request, Call::Announce).await;
        }
        let (mut claim, mut allowed) = (read_claim(request.object(), request)?, Allowed::default());
        claim.clear_as_on_create(jiff::Timestamp::now());
        let keys = self.credentials.keys();
        let proof = claim.claimed_role().filter(|serves| self.is_trusted_for(request, serves)).map(|serves| {
            allowed.ensure_name(&mut claim.metadata);
            claim.prove(&serves, &keys, clock::now().wall)
        });
        allowed.annotate(&mut claim.metadata, annotation::PROOF, proof.as_deref());

        let facts = claim.facts(&keys);
        // It cannot be added once the claim is being deleted.
        if self.engine.lock().view().claims().finalizer_step(&facts) == Some(FinalizerStep::Add) {
            let finalizers = claim.metadata.finalizers.iter().map(|finalizer| finalizer.as_str());
            allowed.add("/metadata/finalizers", finalizers.chain([FINALIZER]).collect::<Vec<_>>());
        }
        self.find_room(request, &claim.metadata, facts, Call::Announce).await.map(|()| allowed)
    }

    pub async fn reserve(&self, request: &Request<'_>) -> Reply {
        if request.operation == Operation::Update {
            return self.update(request, Call::Update).await;
        }
        let claim = read_claim(request.object(), request)?;
        self.render.check_passed(request, &claim)?;
        let call = Call::Create { can_wait: false, generated_name: !claim.metadata.generate_name.is_empty() };
        self.find_room(request, &claim.metadata, claim.facts(&self.credentials.keys()), call)
            .await
            .map(|()| Allowed::default())
    }
}
