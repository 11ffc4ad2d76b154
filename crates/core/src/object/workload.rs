//! What ties pods together: the owner that replaces them, and the group that they start with.

use crate::{Name, Uid};
use std::fmt;

pub const MAX_GROUP_SIZE: u32 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkloadKind {
    /// A VM or a bare VMI. The two have the same name.
    Vm,
    Deployment,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    DaemonSet,
    Job,
    /// A group that its pods name.
    Group,
    /// A controller that is not watched. Its name includes its kind.
    Other,
}

const PREFIXES: [(WorkloadKind, &str); 8] = [
    (WorkloadKind::Vm, "vm/"),
    (WorkloadKind::Deployment, "deployment/"),
    (WorkloadKind::ReplicaSet, "replicaset/"),
    (WorkloadKind::ReplicationController, "replicationcontroller/"),
    (WorkloadKind::StatefulSet, "statefulset/"),
    (WorkloadKind::DaemonSet, "daemonset/"),
    (WorkloadKind::Job, "job/"),
    (WorkloadKind::Group, "group/"),
];

/// An owner or a group, within its namespace. It is stored as it prints, such as `deployment/web`.
///
/// It has no uid. A pod tells the name of its Deployment or VM, so no watch has to show the ReplicaSet or VMI in between.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadName {
    pub kind: WorkloadKind,
    pub name: Name,
}

/// With its namespace, which no owner reference reaches out of.
pub type WorkloadKey = (Name, WorkloadName);

impl WorkloadName {
    /// The least of all.
    pub(crate) const FIRST: Self = Self { kind: WorkloadKind::Vm, name: Name::new_static("") };

    pub fn new(kind: WorkloadKind, name: &str) -> Self {
        Self { kind, name: name.into() }
    }

    pub fn parse(text: &str) -> Self {
        let known = PREFIXES.iter().find_map(|(kind, prefix)| Some(Self::new(*kind, text.strip_prefix(prefix)?)));
        known.unwrap_or_else(|| Self::new(WorkloadKind::Other, text))
    }
}

impl fmt::Display for WorkloadName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = PREFIXES.iter().find(|(kind, _)| *kind == self.kind).map_or("", |(_, prefix)| prefix);
        write!(f, "{prefix}{}", self.name)
    }
}

/// Which of a workload's pods may take the place of another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Seat {
    #[default]
    Any,
    /// A StatefulSet's pod of this number.
    Ordinal(u32),
    /// A DaemonSet's pod for the node whose name has this digest.
    Node(u32),
    /// No pod has this one. It stands for the members of a group that is being released.
    Start,
}

/// What a pod says of its controller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ownership {
    pub owner: WorkloadName,
    /// `None` for a Deployment or a VM, which a pod knows only by name.
    pub uid: Option<Uid>,
    pub seat: Seat,
}

impl From<WorkloadName> for Ownership {
    fn from(owner: WorkloadName) -> Self {
        Self { owner, uid: None, seat: Seat::Any }
    }
}

/// What a pod says of its group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    pub group: WorkloadName,
    pub size: GroupSize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupSize {
    Of(u32),
    /// The start of what was written.
    Invalid(Name),
}

impl GroupSize {
    pub fn parse(text: &str) -> Self {
        let size = text.trim().parse().ok().filter(|size| (1..=MAX_GROUP_SIZE).contains(size));
        size.map_or_else(|| Self::Invalid(text.chars().take(20).collect()), Self::Of)
    }

    pub fn valid(&self) -> Option<u32> {
        if let Self::Of(size) = self { Some(*size) } else { None }
    }
}

/// All that is kept of an owner: who it is, and which pods it wants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    pub uid: Uid,
    /// How many it wants at once, with the surge of a rollout that is under way.
    pub pods: u32,
    /// A StatefulSet's first number.
    pub first_ordinal: u32,
    /// It makes no pod in place of one that has failed or gone.
    pub gives_up: bool,
    /// It makes no pod until the one before runs.
    pub one_by_one: bool,
    /// A Job of which some pods have done their work.
    pub has_progressed: bool,
}
