//! Works out the pods and claims that the API server and the controllers would make of each object.
//!
//! Nothing here looks at a quota, or depends on the VM mode.

mod autoscalers;
mod claims;
mod counts;
mod defaults;
mod groups;
mod instance_types;
mod launcher;
mod limit_ranges;
mod pods;
mod pools;
mod vms;
mod workloads;

pub use autoscalers::{Autoscaler, Autoscalers, autoscalers, without_target};
pub use counts::{of as counts_of, plural};
pub use defaults::Defaults;
pub use instance_types::{InstanceType, Preference};
pub use launcher::Tuning;
pub use limit_ranges::LimitRange;
pub use pods::Spec as PodSpec;
pub use vms::{has_state, state_draft};
pub use workloads::{Rollout, job_has_ended};

use super::input::{Document, Identity};
use super::report::{BadInput, InputObject, Warning};
use super::tidy;
use serde_json::Value;
use std::collections::HashMap;
use tollgate_core::object::claim::{Claim, Key};
use tollgate_core::object::pod::Pod;
use tollgate_core::object::vm::Vmi;
use tollgate_core::volumes::storage::catalog::Catalog;
use tollgate_core::{Amount, Name, Resource, Usage};

/// All that comes of one object.
#[derive(Debug)]
pub struct Plan<'a> {
    pub document: &'a Document,
    /// What it adds to object counts, apart from its pods and claims.
    pub counts: Usage,
    /// The claims that are made at once.
    pub claims: Vec<NewClaim>,
    pub pods: Vec<Replicas>,
    /// Why some or all of it has no price.
    pub unpriced: Vec<String>,
    /// Nothing is known of its kind.
    pub unknown: bool,
    /// CDI runs a worker to fill one of its disks.
    pub imports: bool,
    /// The input does not say which pods it has, so those that a cluster has for it stay.
    pub undecided: bool,
    pub autoscaler: Option<Autoscaler>,
}

/// Why the API server or a controller would not make something, whatever the quotas.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub code: &'static str,
    pub reason: String,
}

#[derive(Clone, Debug)]
pub struct NewClaim {
    pub facts: Claim,
    pub refusal: Option<Refusal>,
}

/// Pods that differ only in name.
#[derive(Debug, Default)]
pub struct Replicas {
    pub facts: Pod,
    pub count: u64,
    /// The input has no `replicas`, which leaves a cluster's number as it is.
    pub count_unstated: bool,
    pub naming: Naming,
    /// None is made until the one before it runs.
    pub in_order: bool,
    /// It has a `nodeName`, and so cannot wait.
    pub bound: bool,
    /// A StatefulSet's claim templates.
    pub templates: Vec<NewClaim>,
    /// By the names of their volumes.
    pub ephemeral: Vec<NewClaim>,
    /// The CPU and memory figures that some container leaves out, which native quota insists on.
    pub unstated: Vec<Resource>,
    /// The requests and limits of each container by name, the init containers last.
    pub containers: Vec<(Name, Usage)>,
    /// For a Deployment that replaces its pods gradually.
    pub rollout: Option<Rollout>,
    pub vmi: Option<Box<Vmi>>,
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Naming {
    #[default]
    Generated,
    Own,
    /// Numbered from this ordinal.
    Ordinal(u64),
}

/// Makes plans, one object at a time.
pub struct Planner<'a> {
    pub defaults: &'a Defaults,
    pub catalog: &'a Catalog,
    /// Whether Tollgate renders labelled claims.
    pub rendering: bool,
    /// The sizes of the claims that a clone may copy.
    pub sizes: HashMap<Key, Amount>,
    /// How many nodes a DaemonSet runs on.
    pub nodes: Option<u64>,
    pub ignored_kinds: &'a [String],
    pub autoscalers: &'a Autoscalers,
    pub limits: &'a tollgate_core::limits::Limits,
    /// A cluster was read, so what is not known does not exist.
    pub complete: bool,
    pub warnings: &'a mut Vec<Warning>,
}

impl Refusal {
    fn new(code: &'static str, reason: impl ToString) -> Self {
        Self { code, reason: reason.to_string() }
    }
}

impl Plan<'_> {
    pub fn id(&self) -> &Identity {
        &self.document.id
    }

    pub fn subject(&self) -> InputObject {
        let Identity { namespace, kind, name, .. } = self.id().clone();
        InputObject { namespace, kind, name, place: self.document.place.clone() }
    }

    /// How many replicas it ends up with, if its own field says so many.
    fn settled(&self, replicas: Option<u32>) -> u64 {
        let own = replicas.unwrap_or(1).into();
        self.autoscaler.as_ref().map_or(own, |autoscaler| autoscaler.settle(own))
    }

    fn also_makes(&mut self, group: &str, kind: &str) {
        self.counts = self.counts.plus(&counts::of_kind(group, kind));
    }

    fn key(&self, name: &str) -> Key {
        (self.id().namespace.clone(), Name::new(name))
    }
}

impl Planner<'_> {
    pub fn plan<'d>(&mut self, document: &'d Document) -> Result<Plan<'d>, BadInput> {
        let mut plan = Plan {
            document,
            counts: counts::of(document)?,
            claims: Vec::new(),
            pods: Vec::new(),
            unpriced: Vec::new(),
            unknown: false,
            imports: false,
            undecided: false,
            autoscaler: self.autoscalers.get(&super::objects::maker(&document.id)).cloned(),
        };
        let expand: fn(&mut Self, &mut Plan<'_>, Value) -> Result<(), BadInput> =
            match (document.id.group.as_str(), document.id.kind.as_str()) {
                ("", "Pod") => Self::pod,
                ("", "ReplicationController") | ("apps", "Deployment" | "ReplicaSet") => Self::replicated,
                ("apps", "StatefulSet") => Self::stateful_set,
                ("apps", "DaemonSet") => Self::daemon_set,
                ("batch", "Job" | "CronJob") => Self::job,
                ("", "PersistentVolumeClaim") => Self::claim,
                ("cdi.kubevirt.io", "DataVolume") => Self::data_volume,
                ("kubevirt.io", "VirtualMachine" | "VirtualMachineInstance") => Self::machine,
                ("kubevirt.io", "VirtualMachineInstanceReplicaSet") | ("pool.kubevirt.io", "VirtualMachinePool") => {
                    Self::pool
                }
                _ => return self.other(&mut plan).map(|()| plan),
            };
        let object = tidy::read(document, self.warnings)?;
        tidy::part::<tollgate_api::view::meta::Meta>(document, "metadata", &object["metadata"])?;
        expand(self, &mut plan, object)?;
        plan.undecided |= plan.pods.is_empty() && !plan.unpriced.is_empty();
        Ok(plan)
    }
}
