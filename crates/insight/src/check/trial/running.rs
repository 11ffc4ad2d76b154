//! Matches a workload with the pods that a cluster already has for it.

use crate::check::objects::maker;
use crate::check::plan::{Naming, Plan, Replicas};
use crate::check::present::Existing;
use crate::world::World;
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::object::claim::Claim;
use tollgate_core::object::pod::{Life, Pod};
use tollgate_core::object::scopes::Scopes;
use tollgate_core::view::View;
use tollgate_core::{Name, Uid, Usage};

/// What is left to do for a workload.
#[derive(Default)]
pub struct Running {
    /// Its pods that run as the input wants them, and stay.
    pub kept: Vec<(Name, Uid)>,
    /// How many it is to have, where the cluster and not the input settles that.
    pub replicas: Option<u64>,
    /// Outdated pods that a rollout ends only as their replacements start.
    pub lingering: Vec<Pod>,
    /// Outdated pods whose room is kept for their replacements, and is enough for them.
    pub replaced: Vec<Pod>,
    /// What a kept pod costs, with what webhooks have added to it. So will the next.
    pub price: Option<Usage>,
}

fn is_as_wanted(engine: View<'_>, pod: &Pod, wanted: &Replicas, existing: &Existing) -> bool {
    let same_size = match &wanted.vmi {
        // A forecast of a launcher is never exact, so go by the guest.
        Some(vmi) => {
            let (guest, devices) = (vmi.wanted(&Usage::default()), |pod: &Pod| pod.plain.only(is_passed_through));
            let sized = engine.pod_bill(pod.id.uid).and_then(|bill| bill.guest);
            sized.is_none_or(|sized| (sized.cpu, sized.memory) == (guest.cpu, guest.memory))
                && devices(&wanted.facts).within(&devices(pod))
        }
        // A webhook may have added containers of its own.
        None => {
            let has = |container| existing.containers.get(&pod.id.uid).is_some_and(|all| all.contains(container));
            wanted.containers.iter().all(has) && wanted.facts.plain.within(&pod.plain)
        }
    };
    let scopes = Scopes { best_effort: pod.scopes.best_effort, ..wanted.facts.scopes.clone() };
    same_size && pod.scopes == scopes && !engine.is_waiting(pod.id.uid)
}

fn is_passed_through(resource: &tollgate_core::Resource) -> bool {
    resource.is_device() && !resource.as_str().contains("devices.kubevirt.io/")
}

fn is_in_range(pod: &Pod, wanted: &Replicas, count: u64) -> bool {
    let Naming::Ordinal(first) = wanted.naming else { return true };
    let ordinal = pod.id.name.rsplit('-').next().and_then(|ordinal| ordinal.parse::<u64>().ok());
    ordinal.is_some_and(|ordinal| (first..first + count).contains(&ordinal))
}

/// Takes out of the world the pods that applying the workload would replace or end.
pub fn adopt(world: &mut World, plan: &Plan<'_>, existing: &Existing) -> Running {
    let (engine, mut running) = (world.engine_mut(), Running::default());
    let uids = existing.pods.get(&maker(plan.id())).filter(|_| !plan.document.generated && !plan.undecided);
    let pods = uids.into_iter().flatten().filter_map(|uid| engine.view().pod(*uid));
    let (mut pods, over): (Vec<Pod>, Vec<Pod>) = pods.cloned().partition(|pod| pod.life == Life::Active);
    let has_run = plan.id().kind == "Pod" && over.iter().any(|pod| pod.life == Life::Finished);
    if has_run || existing.ended.contains(plan.id()) {
        return Running { replicas: Some(0), ..running };
    }
    if let Some(wanted) = plan.pods.first() {
        let own = pods.iter().filter(|pod| !pod.is_attachment()).count() as u64;
        let settled = plan.autoscaler.as_ref().map_or(own, |autoscaler| autoscaler.settle(own));
        running.replicas = (wanted.count_unstated && own > 0).then_some(settled);
        let count = running.replicas.unwrap_or(wanted.count);
        let fits =
            |pod: &mut Pod| is_as_wanted(engine.view(), pod, wanted, existing) && is_in_range(pod, wanted, count);
        let alike = pods.iter().find(|pod| wanted.vmi.is_none() && is_as_wanted(engine.view(), pod, wanted, existing));
        running.price = alike.map(|pod| pod.plain.clone());
        let staying =
            if existing.rolling.contains(plan.id()) { 0 } else { usize::try_from(count).unwrap_or(usize::MAX) };
        let kept: Vec<Pod> = pods.extract_if(.., fits).take(staying).collect();
        let least = wanted.rollout.as_ref().map_or(0, |rollout| rollout.least_running(count));
        let is_kept = least < count && wanted.vmi.is_none() && !engine.view().limits.queueing().keep_room_for.is_zero();
        let is_enough = |pod: &mut Pod| {
            is_kept
                && pod.ownership.is_some()
                && wanted.facts.plain.within(&pod.plain)
                && !engine.view().is_waiting(pod.id.uid)
        };
        let missing = usize::try_from(count).unwrap_or(usize::MAX).saturating_sub(kept.len());
        running.replaced = pods.extract_if(.., is_enough).take(missing).collect();
        let needed = usize::try_from(least).unwrap_or(usize::MAX).saturating_sub(kept.len() + running.replaced.len());
        running.lingering = pods.extract_if(.., |pod| !engine.view().is_waiting(pod.id.uid)).take(needed).collect();
        running.kept = kept.into_iter().map(|pod| (pod.id.name, pod.id.uid)).collect();
    }
    pods.iter().for_each(|pod| drop(end(engine, pod)));
    running
}

/// Removes a pod, and returns the ephemeral claims that go with it.
pub fn end(engine: &mut Engine, pod: &Pod) -> Vec<Claim> {
    engine.apply(Event::PodDeleted(pod.id.uid));
    let volumes = pod.volumes.iter().flat_map(|volumes| volumes.names(&pod.id.name));
    let ephemeral =
        volumes.filter(|(_, template)| template.is_some()).map(|(name, _)| (pod.id.namespace.clone(), name));
    let claims: Vec<Claim> = ephemeral.filter_map(|key| engine.view().volumes.claim_named(&key).cloned()).collect();
    claims.iter().for_each(|claim| engine.apply(Event::ClaimDeleted(claim.id.uid)));
    claims
}
