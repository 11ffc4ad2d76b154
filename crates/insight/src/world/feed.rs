//! Hands each kind of object to the engine, through the decoders that the controller reads it with.

use super::{ObjectKind, Reference, World};
use std::sync::Arc;
use tollgate_api::kind::Kind;
use tollgate_api::kinds;
use tollgate_api::kinds::decoder::{Decoded, Reading};
use tollgate_api::kinds::row::Views;
use tollgate_api::kinds::update::Update;
use tollgate_api::names::TEMPLATE_HASH_LABEL;
use tollgate_api::view::decode;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_core::error::FieldError;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::quota::QuotaKind;

fn owner(meta: &Meta) -> Option<Reference> {
    let owner = meta.owner_references.iter().min_by_key(|owner| owner.controller != Some(true))?;
    if owner.kind == "ReplicaSet" {
        let name = owner.name.strip_suffix(meta.label(TEMPLATE_HASH_LABEL)?)?.strip_suffix('-')?;
        return Some(Reference::new(ObjectKind::Deployment, &meta.namespace, name));
    }
    let kind = ObjectKind::ALL.into_iter().find(|kind| meta.owner(kind.api().group, kind.api().kind) == Some(owner))?;
    Some(Reference::new(kind, &meta.namespace, &owner.name))
}

impl World {
    /// Takes an object as a cluster has stored it, so a pod without our gate counts as running. A kind that no view
    /// reads is ignored.
    ///
    /// An error names the field that cannot be read. The engine then has what the leader would have:
    /// a malformed pod or VMI is still counted, and earlier settings stay.
    pub fn apply(&mut self, kind: Kind, json: &str) -> Result<ObjectRef, FieldError> {
        let Some(row) = kinds::row(kind).filter(|row| row.views != Views::None) else {
            return Ok(decode::<Head>(json)?.metadata.id());
        };
        let reading = Reading { proofs: &self.proofs, own_namespace: &self.own_namespace };
        let Decoded { meta, updates, malformed } =
            self.readers.entry(kind).or_insert_with(|| row.reader()).apply(json, reading)?;
        if let Some(kind) = ObjectKind::of(kind).filter(|kind| *kind <= ObjectKind::DataVolume) {
            self.objects.insert(Reference::of(kind, &meta.id()), meta.uid);
            if meta.owner_references.is_empty() {
                self.owned.remove(&meta.uid)
            } else {
                matches!(kind, ObjectKind::Vm | ObjectKind::Vmi) && self.owned.insert(meta.uid)
            };
            match owner(&meta) {
                Some(owner) => self.owners.insert(meta.uid, owner),
                None => self.owners.remove(&meta.uid),
            };
        }
        updates.into_iter().try_for_each(|update| self.update(update))?;
        malformed.map_or_else(|| Ok(meta.id()), Err)
    }

    pub fn remove(&mut self, kind: Kind, id: &ObjectRef) {
        if let Some(reference) = ObjectKind::of(kind).map(|kind| Reference::of(kind, id))
            && self.uid(&reference) == Some(id.uid)
        {
            self.objects.remove(&reference);
        }
        self.owners.remove(&id.uid);
        self.owned.remove(&id.uid);
        let reading = Reading { proofs: &self.proofs, own_namespace: &self.own_namespace };
        let updates = self.readers.get_mut(&kind).map(|reader| reader.remove(id, reading));
        // What is wrong with an `AAQ` that now takes over was reported when that was applied.
        updates.into_iter().flatten().for_each(|update| drop(self.update(update)));
    }

    fn update(&mut self, update: Update) -> Result<(), FieldError> {
        match update {
            Update::Engine(event) => self.engine.apply(event),
            Update::Aaq(None) => self.installation = None,
            Update::Aaq(Some(aaq)) => {
                let installation = aaq.spec?.annotated(&aaq.meta);
                self.engine.apply(installation.engine.clone());
                self.installation = Some(installation);
            }
            Update::Config(config) => self.config = *config,
            Update::Quota(stored) => {
                // A cluster quota in a world of one namespace is entered with what the others use.
                if self.part.is_none() || stored.key().kind != QuotaKind::Cluster {
                    self.engine.apply(stored.change());
                }
                self.published.set_quota(Arc::unwrap_or_clone(stored));
            }
            Update::QuotaDeleted(key, uid) => {
                self.published.remove_quota(&key, uid);
                self.engine.apply(LimitsChange::QuotaDeleted(key, uid));
            }
            Update::Copy(copy) if self.part.is_some() => self.published.set_copy(*copy),
            Update::CopyDeleted(id) => self.published.remove_copy(&id),
            Update::Notice(event) => self.published.set_event(*event),
            Update::NoticeDeleted(id) => self.published.remove_event(&id),
            Update::Renewed(at) => self.published.renewed = at,
            // Only the controller acts on these.
            Update::Copy(_)
            | Update::Grant(_)
            | Update::GrantDeleted(_)
            | Update::UnreadableVolumes(..)
            | Update::KubeVirtUsers(_)
            | Update::CdiUsers(_)
            | Update::Webhooks(..)
            | Update::Definition(_)
            | Update::ViewerRole
            | Update::ClusterTls(_)
            | Update::Credentials => {}
        }
        Ok(())
    }
}
