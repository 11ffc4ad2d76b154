//! Finds who holds the protected claims with no replica running, for `suspend` and `uninstall`.

use anyhow::{Context, Result};
use http::StatusCode;
use std::collections::BTreeSet;
use tollgate_api::kind::Kind;
use tollgate_api::proof::Keyring;
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_api::view::{cdi, decode, pod};
use tollgate_core::Name;
use tollgate_core::engine::Engine;
use tollgate_core::error::FieldError;
use tollgate_core::ids::ObjectRef;
use tollgate_core::volumes::holders::Holder;
use tollgate_core::volumes::index::VolumesChange;
use tollgate_kube::{ApiError, Cluster, Source, clock};

/// What [`protected_claims`] lists.
pub const KINDS: [Kind; 6] = [Kind::CLAIM, Kind::NAMESPACE, Kind::VM, Kind::VMI, Kind::DATA_VOLUME, Kind::POD];

/// A claim that has our finalizer.
#[derive(Clone, Debug)]
pub struct Protected {
    pub id: ObjectRef,
    pub deleted: bool,
    /// It has a holder that Kubernetes would not keep it for.
    pub is_held: bool,
}

/// An object that cannot be read fails the whole, since it may be a holder.
async fn read(
    cluster: &Cluster,
    source: Source,
    mut take: impl FnMut(Meta, &str) -> Result<(), FieldError>,
) -> Result<()> {
    let mut outcome = Ok(());
    let each = |json: &str| {
        let taken = decode::<Head>(json).and_then(|head| take(head.metadata, json));
        outcome = std::mem::replace(&mut outcome, Ok(())).and(taken);
    };
    let listed = cluster.for_each_of(&source, each).await;
    let listed = listed.or_else(|error: ApiError| if error.is(StatusCode::NOT_FOUND) { Ok(()) } else { Err(error) });
    listed.with_context(|| format!("cannot list {}", source.kind.plural))?;
    outcome.with_context(|| format!("cannot read one of the {}", source.kind.plural))
}

/// The claims are read first, so a holder that each had at its version is found.
pub async fn protected_claims(cluster: &Cluster) -> Result<Vec<Protected>> {
    let (mut engine, keys, mut protected) = (Engine::default(), Keyring::default(), Vec::new());
    engine.set_time(clock::now());
    read(cluster, Source::of(Kind::CLAIM), |_, json| {
        let claim = decode::<ClaimView>(json)?.facts(&keys);
        protected.extend(claim.protected.then(|| claim.clone()));
        engine.apply(claim);
        Ok(())
    })
    .await?;
    if protected.is_empty() {
        return Ok(Vec::new());
    }
    let namespaces = Source::of(Kind::NAMESPACE).metadata();
    read(cluster, namespaces, |meta, _| {
        engine.apply(meta.into_namespace());
        Ok(())
    })
    .await?;
    // A VM whose volumes cannot be read may name any claim of its namespace.
    let mut in_doubt = BTreeSet::new();
    for kind in [Kind::VM, Kind::VMI] {
        read(cluster, Source::of(kind), |meta, json| {
            match cdi::machine(&meta, json, kind == Kind::VMI) {
                Ok(machine) => engine.apply(VolumesChange::Machine(meta.uid, machine)),
                Err(_) => drop(in_doubt.insert(meta.namespace)),
            }
            Ok(())
        })
        .await?;
    }
    let data_volumes = Source::of(Kind::DATA_VOLUME);
    read(cluster, data_volumes, |meta, json| {
        engine.apply(VolumesChange::DataVolume(meta.uid, Some(cdi::data_volume(&meta, json))));
        Ok(())
    })
    .await?;
    let namespaces: BTreeSet<Name> = protected.iter().map(|claim| claim.id.namespace.clone()).collect();
    let unscheduled = Source::of(Kind::POD).matching("spec.nodeName=");
    read(cluster, unscheduled, |meta, json| {
        if namespaces.contains(&meta.namespace) {
            engine.apply(pod::read(json, &keys)?);
        }
        Ok(())
    })
    .await?;

    let judge = |claim: tollgate_core::object::claim::Claim| {
        let is_held = engine.view().claims().holders(&claim).iter().any(Holder::needs_finalizer)
            || in_doubt.contains(&claim.id.namespace);
        Protected { deleted: claim.deleting.is_some(), is_held: is_held && !claim.is_dismissed(), id: claim.id }
    };
    Ok(protected.into_iter().map(judge).collect())
}
