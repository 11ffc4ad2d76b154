//! The metadata that Tollgate reads.

use super::nullable;
use serde::Deserialize;
use tollgate_core::ids::ObjectRef;
use tollgate_core::selector::{Labels, Namespace};
use tollgate_core::{Name, Time, Uid, Version};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: Name,
    pub generate_name: Name,
    pub namespace: Name,
    pub uid: Uid,
    pub resource_version: Name,
    pub generation: i64,
    pub creation_timestamp: Option<jiff::Timestamp>,
    pub deletion_timestamp: Option<jiff::Timestamp>,
    pub deletion_grace_period_seconds: Option<i64>,
    #[serde(deserialize_with = "nullable")]
    pub labels: Labels,
    #[serde(deserialize_with = "nullable")]
    pub annotations: Labels,
    #[serde(deserialize_with = "nullable")]
    pub owner_references: Vec<Owner>,
    #[serde(deserialize_with = "nullable")]
    pub finalizers: Vec<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: Name,
    pub kind: Name,
    pub name: Name,
    pub uid: Uid,
    pub controller: Option<bool>,
}

/// Any object, of which only the metadata is read.
#[derive(Debug, Default, Deserialize)]
pub struct Head {
    #[serde(default)]
    pub metadata: Meta,
}

impl Meta {
    pub fn version(&self) -> Version {
        Version::parse(&self.resource_version)
    }

    pub fn id(&self) -> ObjectRef {
        ObjectRef { namespace: self.namespace.clone(), name: self.name.clone(), uid: self.uid, version: self.version() }
    }

    pub fn created(&self) -> Time {
        Time(self.creation_timestamp.map_or(0, jiff::Timestamp::as_millisecond))
    }

    /// Sets what the API server will set on a new object, whatever was sent.
    pub fn clear_as_on_create(&mut self, now: jiff::Timestamp) {
        (self.uid, self.creation_timestamp, self.deletion_timestamp) = (Uid::default(), Some(now), None);
    }

    /// What all tries of one create have in common.
    pub fn name_or_prefix(&self) -> &str {
        if self.generate_name.is_empty() { &self.name } else { &self.generate_name }
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(Name::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(Name::as_str)
    }

    /// The owner of this API group (empty for the core one) and kind, the controller if there are several.
    pub fn owner(&self, group: &str, kind: &str) -> Option<&Owner> {
        let group_of = |owner: &Owner| owner.api_version.rsplit_once('/').map_or("", |(group, _)| group) == group;
        let owners = self.owner_references.iter().filter(|owner| owner.kind == kind && group_of(owner));
        owners.min_by_key(|owner| owner.controller != Some(true))
    }

    /// Reads this as a namespace's metadata.
    pub fn into_namespace(mut self) -> Namespace {
        // Often larger than all the rest, and nothing to select by.
        self.annotations.remove(crate::names::LAST_APPLIED);
        let terminating = self.is_deleting();
        Namespace { name: self.name, uid: self.uid, labels: self.labels, annotations: self.annotations, terminating }
    }
}
