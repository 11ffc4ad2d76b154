//! What a pod's metadata says of its owner and its group. Anyone can write those, and they reach only its own namespace.

use super::meta::Meta;
use crate::kind::Kind;
use crate::names::{TEMPLATE_HASH_LABEL, annotation, kueue};
use crate::proof::fingerprint;
use tollgate_core::object::workload::{GroupSize, Membership, Ownership, Seat, WorkloadKind, WorkloadName};

/// The longest name of an object. A longer name of a group is cut to it.
const MAX_NAME: usize = 253;

/// The workload whose pod this is.
fn controller(meta: &Meta) -> Option<WorkloadName> {
    let owner = meta.owner_references.iter().find(|owner| owner.controller == Some(true))?;
    let group = owner.api_version.rsplit_once('/').map_or("", |(group, _)| group);
    let is_of = |kind: Kind| (kind.group, kind.kind) == (group, owner.kind.as_str());
    // A Deployment names each of its ReplicaSets after itself and this label.
    let deployment = || owner.name.strip_suffix(meta.label(TEMPLATE_HASH_LABEL)?)?.strip_suffix('-');
    let (kind, name) = match Kind::OWNERS.into_iter().find(|(_, kind)| is_of(*kind)).map(|(kind, _)| kind) {
        None if is_of(Kind::VMI) => (WorkloadKind::Vm, owner.name.as_str()),
        Some(kind @ WorkloadKind::ReplicaSet) => {
            deployment().map_or((kind, owner.name.as_str()), |name| (WorkloadKind::Deployment, name))
        }
        Some(kind) => (kind, owner.name.as_str()),
        None => (WorkloadKind::Other, &*format!("{}.{group}/{}", owner.kind.to_lowercase(), owner.name)),
    };
    Some(named(kind, name))
}

fn named(kind: WorkloadKind, name: &str) -> WorkloadName {
    WorkloadName::new(kind, &name[..name.floor_char_boundary(MAX_NAME)])
}

/// `default` is the group of a pod that names none.
pub fn membership(meta: &Meta, default: impl FnOnce() -> WorkloadName) -> Option<Membership> {
    let ours = meta.annotation(annotation::GROUP_SIZE).map(|size| (size, meta.annotation(annotation::GROUP)));
    let kueues = || Some((meta.annotation(kueue::GROUP_SIZE)?, Some(meta.label(kueue::GROUP_LABEL)?)));
    let (size, name) = ours.or_else(kueues)?;
    let group = name.filter(|name| !name.is_empty()).map_or_else(default, |name| named(WorkloadKind::Group, name));
    Some(Membership { group, size: GroupSize::parse(size) })
}

/// `node` is the one that the pod is tied to by its affinity.
pub(super) fn read(meta: &Meta, node: Option<&str>) -> (Option<Ownership>, Option<Membership>) {
    let owner = controller(meta);
    let alone = || named(WorkloadKind::Other, &format!("pod/{}", meta.name));
    let membership = membership(meta, || owner.clone().unwrap_or_else(alone));
    // Nothing is known of such a controller, so it matters only through a group.
    let ownership = owner.filter(|owner| owner.kind != WorkloadKind::Other || membership.is_some()).map(|owner| {
        let seat = match owner.kind {
            WorkloadKind::StatefulSet => meta.name.rsplit('-').next().and_then(|it| it.parse().ok()).map(Seat::Ordinal),
            WorkloadKind::DaemonSet => node.map(|node| Seat::Node(fingerprint([node])[0] as u32)),
            _ => None,
        };
        let is_direct = !matches!(owner.kind, WorkloadKind::Deployment | WorkloadKind::Vm);
        let uid = meta.owner_references.iter().find(|it| it.controller == Some(true) && is_direct).map(|it| it.uid);
        Ownership { owner, uid, seat: seat.unwrap_or_default() }
    });
    (ownership, membership)
}
