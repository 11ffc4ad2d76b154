//! A namespace whose quota meters everything that a VM can cost.

use std::cell::Cell;
use std::ops::Deref;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;
use tollgate_testkit::{Amounts, Namespace, PodBuilder, Quota, Sandbox, UNIT, amounts, eventually, map};

const METERED: [&str; 9] = [
    "cpu/vmi",
    "memory/vmi",
    "instances/vmi",
    "cpu",
    "memory",
    "limits.cpu",
    "limits.memory",
    "requests.nvidia.com/gpu",
    "hugepages-2Mi",
];
const PLENTY: &str = "1P";
/// What marker pods ask for.
const MARKER: &str = "example.com/marker";

pub struct Metered {
    namespace: Namespace,
    pub quota: Quota,
    markers: Cell<i128>,
}

impl Deref for Metered {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}

impl Metered {
    pub async fn gated(sandbox: &Sandbox, prefix: &str) -> Result<Self> {
        Self::of(sandbox.gated_namespace(prefix).await?).await
    }

    pub async fn of(namespace: Namespace) -> Result<Self> {
        let hard: Vec<_> = METERED.iter().chain(&["pods"]).map(|name| (*name, PLENTY)).collect();
        let quota = namespace.lenient_quota("vms", json!({"hard": map(&hard)})).await?;
        quota.wait_status().await?;
        Ok(Self { namespace, quota, markers: Cell::new(0) })
    }

    /// Checks that just this is used. A marker pod first shows that the status covers every earlier
    /// change to a pod, so a stale status cannot pass for an unchanged one.
    pub async fn expect(&self, expected: &Amounts) -> Result<()> {
        let (markers, name) = (self.markers.get() + 1, format!("requests.{MARKER}"));
        self.markers.set(markers);
        self.create(PodBuilder::generated("marker-").limits(&[(MARKER, "1")])).await?;
        self.quota.set_hard(&[(&name, &markers.to_string())]).await?;
        eventually(&format!("a usage of {expected:?}"), || async {
            let mut used = self.quota.used().await?;
            ensure!(used.remove(&name) == Some(markers * UNIT), "the marker is not counted");
            used.entry("pods".into()).and_modify(|pods| *pods -= markers * UNIT);
            used.retain(|_, amount| *amount != 0);
            ensure!(used == *expected, "{used:?}");
            Ok(())
        })
        .await
    }

    /// Sets every limit to its amount here, or else to zero. `pods` stays roomy, for the markers.
    pub async fn limit_to(&self, limits: &Amounts) -> Result<()> {
        let hard = METERED.map(|name| (name, format!("{}n", limits.get(name).unwrap_or(&0))));
        self.quota.set_hard(&hard.each_ref().map(|(name, amount)| (*name, amount.as_str()))).await?;
        self.quota.wait_status().await
    }
}

pub fn usage(entries: &[(&str, &str)]) -> Amounts {
    amounts(&map(entries)).expect("the quantities should be well formed")
}

/// One VM's price in the default mode.
pub fn guest(cpu: &str, memory: &str) -> Amounts {
    usage(&[("cpu/vmi", cpu), ("memory/vmi", memory), ("instances/vmi", "1")])
}

/// The price of a pod whose containers all run side by side.
pub fn plain(pod: &Pod) -> Amounts {
    let containers = pod.spec.iter().flat_map(|spec| spec.init_containers.iter().flatten().chain(&spec.containers));
    let mut price = usage(&[("pods", "1")]);
    for resources in containers.map(|container| json!(container.resources)) {
        for list in ["requests", "limits"] {
            for (resource, amount) in amounts(&resources[list]).expect("a stored pod is well formed") {
                let prefixed = format!("{list}.{resource}");
                let is_it = |name: &&str| *name == prefixed || (*name == resource && list == "requests");
                if let Some(name) = METERED.into_iter().find(is_it) {
                    *price.entry(name.into()).or_default() += amount;
                }
            }
        }
    }
    price
}

pub fn sum<const N: usize>(parts: [&Amounts; N]) -> Amounts {
    let mut total = Amounts::new();
    for (name, amount) in parts.into_iter().flatten() {
        *total.entry(name.clone()).or_default() += amount;
    }
    total
}
