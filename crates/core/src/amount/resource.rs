//! The names that a quota can limit.

use crate::{Amount, Name};
use serde::{Deserialize, Serialize};
use smol_str::format_smolstr;
use std::fmt;

const CLASS_INFIX: &str = ".storageclass.storage.k8s.io/";
const DEVICES_SUFFIX: &str = ".deviceclass.resource.k8s.io/devices";
/// Before the name of a device class, it makes the extended resource that every class has.
const DEVICES_PREFIX: &str = "deviceclass.resource.kubernetes.io/";
/// The kinds that native quota counts under their bare plurals too.
const SHORT_COUNTS: [&str; 5] = ["configmaps", "replicationcontrollers", "resourcequotas", "secrets", "services"];

/// A quota resource under one spelling: `cpu` and `requests.cpu` are the same `Resource`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Resource(Name);

/// What sort of object is charged a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meter {
    Pod,
    Claim,
    /// Object counts, and whatever else native quota may know.
    Object,
}

impl Resource {
    pub const PODS: Self = Self::fixed("pods");
    /// Every pod object, those that wait or have finished too.
    pub const POD_COUNT: Self = Self::fixed("count/pods");
    pub const CPU: Self = Self::fixed("requests.cpu");
    pub const MEMORY: Self = Self::fixed("requests.memory");
    pub const EPHEMERAL: Self = Self::fixed("requests.ephemeral-storage");
    pub const CPU_LIMIT: Self = Self::fixed("limits.cpu");
    pub const MEMORY_LIMIT: Self = Self::fixed("limits.memory");
    pub const EPHEMERAL_LIMIT: Self = Self::fixed("limits.ephemeral-storage");
    pub const VM_CPU: Self = Self::fixed("requests.cpu/vmi");
    pub const VM_MEMORY: Self = Self::fixed("requests.memory/vmi");
    pub const VM_INSTANCES: Self = Self::fixed("requests.instances/vmi");
    pub const CLAIMS: Self = Self::fixed("persistentvolumeclaims");
    pub const STORAGE: Self = Self::fixed("requests.storage");

    pub const LOAD_BALANCERS: Self = Self::fixed("services.loadbalancers");
    pub const NODE_PORTS: Self = Self::fixed("services.nodeports");

    /// No quota's resource. In a reservation it says that something may arrive free of charge.
    pub const WAIVER: Self = Self::fixed("tollgate.dev/waiver");

    /// No quota's resource either. In usage records it stands for the pods at the gate.
    pub const WAITING: Self = Self::fixed("pods.waiting");

    const fn fixed(name: &'static str) -> Self {
        Self(Name::new_static(name))
    }

    /// The resource that a key of `hard` limits.
    pub fn named(name: &str) -> Self {
        match name {
            "cpu" | "memory" | "ephemeral-storage" | "cpu/vmi" | "memory/vmi" | "instances/vmi" => Self::requests(name),
            "count/persistentvolumeclaims" => Self::CLAIMS,
            _ if name.starts_with("hugepages-") => Self::requests(name),
            _ => name.strip_prefix("requests.").and_then(Self::of_implicit_name).unwrap_or_else(|| Self(name.into())),
        }
    }

    /// The devices of one class, by dynamic resource allocation.
    pub fn devices(class: &str) -> Self {
        Self(format_smolstr!("{class}{DEVICES_SUFFIX}"))
    }

    fn of_implicit_name(name: &str) -> Option<Self> {
        name.strip_prefix(DEVICES_PREFIX).map(Self::devices)
    }

    /// What one object is charged, whose kind is written `PLURAL` or `PLURAL.GROUP`.
    pub fn counts(kind: &str) -> impl Iterator<Item = Self> + use<> {
        let short = SHORT_COUNTS.contains(&kind).then(|| Self(kind.into()));
        [Self::named(&format!("count/{kind}"))].into_iter().chain(short)
    }

    /// The kind whose objects this counts, unless those are pods or claims.
    pub fn counted_kind(&self) -> Option<&str> {
        match self.as_str() {
            "count/pods" => None,
            _ if [Self::LOAD_BALANCERS, Self::NODE_PORTS].contains(self) => Some("services"),
            short if SHORT_COUNTS.contains(&short) => Some(short),
            name => name.strip_prefix("count/"),
        }
    }

    fn requests(name: &str) -> Self {
        Self(format_smolstr!("requests.{name}"))
    }

    /// What a container's request for `name` is charged as, if anything.
    pub fn requested(name: &str) -> Option<Self> {
        match name {
            "cpu" => Some(Self::CPU),
            "memory" => Some(Self::MEMORY),
            "ephemeral-storage" => Some(Self::EPHEMERAL),
            _ if name.starts_with("hugepages-") || is_extended(name) => Some(Self::requests(name)),
            _ => Self::of_implicit_name(name),
        }
    }

    /// What a container's limit on `name` is charged as, if anything.
    pub fn limited(name: &str) -> Option<Self> {
        match name {
            "cpu" => Some(Self::CPU_LIMIT),
            "memory" => Some(Self::MEMORY_LIMIT),
            "ephemeral-storage" => Some(Self::EPHEMERAL_LIMIT),
            _ => None,
        }
    }

    /// This claim resource, for one storage class.
    pub fn of_class(&self, class: &str) -> Self {
        Self(format_smolstr!("{class}{CLASS_INFIX}{self}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn meter(&self) -> Meter {
        let of_class = self.0.split_once(CLASS_INFIX).map_or(self.as_str(), |(_, name)| name);
        if of_class == Self::CLAIMS.0 || of_class == Self::STORAGE.0 {
            Meter::Claim
        } else if *self == Self::PODS || self.0.starts_with("requests.") || self.is_limit() || self.is_of_device_class()
        {
            Meter::Pod
        } else {
            Meter::Object
        }
    }

    /// Whether evicting a pod gives it back. Storage and object counts are never lent.
    pub fn is_lendable(&self) -> bool {
        self.meter() == Meter::Pod
    }

    pub fn is_limit(&self) -> bool {
        self.0.starts_with("limits.")
    }

    /// One of the `/vmi` names.
    pub fn is_vm(&self) -> bool {
        [Self::VM_CPU, Self::VM_MEMORY, Self::VM_INSTANCES].contains(self)
    }

    /// CPU, memory, or the number of pods or VMs that run.
    pub fn is_compute(&self) -> bool {
        self.is_vm() || [Self::PODS, Self::CPU, Self::MEMORY, Self::CPU_LIMIT, Self::MEMORY_LIMIT].contains(self)
    }

    pub fn is_hugepages(&self) -> bool {
        self.0.starts_with("requests.hugepages-")
    }

    pub fn is_of_device_class(&self) -> bool {
        self.0.ends_with(DEVICES_SUFFIX)
    }

    /// Such as `requests.nvidia.com/gpu`. A device class may have it as another name.
    pub fn is_extended(&self) -> bool {
        self.0.strip_prefix("requests.").is_some_and(is_extended) && !self.is_vm()
    }

    /// Hugepages and devices, which a VM pays for on top of its guest size.
    pub fn is_device(&self) -> bool {
        self.is_hugepages() || self.is_extended() || self.is_of_device_class()
    }

    /// Every launcher has a few of these, and hardly a quota limits them.
    pub fn is_kubevirts_own(&self) -> bool {
        self.0.starts_with("requests.devices.kubevirt.io/")
    }

    pub fn is_bytes(&self) -> bool {
        self.is_hugepages() || ["memory", "memory/vmi", "storage"].iter().any(|end| self.0.ends_with(end))
    }

    /// An amount of this resource as people expect to read it.
    pub fn show(&self, amount: Amount) -> String {
        if self.is_bytes() { amount.as_bytes() } else { amount.to_string() }
    }
}

/// Whether Kubernetes takes `name` for an extended resource, such as `nvidia.com/gpu`.
pub fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/") && !name.starts_with("requests.")
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_has_its_meter() {
        for (meter, names) in [
            (Meter::Pod, &["pods", "cpu", "limits.memory", "cpu/vmi", "hugepages-2Mi", "requests.nvidia.com/gpu"][..]),
            (
                Meter::Claim,
                &["requests.storage", "count/persistentvolumeclaims", "a.storageclass.storage.k8s.io/requests.storage"],
            ),
            (Meter::Object, &["count/pods", "secrets", "services.nodeports", "cpu/vm", "nvidia.com/gpu"]),
        ] {
            for name in names {
                assert_eq!(Resource::named(name).meter(), meter, "{name}");
            }
        }
    }
}
