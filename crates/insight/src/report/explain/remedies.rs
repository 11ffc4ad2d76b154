//! What would let an object start.

use super::explained::Explained;
use super::outlook::Obstacle;
use crate::report::{Consumer, Cost, Lack, QuotaReport, Reference, Wait, breakdown};
use crate::world::World;
use std::time::Duration;
use tollgate_api::names::{RECLAIMABLE, annotation};
use tollgate_core::limits::quota::QuotaKey;
use tollgate_core::reason::{DeviceWait, GroupWait, Reason};
use tollgate_core::text::span;
use tollgate_core::view::{PodBill, Position};
use tollgate_core::volumes::checks::Fault;
use tollgate_core::{Amount, Resource};

/// The most objects that one remedy suggests stopping.
const MOST_NAMED: usize = 3;

fn uses(consumer: &Consumer, lack: &Lack) -> Amount {
    consumer.uses.iter().find(|cost| cost.resource == lack.resource).map_or(Amount::ZERO, |cost| cost.amount.amount)
}

/// A quota's consumers, by how much they hold of what is lacking.
pub(super) fn largest(world: &World, quota: &QuotaKey, lacks: &[Lack]) -> Vec<Consumer> {
    let mut all = breakdown(world, quota).unwrap_or_default();
    let share = |consumer: &Consumer| {
        lacks.iter().map(|lack| uses(consumer, lack).nanos() as f64 / lack.hard.value.max(1e-9)).fold(0.0, f64::max)
    };
    all.retain(|consumer| if lacks.is_empty() { consumer.share > 0.0 } else { share(consumer) > 0.0 });
    all.sort_by(|a, b| share(b).total_cmp(&share(a)));
    all
}

/// The smallest one that would make room alone, or else the few largest that would together.
fn enough<'a>(others: &'a [Consumer], lacks: &[Lack]) -> Option<&'a [Consumer]> {
    let suffices = |group: &&[Consumer]| {
        lacks.iter().all(|lack| group.iter().map(|one| uses(one, lack)).sum::<Amount>() >= lack.short_by.amount)
    };
    others.chunks(1).rev().chain((2..=MOST_NAMED).filter_map(|count| others.get(..count))).find(suffices)
}

/// An amount that someone would type. It is rounded the way in which the advice stays true.
fn tidy(resource: &Resource, amount: Amount, up: bool) -> String {
    let exact = resource.show(amount);
    let mebibytes = amount.nanos() / Amount::mebibytes(1).nanos();
    match i64::try_from(mebibytes + i128::from(up)) {
        Ok(rounded) if resource.is_bytes() && mebibytes > 0 && !exact.ends_with(['i', 'M', 'G', 'T']) => {
            format!("{rounded}Mi")
        }
        _ => exact,
    }
}

fn for_strict_line(world: &World, key: &QuotaKey) -> Vec<String> {
    let (engine, quota) = (world.engine(), Reference::from(key));
    let head = engine.line(key).next().and_then(|uid| engine.pod(uid));
    let head = head.map(|head| format!("Let pod/{}, the first in line, start, or delete it.", head.id.name));
    let order = format!("Have {quota} annotated {}=BestEffort, so that what fits may pass.", annotation::ORDER);
    head.into_iter().chain([order]).collect()
}

fn for_obstacle(world: &World, subject: &Explained<'_>, obstacle: &Obstacle) -> Vec<String> {
    let (quota, short) = (obstacle.quota_name(), &obstacle.short);
    if short.lacks.is_empty() {
        return for_strict_line(world, &short.quota);
    }
    let lacks: Vec<_> = short.lacks.iter().map(Lack::from).collect();
    let each = |say: fn(&Lack, &Resource) -> String| {
        lacks.iter().map(|lack| say(lack, &Resource::named(&lack.resource))).collect::<Vec<_>>().join(" and ")
    };
    let mut remedies = Vec::new();
    if short.lacks.iter().any(|lack| !lack.promised.is_zero() && lack.resource.is_lendable()) {
        remedies
            .push(format!("Label its template {RECLAIMABLE}=true. It may then use idle guarantees, and be evicted."));
    }
    if !short.is_hopeless() {
        let mut others = obstacle.own_quota().map(|key| largest(world, key, &lacks)).unwrap_or_default();
        others.retain(|other| other.object != subject.object && other.workload.as_ref() != Some(&subject.object));
        let name = |other: &Consumer| match other.object.namespace == subject.object.namespace {
            true => other.object.to_string(),
            false => format!("{} in {}", other.object, other.object.namespace),
        };
        let example = enough(&others, &lacks).map(|group| {
            format!(" It would be enough to do without {}.", group.iter().map(name).collect::<Vec<_>>().join(" and "))
        });
        remedies.push(format!(
            "Free {} in {quota}.{}",
            each(|lack, resource| format!("{} of {}", tidy(resource, lack.short_by.amount, true), lack.resource)),
            example.unwrap_or_default()
        ));
    }
    remedies.push(format!(
        "Have {quota} raised: {}.",
        each(|lack, resource| format!(
            "{} to {}",
            lack.resource,
            tidy(resource, lack.used.amount + lack.requested.amount, true)
        ))
    ));
    if lacks.iter().all(|lack| lack.hard.amount > lack.used.amount) {
        remedies.push(format!(
            "Ask for no more than {}.",
            each(|lack, resource| format!(
                "{} of {}",
                tidy(resource, lack.hard.amount - lack.used.amount, false),
                lack.resource
            ))
        ));
    }
    remedies
}

/// For the room in a quota that no running pod uses.
pub(super) fn for_idle_room(quota: &QuotaReport) -> impl Iterator<Item = String> {
    let unschedulable = quota.unschedulable.iter().take(MOST_NAMED).map(|holder| {
        let (time, uses) = (span(Duration::from_secs(holder.seconds)), Cost::line(&holder.uses));
        let (pod, namespace) = (&holder.pod, &holder.pod.namespace);
        format!(
            "Delete {pod} in {namespace}, or give it a node: it holds {uses} and has been unschedulable for {time}."
        )
    });
    let kept = quota.kept_for.iter().take(MOST_NAMED).map(|kept| {
        let (amounts, workload, until) = (Cost::line(&kept.amounts), &kept.workload, kept.until);
        format!("Wait: {amounts} is kept for {workload} until {until}, and is freed then unless a pod of it comes.")
    });
    unschedulable.chain(kept)
}

fn for_fault(fault: &Fault) -> String {
    match fault {
        Fault::Missing(claim) => format!("Create claim {claim}."),
        Fault::VolumeMissing(claim) => format!("Create the volume that claim {claim} names."),
        Fault::Terminating(claim) => format!("Create claim {claim} anew once it has gone."),
        Fault::NotOwned(claim) => format!("Delete claim {claim}, or rename the pod or its volume."),
        Fault::OverQuota(short) => {
            format!("Delete claims, ask for smaller volumes, or have quota {} raised.", short.quota.name)
        }
        Fault::TooMany { limit, .. } => format!("Use no more than {limit} volumes of that driver."),
        Fault::HostPath(claim) | Fault::FreeHelper(claim) => format!("Use another claim than {claim}."),
    }
}

pub(super) fn of(
    world: &World,
    subject: &Explained<'_>,
    first: Option<(&PodBill<'_>, &Wait)>,
    obstacles: &[Obstacle],
) -> Vec<String> {
    let (engine, mut remedies) = (world.engine(), Vec::new());
    if first.is_some_and(|(_, wait)| wait.reason.code == Reason::TakingBack(String::new()).code()) {
        return vec!["Nothing: it starts once the work that has borrowed its room has gone.".into()];
    }
    if let Some((bill, wait)) = first {
        match engine.reason(bill.pod.id.uid) {
            _ if bill.position == Position::OtherGates => {
                let gates = bill.pod.other_gates.join(", ");
                remedies.push(format!("Have its other scheduling gates removed by whoever set them: {gates}."));
            }
            Some(Reason::Exceeded(_) | Reason::Group { wait: GroupWait::Exceeded(_), .. }) => {}
            Some(Reason::Group { size, wait: GroupWait::Incomplete(count), .. }) => remedies.push(format!(
                "Create the {} pods that its group lacks, see why they cannot start, or lower {}.",
                size.saturating_sub(count),
                annotation::GROUP_SIZE
            )),
            Some(Reason::Behind(quota)) => remedies.extend(for_strict_line(world, &quota)),
            Some(Reason::Volume(fault)) => remedies.push(for_fault(&fault)),
            Some(Reason::Devices(DeviceWait::Claim(name))) => remedies.push(format!("Create ResourceClaim {name}.")),
            Some(Reason::Devices(DeviceWait::Template(name))) => remedies.push(format!("Create ResourceClaimTemplate {name}.")),
            Some(Reason::VmiUnseen) => remedies.push("Nothing, if its VMI exists: it is priced once that is seen.".into()),
            Some(_) => remedies.push("Correct what the reason names.".into()),
            None if !obstacles.is_empty() => {}
            None if wait.reason.code == "Fits" => {
                remedies.push("Nothing: it should start in a moment. If it does not, check that Tollgate is running.".into());
            }
            None => remedies.push(
                "By what can be seen here it fits now. If it does not start in a moment, the leader's reason still holds.".into(),
            ),
        }
    }
    remedies.extend(obstacles.iter().flat_map(|obstacle| for_obstacle(world, subject, obstacle)));
    if obstacles.len() > 1 {
        remedies.push(format!("It needs room in {} places at once.", obstacles.len()));
    }
    if first.and_then(|(_, wait)| wait.place).is_some_and(|place| place.position > 1) {
        remedies.push(
            "Pods ahead of it get new room first if they fit. A higher priority class would put it before them.".into(),
        );
    }
    remedies
}
