//! What would let an object start. A remedy for a lack of room is offered only once it has worked on a copy of the engine.

mod commands;
mod raise;
mod stop;
mod trial;

use super::explained::Explained;
use super::outlook::{self, Obstacle, quota_name};
use crate::report::wait::told_shortfall;
use crate::report::{Cost, QuotaReport, Wait};
use crate::world::World;
use raise::{Raises, tidy};
use serde::Serialize;
use tollgate_api::names::{RECLAIMABLE, annotation};
use tollgate_core::limits::fit::Shortfall;
use tollgate_core::limits::ledger::Charge;
use tollgate_core::limits::quota::{Order, Quota};
use tollgate_core::object::scopes::Scopes;
use tollgate_core::reason::{DeviceWait, GroupWait, Reason};
use tollgate_core::view::{PodBill, Position};
use tollgate_core::volumes::checks::Fault;
use tollgate_core::workloads::WorkloadsChange;
use trial::Trial;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remedy {
    /// One sentence or two.
    pub words: String,
    /// For a POSIX shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

impl Remedy {
    pub(super) fn say(words: impl Into<String>) -> Self {
        Self { words: words.into(), command: None }
    }

    fn by(words: String, commands: impl IntoIterator<Item = String>) -> Self {
        Self { words, command: Some(Vec::from_iter(commands).join(" && ")) }
    }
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

/// For a pod that waits for something other than room.
fn for_reason(world: &World, bill: &PodBill<'_>) -> Option<String> {
    if bill.position == Position::OtherGates {
        let gates = bill.pod.other_gates.join(", ");
        return Some(format!("Have its other scheduling gates removed by whoever set them: {gates}."));
    }
    Some(match world.engine().reason(bill.pod.id.uid)? {
        Reason::Exceeded(_) | Reason::Behind(_) | Reason::Group { wait: GroupWait::Exceeded(_), .. } => return None,
        Reason::Group { size, wait: GroupWait::Incomplete(count), .. } => format!(
            "Its group is short of {} more. Create the rest, see why they cannot start, or lower {}.",
            size.saturating_sub(count),
            annotation::GROUP_SIZE
        ),
        Reason::Volume(fault) => for_fault(&fault),
        Reason::Devices(DeviceWait::Claim(name)) => format!("Create ResourceClaim {name}."),
        Reason::Devices(DeviceWait::Template(name)) => format!("Create ResourceClaimTemplate {name}."),
        Reason::VmiUnseen => "Nothing, if its VMI exists: it is priced once that is seen.".into(),
        _ => "Correct what the reason names.".into(),
    })
}

/// The first is the smallest change, and takes nothing from anyone.
pub(super) fn of(
    world: &World,
    subject: &Explained<'_>,
    first: Option<(&PodBill<'_>, &Wait)>,
    obstacles: &[Obstacle],
    quotas: &[QuotaReport],
) -> Vec<Remedy> {
    let (engine, code) = (world.engine(), first.map(|(_, wait)| wait.reason.code.as_str()));
    let takes_back = || vec![Remedy::say("Nothing: it starts once the work that has borrowed its room has gone.")];
    if code == Some(Reason::TakingBack(String::new()).code()) {
        return takes_back();
    } else if first.is_none() && obstacles.is_empty() && subject.prospect.missing < 2 {
        return Vec::new();
    }
    let refusals = outlook::refusals(world, &subject.object, &subject.prospect, subject.prospect.missing.max(1));
    let (told, trial) = (first.and_then(|(bill, _)| told_shortfall(world, bill.pod)), Trial::of(world, subject));
    let raises = Raises::covering(engine, refusals.iter().map(|it| &it.short).chain(&told));
    if told.is_some() {
        let doubt = " That goes by the leader's figures, and leaves out any pods ahead of it.";
        return Vec::from_iter(raises.remedy().map(|it| Remedy { words: it.words + doubt, ..it }));
    }
    let Some(raises) = raises.until_it_starts(&trial) else {
        let mut words = subject
            .pods
            .iter()
            .filter(|bill| bill.position != Position::Charged)
            .filter_map(|bill| for_reason(world, bill));
        let besides = obstacles.first().map(|it| format!(" It also lacks room in {}.", quota_name(&it.short.quota)));
        return Vec::from_iter(words.next().map(|words| Remedy::say(words + &besides.unwrap_or_default())));
    };
    match (raises.remedy(), first) {
        (Some(raise), _) if !refusals.is_empty() => vec![raise],
        (Some(raise), _) => [raise].into_iter().chain(others(world, subject, &trial, quotas)).collect(),
        (None, None) => Vec::new(),
        (None, Some((bill, _))) => match for_reason(world, bill) {
            Some(words) => vec![Remedy::say(words)],
            None if code == Some("Fits") => vec![Remedy::say("Nothing: it should start in a moment.")],
            None if !obstacles.is_empty() => takes_back(),
            None if world.part().is_some() => {
                vec![Remedy::say("Have an administrator explain it. You cannot see all that its quotas count.")]
            }
            None => vec![Remedy::say(
                "By what can be seen here it fits now. If it does not start in a moment, the leader's reason still holds.",
            )],
        },
    }
}

/// Those that leave the limits as they are.
fn others(world: &World, subject: &Explained<'_>, trial: &Trial, quotas: &[QuotaReport]) -> Vec<Remedy> {
    let (engine, mut all) = (world.engine(), Vec::new());
    let kept = quotas.iter().flat_map(|quota| &quota.kept_for).max_by_key(|kept| kept.until);
    if let Some(kept) = kept.filter(|_| trial.after(&[WorkloadsChange::Published(Vec::new()).into()]).is_ok()) {
        let (amounts, workload, until) = (Cost::line(&kept.amounts), &kept.workload, kept.until);
        all.push(Remedy::say(format!(
            "Wait: {amounts} is kept for {workload} until {until}, and is freed then unless a pod of it comes."
        )));
    }
    let strict = engine.limits.quotas_over(&subject.object.namespace).filter(|quota| quota.order == Order::Strict);
    for quota in strict.filter_map(|quota| engine.limits.as_written(&quota.key)) {
        if trial.after(&[Quota { order: Order::BestEffort, ..quota.clone() }.into()]).is_ok() {
            let words = format!("Have {} let what fits pass what does not.", quota_name(&quota.key));
            all.push(Remedy::by(words, [commands::let_pass(&quota.key)]));
        }
    }
    let Some(short) = trial.after(&[]).err().and_then(|lacking| lacking.into_iter().next()) else { return all };
    let borrowing = |charge: Charge| Charge { scopes: Scopes { reclaimable: true, ..charge.scopes }, ..charge };
    if short.lacks.iter().any(|lack| !lack.promised.is_zero()) && trial.remade(borrowing).after(&[]).is_ok() {
        all.push(Remedy::say(format!(
            "Label its template {RECLAIMABLE}=true. It may then use idle guarantees, and be evicted."
        )));
    }
    let own = Vec::from_iter(subject.pods.iter().map(|bill| bill.pod.id.uid));
    all.extend(stop::others(world, &subject.object, &own, &short, trial));
    all.extend(smaller(trial, &short));
    all
}

fn smaller(trial: &Trial, short: &Shortfall) -> Option<Remedy> {
    let free = Vec::from_iter(
        short.lacks.iter().map(|lack| (lack, tidy(&lack.resource, lack.hard.excess_over(lack.used), false))),
    );
    let capped = |charge: Charge| {
        let most =
            |resource: &_| free.iter().filter(|(lack, _)| lack.resource == *resource).map(|(_, free)| *free).min();
        Charge {
            usage: charge.usage.map(|resource, amount| most(resource).map_or(amount, |most| amount.min(most))),
            ..charge
        }
    };
    let may_shrink = trial.pods().len() == 1 && free.iter().all(|(_, free)| !free.is_zero());
    let each =
        Vec::from_iter(free.iter().map(|(lack, free)| format!("{} of {}", lack.resource.show(*free), lack.name)));
    (may_shrink && trial.remade(capped).after(&[]).is_ok())
        .then(|| Remedy::say(format!("Ask for no more than {}.", each.join(" and "))))
}
