//! The names that a quota can limit.

use crate::{Amount, Name};
use serde::{Deserialize, Serialize};
use smol_str::format_smolstr;
use std::fmt;

const CLASS_INFIX: &str = ".storageclass.storage.k8s.io/";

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

    /// No quota's resource. In a reservation it says that something may arrive free of charge.
    pub const WAIVER: Self = Self::fixed("tollgate.dev/waiver");

    const fn fixed(name: &'static str) -> Self {
        Self(Name::new_static(name))
    }

    /// The resource that a key of `hard` limits.
    pub fn named(name: &str) -> Self {
        match name {
            "cpu" | "memory" | "ephemeral-storage" | "cpu/vmi" | "memory/vmi" | "instances/vmi" => Self::requests(name),
            "count/persistentvolumeclaims" => Self::CLAIMS,
            _ if name.starts_with("hugepages-") => Self::requests(name),
            _ => Self(name.into()),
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
            _ => (name.starts_with("hugepages-") || is_extended(name)).then(|| Self::requests(name)),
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
        } else if self.0.contains(".deviceclass.resource.k8s.io/") {
            Meter::Object
        } else if *self == Self::PODS || self.0.starts_with("requests.") || self.is_limit() {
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

    /// Hugepages and extended resources, which a VM pays for on top of its guest size.
    pub fn is_device(&self) -> bool {
        self.is_hugepages() || (!self.is_vm() && self.0.strip_prefix("requests.").is_some_and(is_extended))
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
