//! What runs or exists without being charged for, and why.

use super::usage::{is_limited, notable};
use super::{Cost, ObjectKind, Reference};
use crate::world::World;
use serde::Serialize;
use std::collections::HashMap;
use tollgate_core::object::claim::Serves;
use tollgate_core::object::pod::Pod;
use tollgate_core::view::{ClaimBill, PodBill, Position};
use tollgate_core::{Name, Uid, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Ground {
    /// A launcher beside another of the same VM.
    Migration,
    /// A pod of CDI's that imports, uploads or clones a VM's disk.
    Worker,
    /// A temporary claim of CDI's or KubeVirt's.
    HelperClaim,
}

/// Always recomputed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Waiver {
    pub object: Reference,
    pub ground: Ground,
    pub message: String,
    /// Of the resources that a quota over its namespace limits, if there are any.
    pub amounts: Vec<Cost>,
}

/// A disk in another namespace is not named.
fn disk(own: &Name, (namespace, name): &(Name, Name)) -> String {
    if namespace == own { format!("disk {name}") } else { "a disk in another namespace".into() }
}

/// The part that a quota would have counted or, if there is none, all that is worth telling.
fn amounts(world: &World, namespace: &str, spared: &Usage) -> Vec<Cost> {
    let limited = spared.only(|resource| is_limited(world, namespace, resource));
    Cost::list(&if limited.is_empty() { notable(world, namespace, spared) } else { limited })
}

pub(super) fn of_worker(world: &World, bill: &PodBill<'_>) -> Option<Waiver> {
    let served = bill.waiver.as_ref()?.as_ref().ok()?;
    Some(Waiver {
        object: Reference::of(ObjectKind::Pod, &bill.pod.id),
        ground: Ground::Worker,
        message: format!("CDI's worker for {}", disk(&bill.pod.id.namespace, served)),
        amounts: amounts(world, &bill.pod.id.namespace, &bill.pod.plain),
    })
}

pub(super) fn of_claim(world: &World, bill: &ClaimBill<'_>) -> Option<Waiver> {
    let (claim, served) = (bill.claim, bill.waiver.as_ref()?.as_ref().ok()?);
    let message = match &claim.helper.as_ref()?.serves {
        Serves::State(vm) => format!("state for the migration of VM {vm}"),
        Serves::Scratch(_) => format!("CDI's scratch space for {}", disk(&claim.id.namespace, served)),
        _ => format!("CDI's temporary claim for {}", disk(&claim.id.namespace, served)),
    };
    let object = Reference::of(ObjectKind::Claim, &claim.id);
    Some(Waiver {
        object,
        ground: Ground::HelperClaim,
        message,
        amounts: amounts(world, &claim.id.namespace, &claim.price()),
    })
}

/// Only for a launcher whose VM has another.
fn of_launcher(world: &World, bill: &PodBill<'_>) -> Option<Waiver> {
    let spared = world.engine().price_unshared(bill.pod)?.excess_over(&bill.charge.usage);
    let vm = world.workload(bill.pod.id.uid).filter(|_| !spared.is_empty())?;
    Some(Waiver {
        object: Reference::of(ObjectKind::Pod, &bill.pod.id),
        ground: Ground::Migration,
        message: format!("a second launcher while {vm} migrates"),
        amounts: amounts(world, &bill.pod.id.namespace, &spared),
    })
}

/// In order of namespace, kind and name.
pub(super) fn among<'a>(
    world: &'a World,
    pods: impl Iterator<Item = &'a Pod>,
    claims: impl Iterator<Item = Uid>,
) -> Vec<Waiver> {
    let engine = world.engine();
    let bills = pods.filter(|pod| pod.role.is_some()).filter_map(|pod| engine.pod_bill(pod.id.uid));
    let (mut all, mut launchers) = (Vec::new(), HashMap::<Uid, Vec<_>>::new());
    for bill in bills.filter(|bill| bill.position == Position::Charged) {
        all.extend(of_worker(world, &bill));
        if let Some(vmi) = bill.vmi.filter(|_| bill.pod.launcher().is_some()) {
            launchers.entry(vmi).or_default().push(bill);
        }
    }
    let shared = launchers.values().filter(|launchers| launchers.len() > 1).flatten();
    all.extend(shared.filter_map(|bill| of_launcher(world, bill)));
    all.extend(claims.filter_map(|uid| of_claim(world, &engine.claim_bill(uid)?)));
    all.sort_by(|a, b| a.object.cmp(&b.object));
    all
}
