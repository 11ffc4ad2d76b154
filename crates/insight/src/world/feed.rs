//! Hands each kind of object to the engine, through the views that the service reads it with.

use super::published::StoredQuota;
use super::{ObjectKind, Reference, World};
use serde::Deserialize;
use std::collections::BTreeMap;
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::kubevirt::{KubeVirtView, MigrationView, VmiView};
use tollgate_api::view::meta::{Head, Meta};
use tollgate_api::view::pod::{self, Named, PodView};
use tollgate_api::view::settings::{Config, Installation};
use tollgate_api::view::{WithSpec, cdi, decode, storage};
use tollgate_core::ids::ObjectRef;
use tollgate_core::quota::QuotaKey;
use tollgate_core::{Name, Time, Uid};
use tollgate_service::cluster::Kind;

/// A Deployment names each of its ReplicaSets after itself and this label.
const TEMPLATE_HASH: &str = "pod-template-hash";

/// An object of a kind of which a cluster should have one: its age and name, and its JSON.
pub(super) type Candidate = ((Time, Name), String);

fn owner(meta: &Meta) -> Option<Reference> {
    let owner = meta.owner_references.iter().min_by_key(|owner| owner.controller != Some(true))?;
    if owner.kind == "ReplicaSet" {
        let name = owner.name.strip_suffix(meta.label(TEMPLATE_HASH)?)?.strip_suffix('-')?;
        return Some(Reference::new(ObjectKind::Deployment, &meta.namespace, name));
    }
    let kind = ObjectKind::ALL.into_iter().find(|kind| meta.owner(kind.api().group, kind.api().kind) == Some(owner))?;
    Some(Reference::new(kind, &meta.namespace, &owner.name))
}

fn calculators(json: &str) -> Vec<Name> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        configuration: Configuration,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Configuration {
        sidecar_evaluators: Vec<Named>,
    }
    let spec = decode::<WithSpec<Spec>>(json).map(|whole| whole.spec).unwrap_or_default();
    spec.configuration.sidecar_evaluators.into_iter().map(|container| container.name).collect()
}

/// A relist reports an object's namesake before it reports the old one gone.
fn remove_quota(quotas: &mut BTreeMap<QuotaKey, StoredQuota>, key: &QuotaKey, uid: Uid) -> bool {
    quotas.get(key).is_some_and(|stored| stored.view.meta.uid == uid) && quotas.remove(key).is_some()
}

impl World {
    /// The uid that an object gets if it has none, as one from a file does not. Use it in owner references.
    pub fn uid_for(kind: Kind, namespace: &str, name: &str) -> Uid {
        Uid::parse(&format!("{}/{namespace}/{name}", kind.plural))
    }

    /// Gives an object a uid if it lacks one, and files it under its name.
    fn enter(&mut self, kind: Kind, meta: &mut Meta) {
        if meta.uid == Uid::default() {
            meta.uid = Self::uid_for(kind, &meta.namespace, &meta.name);
        }
        if let Some(kind) = ObjectKind::of(kind).filter(|kind| *kind <= ObjectKind::DataVolume) {
            self.objects.insert(Reference::of(kind, &meta.id()), meta.uid);
            match owner(meta) {
                Some(owner) => self.owners.insert(meta.uid, owner),
                None => self.owners.remove(&meta.uid),
            };
        }
    }

    /// Takes an object as a cluster has stored it, so a pod without our gate counts as running.
    /// A kind that bears on nothing is ignored.
    ///
    /// An error names the field that cannot be read. The engine then has what the leader would have:
    /// a malformed pod or VMI is still counted, and earlier settings stay.
    pub fn apply(&mut self, kind: Kind, json: &str) -> Result<ObjectRef, String> {
        match kind {
            Kind::POD => return self.apply_pod(json),
            Kind::CLAIM => {
                let mut view: ClaimView = decode(json)?;
                self.enter(kind, &mut view.metadata);
                self.engine.apply_claim(self.proofs.claim(&mut view));
                return Ok(view.metadata.id());
            }
            Kind::QUOTA | Kind::CLUSTER_QUOTA | Kind::QUOTA_COPY | Kind::NATIVE_QUOTA | Kind::OPENSHIFT_QUOTA => {
                return self.apply_quota(kind, json);
            }
            _ => {}
        }
        let mut meta = decode::<Head>(json)?.metadata;
        self.enter(kind, &mut meta);
        let id = meta.id();
        match kind {
            Kind::NAMESPACE => self.engine.apply_namespace(meta.into_namespace()),
            Kind::VMI => {
                let vmi = decode::<VmiView>(json).and_then(|mut view| self.proofs.vmi(&mut view));
                self.engine.apply_vmi(meta.id(), vmi.clone());
                self.engine.set_machine(id.uid, cdi::machine(&meta, json, true)?);
                vmi?;
            }
            Kind::VM => self.engine.set_machine(id.uid, cdi::machine(&meta, json, false)?),
            Kind::MIGRATION => self.engine.apply_migration(id.uid, decode::<MigrationView>(json)?.facts()),
            Kind::DATA_VOLUME => self.engine.set_data_volume(id.uid, Some(cdi::data_volume(&meta, json))),
            Kind::EVENT => self.published.apply_event(&meta, json)?,
            Kind::LEASE => self.published.apply_lease(json)?,
            Kind::AAQ | Kind::CONFIG | Kind::KUBEVIRT | Kind::CDI_CONFIG => {
                self.singletons.entry(kind).or_default().insert(id.uid, ((meta.created(), meta.name), json.into()));
                self.set_singleton(kind)?;
            }
            Kind::CLASS | Kind::VOLUME | Kind::PROFILE | Kind::NODE | Kind::CSI_NODE => {
                self.named.insert((kind, id.name.clone()), id.uid);
                let set = self.set_named(kind, &id.name, Some((&meta, json)));
                set.or_else(|why| self.set_named(kind, &id.name, None).and(Err(why)))?;
            }
            _ => {}
        }
        Ok(id)
    }

    fn apply_pod(&mut self, json: &str) -> Result<ObjectRef, String> {
        match decode::<PodView>(json) {
            Ok(mut view) => {
                self.enter(Kind::POD, &mut view.metadata);
                self.engine.apply_pod(self.proofs.pod(&mut view));
                Ok(view.metadata.id())
            }
            Err(why) => {
                let (mut pod, mut meta) = (pod::read(json, self.proofs.keys())?, decode::<Head>(json)?.metadata);
                self.enter(Kind::POD, &mut meta);
                pod.id.uid = meta.uid;
                self.engine.apply_pod(pod);
                Err(why)
            }
        }
    }

    fn apply_quota(&mut self, kind: Kind, json: &str) -> Result<ObjectRef, String> {
        let mut stored = if kind == Kind::QUOTA_COPY { StoredQuota::read_copy(json) } else { StoredQuota::read(json) }?;
        self.enter(kind, &mut stored.view.meta);
        stored.view.quota.uid = stored.view.meta.uid;
        let (mut id, key) = (stored.view.meta.id(), stored.view.quota.key.clone());
        match (kind, &self.part, &key.namespace) {
            (Kind::QUOTA_COPY, None, _) => {}
            (Kind::QUOTA_COPY, Some(part), _) => {
                id.namespace = part.clone();
                self.published.copies.insert(key, stored);
            }
            (Kind::QUOTA | Kind::CLUSTER_QUOTA, part, namespace) => {
                // A cluster quota in a world of one namespace is entered with what the others use.
                if part.is_none() || namespace.is_some() {
                    self.engine.apply_quota(stored.view.quota.clone());
                }
                self.published.quotas.insert(key, stored);
            }
            (_, _, namespace) => {
                if let Some(namespace) = namespace {
                    self.engine.set_native_quota(&(namespace.clone(), key.name.clone()), stored.as_storage_quota());
                }
                self.published.natives.insert(key, stored);
            }
        }
        Ok(id)
    }

    pub fn remove(&mut self, kind: Kind, id: &ObjectRef) {
        let uid = id.uid;
        if let Some(reference) = ObjectKind::of(kind).map(|kind| Reference::of(kind, id))
            && self.uid(&reference) == Some(uid)
        {
            self.objects.remove(&reference);
        }
        self.owners.remove(&uid);
        let namespace = Some(id.namespace.clone()).filter(|name| !name.is_empty() && kind != Kind::QUOTA_COPY);
        let key = QuotaKey { namespace, name: id.name.clone() };
        match kind {
            Kind::POD => self.engine.remove_pod(uid),
            Kind::CLAIM => self.engine.remove_claim(uid),
            Kind::NAMESPACE => self.engine.remove_namespace(&id.name, uid),
            Kind::VMI => {
                self.engine.remove_vmi(&id.namespace, uid);
                self.engine.set_machine(uid, None);
            }
            Kind::VM => self.engine.set_machine(uid, None),
            Kind::MIGRATION => self.engine.remove_migration(uid),
            Kind::DATA_VOLUME => self.engine.set_data_volume(uid, None),
            Kind::EVENT => self.published.remove_event(id),
            Kind::LEASE => self.published.renewed = None,
            Kind::QUOTA | Kind::CLUSTER_QUOTA => {
                self.engine.remove_quota(&key, uid);
                remove_quota(&mut self.published.quotas, &key, uid);
            }
            Kind::QUOTA_COPY => drop(remove_quota(&mut self.published.copies, &key, uid)),
            Kind::NATIVE_QUOTA | Kind::OPENSHIFT_QUOTA => {
                let removed = remove_quota(&mut self.published.natives, &key, uid);
                if removed {
                    self.engine.set_native_quota(&(id.namespace.clone(), id.name.clone()), None);
                }
            }
            // Whatever is left was reported when it was applied.
            _ if self.singletons.get_mut(&kind).is_some_and(|all| all.remove(&uid).is_some()) => {
                drop(self.set_singleton(kind));
            }
            _ if self.named.get(&(kind, id.name.clone())) == Some(&uid) => {
                self.named.remove(&(kind, id.name.clone()));
                drop(self.set_named(kind, &id.name, None));
            }
            _ => {}
        }
    }

    /// Of several, the oldest counts.
    fn set_singleton(&mut self, kind: Kind) -> Result<(), String> {
        let all = self.singletons.get(&kind).into_iter().flat_map(BTreeMap::values);
        let json = all.min_by_key(|(age, _)| age).map(|(_, json)| json.as_str());
        match (kind, json) {
            (Kind::AAQ, None) => self.installation = None,
            (Kind::AAQ, Some(json)) => {
                let installation = Installation::of_object(json, &self.own_namespace)?;
                // No calculator can be asked from here, so none may hold a pod.
                let mut settings = self.engine.settings().clone();
                let wanted = installation.engine.clone();
                (settings.mode, settings.gating) = (wanted.mode, wanted.gating);
                (settings.exempt, settings.cluster_quotas) = (wanted.exempt, wanted.cluster_quotas);
                self.engine.configure(settings);
                (self.installation, self.calculators) = (Some(installation), calculators(json));
            }
            (Kind::CONFIG, _) => {
                let spec = json.map(decode::<WithSpec<_>>).transpose()?.map(|whole| whole.spec).unwrap_or_default();
                self.config = Config::read(&spec, &self.own_namespace).map_err(|error| error.to_string())?;
                self.engine.set_policy(self.config.policy.clone());
            }
            (Kind::KUBEVIRT, _) => {
                self.engine.set_kubevirt(json.map(decode::<KubeVirtView>).transpose()?.map(KubeVirtView::facts));
            }
            _ => self.engine.set_cdi_config(json.map(cdi::config).transpose()?),
        }
        Ok(())
    }

    fn set_named(&mut self, kind: Kind, name: &Name, object: Option<(&Meta, &str)>) -> Result<(), String> {
        fn read<T>(
            object: Option<(&Meta, &str)>,
            view: fn(&Meta, &str) -> Result<T, String>,
        ) -> Result<Option<T>, String> {
            object.map(|(meta, json)| view(meta, json)).transpose()
        }
        match kind {
            Kind::CLASS => self.engine.set_class(name, read(object, storage::class)?),
            Kind::VOLUME => self.engine.set_volume(name, read(object, storage::volume)?),
            Kind::PROFILE => self.engine.set_profile(name, read(object, storage::profile)?),
            Kind::CSI_NODE => self.engine.set_node_limits(name, read(object, storage::node_limits)?),
            _ => self.engine.set_node(name, object.map(|(meta, _)| meta.labels.clone())),
        }
        Ok(())
    }
}
