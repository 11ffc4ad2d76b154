//! PersistentVolumeClaims, and the templates of ephemeral ones. A field that is added here must also be added to
//! [`crate::protobuf`].

use super::meta::Meta;
use super::modes::{access_mode, volume_mode};
use super::{Numbers, Requirements, nullable};
use crate::names::{FINALIZER, annotation, cdi, kubevirt};
use crate::proof::{Keyring, Signed};
use serde::Deserialize;
use serde_json::{Value, json};
use tollgate_core::object::claim::{Claim, Controller, Helper, Key, Phase, Serves};
use tollgate_core::object::pod::Standing;
use tollgate_core::object::scopes::Scopes;
use tollgate_core::object::storage::Draft;
use tollgate_core::volumes::storage::render::Rendered;
use tollgate_core::{Amount, Name, Time, Uid, Usage};

/// It still overrides `spec.storageClassName`.
pub const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClaimView {
    pub metadata: Meta,
    pub spec: Spec,
    status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(deserialize_with = "nullable")]
    pub access_modes: Vec<Name>,
    pub volume_mode: Option<Name>,
    pub storage_class_name: Option<Name>,
    pub resources: Requirements,
    pub volume_name: Name,
    data_source: Option<Source>,
    data_source_ref: Option<Source>,
    volume_attributes_class_name: Option<Name>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Source {
    api_group: Option<Name>,
    pub kind: Name,
    pub name: Name,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: Name,
    capacity: Numbers,
    allocated_resources: Numbers,
    current_volume_attributes_class_name: Option<Name>,
    modify_volume_status: Modification,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Modification {
    target_volume_attributes_class_name: Option<Name>,
}

fn storage(numbers: &Numbers) -> Option<Amount> {
    numbers.get("storage").map(|number| number.0)
}

/// Reads `namespace/name`.
pub(super) fn key(text: &str) -> Option<Key> {
    text.split_once('/').map(|(namespace, name)| (namespace.into(), name.into()))
}

impl ClaimView {
    /// Drops what the API server will drop before it stores a new claim.
    pub fn clear_as_on_create(&mut self, now: jiff::Timestamp) {
        self.status = Status::default();
        self.metadata.clear_as_on_create(now);
    }

    pub fn class(&self) -> Option<Name> {
        self.metadata.annotations.get(CLASS_ANNOTATION).or(self.spec.storage_class_name.as_ref()).cloned()
    }

    pub fn capacity(&self) -> Option<Amount> {
        storage(&self.status.capacity)
    }

    fn source(&self, group: &str, kind: &str) -> Option<&Source> {
        let mut sources = self.spec.data_source_ref.iter().chain(&self.spec.data_source);
        sources.find(|source| source.kind == kind && source.api_group.as_deref().unwrap_or_default() == group)
    }

    /// The name of the VolumeCloneSource that it is populated from.
    pub fn clone_source(&self) -> Option<&Name> {
        self.source(cdi::GROUP, "VolumeCloneSource").map(|source| &source.name).filter(|name| !name.is_empty())
    }

    pub fn wants_rendering(&self) -> bool {
        cdi::RENDER_LABELS.iter().any(|label| self.metadata.label(label) == Some("true"))
    }

    pub fn draft(&self) -> Draft {
        Draft {
            class: self.class(),
            access: self.spec.access_modes.iter().filter_map(|mode| access_mode(mode)).collect(),
            volume: self.spec.volume_mode.as_deref().map_or(Some(Default::default()), volume_mode),
            request: storage(&self.spec.resources.requests),
            archive: self.metadata.annotation(cdi::CONTENT_TYPE) == Some("archive"),
            copied: self.clone_source().is_some() || self.source("snapshot.storage.k8s.io", "VolumeSnapshot").is_some(),
        }
    }

    /// What rendering adds to its spec, by JSON pointer.
    pub fn changes(&self, rendered: &Rendered) -> Vec<(&'static str, Value)> {
        let (draft, mut changes) = (self.draft(), Vec::new());
        if rendered.class != draft.class {
            changes.push(("/spec/storageClassName", json!(rendered.class)));
        }
        if rendered.access != draft.access {
            changes.push(("/spec/accessModes", json!(rendered.access)));
        }
        if rendered.volume != draft.volume || draft.volume.is_none() {
            changes.push(("/spec/volumeMode", json!(rendered.volume.unwrap_or_default())));
        }
        changes.extend(rendered.size.map(|size| match self.spec.resources.requests.is_empty() {
            true => ("/spec/resources/requests", json!({"storage": size.to_string()})),
            false => ("/spec/resources/requests/storage", size.to_string().into()),
        }));
        changes
    }

    pub fn scopes(&self) -> Scopes {
        let status = &self.status;
        let named = |class: &Option<Name>| class.clone().filter(|name| !name.is_empty());
        let class = named(&self.spec.volume_attributes_class_name);
        let others = [
            &status.current_volume_attributes_class_name,
            &status.modify_volume_status.target_volume_attributes_class_name,
        ];
        let other_classes =
            others.into_iter().filter_map(named).filter(|other| Some(other) != class.as_ref()).collect();
        Scopes { claim: true, class, other_classes, ..Scopes::default() }
    }

    fn controller(&self) -> Option<Controller> {
        let owner = self.metadata.owner_references.iter().find(|owner| owner.controller == Some(true))?;
        match (owner.api_version.as_str(), owner.kind.as_str()) {
            ("v1", "Pod") => Some(Controller::Pod(owner.uid)),
            (version, "VirtualMachine") if version.starts_with("kubevirt.io/") => Some(Controller::Vm(owner.uid)),
            ("v1", "PersistentVolumeClaim") => Some(Controller::Claim(owner.uid)),
            (version, "DataVolume") if version.starts_with(cdi::GROUP) => {
                Some(Controller::DataVolume(owner.name.clone(), owner.uid))
            }
            _ => None,
        }
    }

    /// What its name, label and owner say that it serves. Anyone can write those.
    pub fn claimed_role(&self) -> Option<Serves> {
        let meta = &self.metadata;
        // CDI makes a DataVolume's claim under whatever name and labels the tenant chose.
        if meta.owner(cdi::GROUP, "DataVolume").is_some_and(|owner| owner.name == meta.name) {
            return None;
        }
        let after = |prefix| meta.name.strip_prefix(prefix).and_then(Uid::parse_strictly);
        let state = || {
            let generated =
                meta.generate_name.strip_prefix("persistent-state-for-").and_then(|rest| rest.strip_suffix('-'));
            meta.label(kubevirt::STATE_LABEL).or(generated).map(|vm| Serves::State(vm.into()))
        };
        let scratch =
            || meta.owner("", "Pod").filter(|_| meta.name.ends_with("-scratch")).map(|pod| Serves::Scratch(pod.uid));
        (after("prime-").map(Serves::Prime))
            .or_else(|| after("tmp-pvc-").map(Serves::Tmp))
            .or_else(|| after("tmp-source-pvc-").map(Serves::TmpSource))
            .or_else(|| {
                meta.name
                    .strip_suffix("-host-assisted-source-pvc")
                    .and_then(Uid::parse_strictly)
                    .map(Serves::SnapshotSource)
            })
            .or_else(scratch)
            .or_else(state)
    }

    fn with_subject<T>(&self, serves: &Serves, with: impl FnOnce(&Signed<'_>) -> T) -> T {
        // For the others the name says all.
        let (role, served) = match serves {
            Serves::Scratch(pod) => ("scratch", pod.to_string()),
            Serves::State(vm) => ("state", vm.to_string()),
            _ => ("helper", String::new()),
        };
        with(&Signed {
            fields: vec![&self.metadata.namespace, &self.metadata.name, role, &served],
            size: &Usage::default(),
        })
    }

    /// The proof for a claim that a trusted identity is creating. The claim must have its name.
    pub fn prove(&self, serves: &Serves, keys: &Keyring, now: Time) -> String {
        self.with_subject(serves, |signed| keys.prove(signed, now))
    }

    fn helper(&self, keys: &Keyring) -> Option<Helper> {
        let (meta, serves) = (&self.metadata, self.claimed_role()?);
        let proof = meta.annotation(annotation::PROOF);
        // Any pod's ephemeral volume named `scratch` looks the same.
        if matches!(serves, Serves::Scratch(_)) && proof.is_none() && meta.label("app") != Some(cdi::APP) {
            return None;
        }
        let check = |proof| self.with_subject(&serves, |signed| keys.check(proof, signed, meta.created()));
        Some(Helper { proven: proof.is_some_and(|proof| check(proof) == Standing::Proven), serves })
    }

    pub fn facts(&self, keys: &Keyring) -> Claim {
        let meta = &self.metadata;
        let phase = match self.status.phase.as_str() {
            "Bound" => Phase::Bound,
            "Lost" => Phase::Lost,
            _ => Phase::Pending,
        };
        let csi_source =
            self.source("", "PersistentVolumeClaim").map(|source| (meta.namespace.clone(), source.name.clone()));
        Claim {
            id: meta.id(),
            created: meta.created(),
            scopes: self.scopes(),
            class: self.class(),
            size: storage(&self.spec.resources.requests)
                .max(storage(&self.status.allocated_resources))
                .unwrap_or_default(),
            capacity: self.capacity().unwrap_or_default(),
            phase,
            volume: Some(self.spec.volume_name.clone()).filter(|name| !name.is_empty()),
            controller: self.controller(),
            helper: self.helper(keys),
            filled: meta.annotation(cdi::POD_PHASE) == Some("Succeeded")
                || meta.annotation(cdi::CLONE_DONE) == Some("true")
                || (csi_source.is_some() && phase != Phase::Pending),
            clone_of: meta.annotation(cdi::CLONE_REQUEST).and_then(key).or(csi_source),
            source_namespace: meta.annotations.get(cdi::SOURCE_NAMESPACE).cloned(),
            made_for: meta.label(kubevirt::CREATED_BY_LABEL).map(Uid::parse),
            state_for: meta.labels.get(kubevirt::STATE_LABEL).cloned(),
            deleting: meta.deletion_timestamp.map(|at| Time(at.as_millisecond())),
            protected: meta.finalizers.iter().any(|finalizer| finalizer == FINALIZER),
            dismissed: meta
                .annotation(annotation::DISMISSED)
                .and_then(|at| at.parse().ok())
                .map(|at: jiff::Timestamp| Time(at.as_millisecond())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_data_volumes_own_claim_is_no_helper_whatever_its_name() {
        let name = format!("tmp-pvc-{}", Uid::from_bits(7));
        let claimed_role = |owner: &str| {
            let owner = json!({"apiVersion": "cdi.kubevirt.io/v1beta1", "kind": "DataVolume", "name": owner});
            let claim = json!({"metadata": {"name": name, "ownerReferences": [owner]}});
            serde_json::from_value::<ClaimView>(claim).unwrap().claimed_role()
        };
        assert_eq!(claimed_role("disk"), Some(Serves::Tmp(Uid::from_bits(7))));
        assert_eq!(claimed_role(&name), None);
    }
}
