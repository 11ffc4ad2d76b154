//! The kinds that are watched only while some quota needs them, and how much of each has been seen.

use super::Limits;
use super::quota::{Quota, QuotaKind};
use crate::object::device::DeviceClass;
use crate::{Name, Resource, Usage};
use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Followed {
    DeviceClasses,
    DeviceClaims,
    DeviceTemplates,
    /// Written `PLURAL` or `PLURAL.GROUP`.
    Counted(Name),
}

/// The worst comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sight {
    /// The watch has shown all that there was when it began, or when this replica began to lead.
    Current,
    Pending,
    Unserved,
    /// It is served, but is in no namespace or cannot be watched.
    Uncountable,
    /// Tollgate lacks the right to read it.
    Forbidden,
}

impl Followed {
    pub const DEVICES: [Self; 3] = [Self::DeviceClasses, Self::DeviceClaims, Self::DeviceTemplates];

    /// The kind whose objects are charged this resource, unless they are pods or volume claims.
    pub fn for_resource(resource: &Resource) -> Option<Self> {
        let counted = || resource.counted_kind().map(|kind| Self::Counted(kind.into()));
        resource.is_of_device_class().then_some(Self::DeviceClaims).or_else(counted)
    }

    pub fn counted(plural: &str, group: &str) -> Self {
        Self::Counted(if group.is_empty() { plural.into() } else { smol_str::format_smolstr!("{plural}.{group}") })
    }

    /// Its plural and its group.
    pub fn resource(&self) -> (&str, &str) {
        const GROUP: &str = "resource.k8s.io";
        match self {
            Self::DeviceClasses => ("deviceclasses", GROUP),
            Self::DeviceClaims => ("resourceclaims", GROUP),
            Self::DeviceTemplates => ("resourceclaimtemplates", GROUP),
            Self::Counted(kind) => kind.split_once('.').unwrap_or((kind, "")),
        }
    }
}

impl fmt::Display for Followed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (plural, group) = self.resource();
        write!(f, "{plural}{}{group}", if group.is_empty() { "" } else { "." })
    }
}

/// The extended resource names of device classes.
#[derive(Clone, Debug, Default)]
pub struct DeviceNames(BTreeMap<Resource, DeviceClass>);

impl DeviceNames {
    /// Says whether that is a change.
    pub(super) fn set(&mut self, name: &Name, class: Option<DeviceClass>) -> bool {
        let before = self.0.remove(&Resource::devices(name));
        self.0.extend(class.clone().map(|class| (Resource::devices(name), class)));
        before != class
    }

    /// Of several classes with one extended name, the scheduler takes the newest.
    fn class_of(&self, extended: &Resource) -> Option<&Resource> {
        let classes = self.0.iter().filter(|(_, class)| class.extended == *extended);
        classes.min_by_key(|(_, class)| std::cmp::Reverse(class.created)).map(|(own, _)| own)
    }

    pub fn is_device(&self, resource: &Resource) -> bool {
        resource.is_of_device_class() || self.class_of(resource).is_some()
    }

    /// A price with each of its devices under its other name too.
    pub fn under_each(&self, usage: &Usage) -> Usage {
        if self.0.is_empty() {
            return usage.clone();
        }
        let other = |resource| self.0.get(resource).map(|class| &class.extended).or_else(|| self.class_of(resource));
        usage.plus(&usage.iter().filter_map(|(resource, amount)| Some((other(resource)?.clone(), amount))).collect())
    }
}

impl Quota {
    pub(super) fn may_follow(&self) -> bool {
        let counts = self.key.kind != QuotaKind::Namespace;
        let mut resources = self.limits.iter().map(|limit| &limit.resource);
        resources.any(|it| it.is_of_device_class() || it.is_extended() || (counts && it.counted_kind().is_some()))
    }
}

impl Limits {
    pub fn device_names(&self) -> &DeviceNames {
        &self.device_names
    }

    pub fn sight(&self, kind: &Followed) -> Sight {
        self.told_sight(kind).unwrap_or(Sight::Pending)
    }

    /// `None` for a kind that is not being followed.
    pub fn told_sight(&self, kind: &Followed) -> Option<Sight> {
        self.sights.get(kind).copied()
    }

    /// Whether ResourceClaims are being watched at all.
    pub fn prices_devices(&self) -> bool {
        self.sights.get(&Followed::DeviceClaims).is_some_and(|sight| *sight <= Sight::Pending)
    }

    /// The worst of the three kinds.
    pub fn sight_of_devices(&self) -> Sight {
        Followed::DEVICES.iter().map(|kind| self.sight(kind)).max().unwrap_or(Sight::Pending)
    }

    /// The same for a namespace in which an enforced quota limits devices, or may yet turn out to.
    pub fn sight_of_devices_in(&self, namespace: &str) -> Option<Sight> {
        let enforced = self.quotas_over(namespace).filter(|quota| !quota.audit);
        let mut resources = enforced.flat_map(|quota| &quota.limits).map(|limit| &limit.resource);
        if resources.clone().any(|resource| self.device_names.is_device(resource)) {
            return Some(self.sight_of_devices());
        }
        let is_unknown = self.sight(&Followed::DeviceClasses) == Sight::Pending;
        (is_unknown && resources.any(Resource::is_extended)).then_some(Sight::Pending)
    }
}
