//! How a claim was rendered, and who holds it.

use super::explained::Explained;
use crate::report::{Figure, ObjectKind};
use crate::world::World;
use serde::Serialize;
use tollgate_api::names::annotation;
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::decode;
use tollgate_core::object::claim::Claim;
use tollgate_core::volumes::protection::ways_out;
use tollgate_core::volumes::storage::catalog::Origin;
use tollgate_core::{Amount, Name, Resource};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimDetails {
    pub phase: String,
    pub storage_class: Option<Name>,
    pub access_modes: Vec<Name>,
    pub volume_mode: Option<Name>,
    pub size: Figure,
    /// `None` if Tollgate did not render it.
    pub rendering: Option<Rendering>,
    /// The VMs, pods and clones that use it.
    pub holders: Vec<String>,
    /// It has Tollgate's finalizer, so a delete waits for its holders.
    pub protected: bool,
    /// While its delete is postponed, how that ends and how to undo it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub way_back: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rendering {
    /// What its creator asked for. `None` if the size was left to its source or its class.
    pub asked: Option<Figure>,
    /// What happened to it, a sentence at a time.
    pub steps: Vec<String>,
}

fn storage(amount: Amount) -> Figure {
    Figure::of(&Resource::STORAGE, amount)
}

/// Only the size that was asked for is on record. The rest is told by the rules as they are now.
fn rendering(world: &World, claim: &Claim, view: &ClaimView) -> Option<Rendering> {
    let asked = view.metadata.annotation(annotation::RENDERED)?.parse::<Amount>().ok().filter(|asked| !asked.is_zero());
    let catalog = &world.engine().volumes.catalog;
    let (profile, origin) = claim.class.as_ref().and_then(|class| catalog.profile(class)).unzip();
    let from = match origin {
        Some(Origin::Cdi) => "CDI's StorageProfile for its class",
        Some(Origin::Override) => "the TollgateConfig's profile for its class",
        Some(Origin::Table(_)) => "the built-in profile of its class's provisioner",
        Some(Origin::Volumes) => "its class's PersistentVolumes",
        _ => "its class's profile",
    };
    let (now, minimum) = (storage(claim.size).text, profile.and_then(|profile| profile.minimum));
    let overhead = catalog.overhead(claim.class.as_ref());
    let size = match asked {
        None => format!("It asked for no size, and has {now}."),
        Some(asked) => {
            let why = match claim.size {
                size if size == asked => "nothing was added".into(),
                size if minimum.is_some_and(|minimum| minimum.amount == size) => "that is its class's minimum".into(),
                size if size > asked && size <= overhead.allowance(asked) => "the rest is filesystem overhead".into(),
                _ => String::from("it was rounded up to its class's or source's size, or resized since"),
            };
            format!("It asked for {} and has {now}: {why}.", storage(asked).text)
        }
    };
    Some(Rendering {
        asked: asked.map(storage),
        steps: vec![size, format!("Modes that it left open came from {from}.")],
    })
}

pub(super) fn details(world: &World, subject: &Explained<'_>) -> Option<ClaimDetails> {
    let json = match subject.object.kind {
        ObjectKind::Claim => subject.json,
        ObjectKind::DataVolume => &subject.fetched.related,
        _ => return None,
    };
    let view: ClaimView = decode(&json.to_string()).ok()?;
    let claim = subject.claims.iter().find(|bill| bill.claim.id.name == subject.object.name)?.claim;
    Some(ClaimDetails {
        phase: format!("{:?}", claim.phase),
        storage_class: claim.class.clone(),
        size: storage(claim.size),
        rendering: rendering(world, claim, &view),
        access_modes: view.spec.access_modes,
        volume_mode: view.spec.volume_mode,
        holders: world.engine().claims().holders(claim).iter().map(ToString::to_string).collect(),
        protected: claim.protected,
        way_back: (claim.protected && claim.deleting.is_some())
            .then(|| format!("its delete is postponed; {}", ways_out(&claim.id.namespace, &claim.id.name))),
    })
}
