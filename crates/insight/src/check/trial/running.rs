//! Matches a workload with the pods that a cluster already has for it.

use crate::check::objects::maker;
use crate::check::plan::{Naming, Plan, Replicas};
use crate::check::present::Existing;
use crate::world::World;
use std::collections::HashSet;
use tollgate_core::engine::Engine;
use tollgate_core::pod::{Life, Pod};
use tollgate_core::{Name, Uid, Usage};

/// What is left to do for a workload.
#[derive(Default)]
pub struct Running {
    /// Its pods that run as the input wants them, and stay.
    pub kept: Vec<(Name, Uid)>,
    /// How many it has, where the input leaves the number to the cluster.
    pub replicas: Option<u64>,
}

fn is_as_wanted(engine: &Engine, pod: &Pod, wanted: &Replicas) -> bool {
    let same_size = match &wanted.vmi {
        // A forecast of a launcher is never exact, so go by the guest.
        Some(vmi) => {
            let (guest, devices) = (vmi.wanted(&Usage::default()), |pod: &Pod| pod.plain.only(is_passed_through));
            let sized = engine.pod_bill(pod.id.uid).and_then(|bill| bill.guest);
            sized.is_none_or(|sized| (sized.cpu, sized.memory) == (guest.cpu, guest.memory))
                && devices(&wanted.facts).within(&devices(pod))
        }
        None => pod.plain == wanted.facts.plain,
    };
    same_size && pod.traits == wanted.facts.traits && !engine.is_waiting(pod.id.uid)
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
    let pods = uids.into_iter().flatten().filter_map(|uid| engine.pod(*uid));
    let pods: Vec<Pod> = pods.filter(|pod| pod.life == Life::Active).cloned().collect();
    if let Some(wanted) = plan.pods.first() {
        running.replicas = (wanted.count_unstated && !pods.is_empty()).then_some(pods.len() as u64);
        let count = running.replicas.unwrap_or(wanted.count);
        let fitting = pods.iter().filter(|pod| is_as_wanted(engine, pod, wanted) && is_in_range(pod, wanted, count));
        let most = usize::try_from(count).unwrap_or(usize::MAX);
        running.kept = fitting.take(most).map(|pod| (pod.id.name.clone(), pod.id.uid)).collect();
    }
    let kept: HashSet<Uid> = running.kept.iter().map(|(_, uid)| *uid).collect();
    for pod in pods.iter().filter(|pod| !kept.contains(&pod.id.uid)) {
        engine.remove_pod(pod.id.uid);
        let ephemeral = pod.volumes.iter().flat_map(|volumes| volumes.names(&pod.id.name));
        for (name, _) in ephemeral.filter(|(_, template)| template.is_some()) {
            let claim = engine.disks().claim_named(&(pod.id.namespace.clone(), name)).map(|claim| claim.id.uid);
            claim.into_iter().for_each(|uid| engine.remove_claim(uid));
        }
    }
    running
}
