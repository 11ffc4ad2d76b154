//! What the `AAQ` says about prices and enforcement, and what the `TollgateConfig` says about the queue.

use crate::Name;
use crate::object::pod::Pod;
use crate::selector::{Namespace, Selector};
use std::collections::BTreeSet;
use std::time::Duration;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub mode: Mode,
    /// The namespaces to gate. `None` gates none.
    pub gating: Option<Selector>,
    /// Namespaces whose labels are not known, and which count as selected. Only `check` has such.
    pub assumed_gated: BTreeSet<Name>,
    /// Namespaces that are never gated.
    pub exempt: Vec<Name>,
    pub cluster_quotas: bool,
}

impl Settings {
    pub fn gates(&self, namespace: &Namespace) -> bool {
        let selects =
            |gating: &Selector| gating.matches(&namespace.labels) || self.assumed_gated.contains(&namespace.name);
        !self.exempt.contains(&namespace.name) && self.gating.as_ref().is_some_and(selects)
    }
}

/// Classes from this value up are the system's. Any tenant may name them all the same.
const SYSTEM_PRIORITY: i32 = 1_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Queueing {
    /// The longest that room is kept for a replacement.
    pub keep_room_for: Duration,
    /// The classes whose priority counts. By default, all but the system's.
    pub priority_classes: Option<BTreeSet<Name>>,
    /// Younger work is not evicted yet.
    pub minimum_run: Duration,
    /// The longest that a disruption budget, or a grace period, can delay an eviction.
    pub patience: Duration,
}

impl Default for Queueing {
    fn default() -> Self {
        let [keep_room_for, minimum_run, patience] = [120, 60, 120].map(Duration::from_secs);
        Self { keep_room_for, priority_classes: None, minimum_run, patience }
    }
}

impl Queueing {
    /// A priority that does not count is zero, as that of a pod with no class is.
    pub fn priority(&self, pod: &Pod) -> i32 {
        let is_listed = |listed: &BTreeSet<Name>| pod.scopes.class.as_ref().is_some_and(|class| listed.contains(class));
        if self.priority_classes.as_ref().map_or(pod.priority < SYSTEM_PRIORITY, is_listed) { pod.priority } else { 0 }
    }
}

/// How VMs are priced: the `AAQ` resource's `configName`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    DedicatedVirtualResources,
    VirtualResources,
    VmiPodUsage,
    GuestEffectiveResources,
    IgnoreVmiCalculator,
}

impl Mode {
    /// Whether CDI's workers and helper claims are free.
    pub fn waives(self) -> bool {
        matches!(self, Self::DedicatedVirtualResources | Self::VirtualResources)
    }

    /// Whether a VM pays once, whatever pods and claims KubeVirt makes to move it or to reach its disks.
    pub fn prices_vms_whole(self) -> bool {
        self != Self::IgnoreVmiCalculator
    }
}

/// Where enforcement is suspended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Suspension {
    /// In these namespaces, which may be none.
    In(BTreeSet<Name>),
    Everywhere,
}

impl Default for Suspension {
    fn default() -> Self {
        Self::In(BTreeSet::new())
    }
}

impl Suspension {
    /// `*`, or names with commas between. What is no namespace's name is skipped: the API server
    /// would refuse a webhook selector that held it.
    pub fn read(annotation: Option<&str>) -> Self {
        let names = annotation.unwrap_or_default().split(',').map(str::trim);
        if names.clone().any(|name| name == "*") {
            return Self::Everywhere;
        }
        Self::In(names.filter(|name| crate::selector::is_namespace(name)).map(Name::from).collect())
    }

    /// The annotation's value, or `None` if there should be none.
    pub fn written(&self) -> Option<String> {
        match self {
            Self::Everywhere => Some("*".into()),
            Self::In(names) => Some(names.iter().map(Name::as_str).collect::<Vec<_>>().join(",")),
        }
        .filter(|value| !value.is_empty())
    }

    pub fn includes(&self, namespace: &str) -> bool {
        match self {
            Self::Everywhere => true,
            Self::In(names) => names.contains(namespace),
        }
    }

    /// What a quota over these namespaces must say, if it is affected.
    pub fn notice<'a>(&self, namespaces: impl IntoIterator<Item = &'a str>) -> Option<String> {
        let suspended = namespaces.into_iter().filter(|name| self.includes(name));
        let place = match self {
            Self::Everywhere => "everywhere".into(),
            Self::In(_) => format!("in namespace {}", crate::text::list_up_to(1, suspended, "")?),
        };
        Some(format!("Tollgate is suspended {place}, and holds and refuses nothing there until `tollgate resume`"))
    }
}
