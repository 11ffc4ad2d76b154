//! Other work that the subject would start without.

use super::raise::short_by;
use super::trial::Trial;
use super::{Remedy, commands};
use crate::report::{Cost, ObjectKind, Reference};
use crate::world::World;
use std::collections::BTreeMap;
use tollgate_core::event::Event;
use tollgate_core::limits::fit::{Lack, Shortfall};
use tollgate_core::object::pod::Pod;
use tollgate_core::text::span;
use tollgate_core::view::Position;
use tollgate_core::{Amount, Time, Uid, Usage};

/// The most workloads that one remedy stops, and the most single ones that are tried.
const MOST_NAMED: usize = 3;
const MOST_TRIED: usize = 6;

/// A whole workload, since its controller would replace a single pod and have the room kept for that.
#[derive(Default)]
struct Holder {
    pods: Vec<Uid>,
    holds: Usage,
    /// Since when none of its pods that hold room has fitted a node.
    unschedulable: Option<Option<Time>>,
}

type Named = (Reference, Holder);

fn stopped_with(world: &World, pod: &Pod) -> Option<Reference> {
    let lone = || (pod.ownership.is_none() && pod.role.is_none()).then(|| Reference::of(ObjectKind::Pod, &pod.id));
    world
        .workload(pod.id.uid)
        .or_else(lone)
        .filter(|it| commands::stop(it).is_some() && !world.is_owned(it) && !world.is_stand_in(&it.namespace))
}

fn holders(world: &World, short: &Shortfall, own: &[Uid]) -> Vec<Named> {
    let (engine, mut all) = (world.engine(), BTreeMap::<Reference, Holder>::new());
    let Some(usage) = engine.usage(&short.quota) else { return Vec::new() };
    for pod in engine.all_pods().filter(|pod| usage.namespaces.contains_key(&pod.id.namespace)) {
        let Some((name, bill)) = stopped_with(world, pod).zip(engine.pod_bill(pod.id.uid)) else { continue };
        let holder = all.entry(name).or_default();
        holder.pods.push(pod.id.uid);
        if bill.position == Position::Charged && usage.quota.counts(&bill.charge) {
            holder.holds =
                holder.holds.plus(&bill.charge.usage.only(|it| short.lacks.iter().any(|lack| lack.resource == *it)));
            holder.unschedulable = Some(holder.unschedulable.unwrap_or(pod.unschedulable).and(pod.unschedulable));
        }
    }
    // Those that wait go first, so that they take none of the room.
    all.values_mut().for_each(|holder| holder.pods.sort_by_key(|uid| (!engine.is_waiting(*uid), *uid)));
    all.into_iter().filter(|(_, it)| !it.holds.is_empty() && !it.pods.iter().any(|uid| own.contains(uid))).collect()
}

fn remedy(world: &World, subject: &Reference, group: &[&Named]) -> Remedy {
    let name = |(name, holder): &&Named| {
        let place = if name.namespace == subject.namespace { String::new() } else { format!(" in {}", name.namespace) };
        let since = holder.unschedulable.flatten().map(|since| span(world.engine().now.wall.since(since)));
        let stuck = since.map(|time| format!(" and has been unschedulable for {time}")).unwrap_or_default();
        format!("{name}{place}, which holds {}{stuck}", Cost::line(&Cost::list(&holder.holds)))
    };
    // Their owners are not read.
    let may_return = group.iter().any(|(it, _)| matches!(it.kind, ObjectKind::StatefulSet));
    let doubt = if may_return { " If an operator owns a StatefulSet, scale it there." } else { "" };
    let words = format!("Do without {}.{doubt}", Vec::from_iter(group.iter().map(name)).join(", and "));
    Remedy::by(words, group.iter().filter_map(|(name, _)| commands::stop(name)))
}

/// One that fits no node, or the smallest that is enough, or else the few largest.
pub(super) fn others(
    world: &World,
    subject: &Reference,
    own: &[Uid],
    short: &Shortfall,
    trial: &Trial,
) -> Option<Remedy> {
    let mut all = holders(world, short, own);
    let share = |holder: &Holder| {
        let part = |lack: &Lack| holder.holds.get(&lack.resource).nanos() as f64 / lack.hard.nanos().max(1) as f64;
        short.lacks.iter().map(part).fold(0.0, f64::max)
    };
    all.sort_by(|(_, one), (_, other)| share(other).total_cmp(&share(one)));
    let suffices = |group: &Vec<&Named>| {
        short
            .lacks
            .iter()
            .all(|lack| group.iter().map(|(_, it)| it.holds.get(&lack.resource)).sum::<Amount>() >= short_by(lack))
    };
    let mut singles = Vec::from_iter(all.iter().rev().map(|one| vec![one]).filter(suffices));
    singles.sort_by_key(|one| one.iter().all(|(_, it)| it.unschedulable.flatten().is_none()));
    singles.truncate(MOST_TRIED);
    let largest = (1..=MOST_NAMED).filter_map(|count| Some(Vec::from_iter(all.get(..count)?))).filter(suffices);
    let is_enough = |group: &Vec<&Named>| {
        trial
            .after(&Vec::from_iter(group.iter().flat_map(|(_, it)| &it.pods).map(|uid| Event::PodDeleted(*uid))))
            .is_ok()
    };
    singles.into_iter().chain(largest).find(is_enough).map(|group| remedy(world, subject, &group))
}
