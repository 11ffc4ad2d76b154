//! What to do about a native ResourceQuota that limits the same work as a quota of ours.
//!
//! It counts waiting pods, migration targets and helper claims, so it should go. But no advice may leave work unlimited.

use crate::Resource;
use crate::amount::resource::Meter;
use crate::limits::quota::{Limit, Quota};
use crate::settings::Mode;

/// What bears on whether a native limit can go.
#[derive(Clone, Copy, Debug)]
pub struct Situation {
    /// Our quota holds what does not fit, in all of its namespaces.
    pub enforced: bool,
    pub mode: Mode,
    pub has_kubevirt: bool,
    /// The ledger counts claims there, and so lets helper claims in free.
    pub counts_claims: bool,
}

/// The `/vmi` name for what native quota charges a launcher under `resource`.
fn vm_side(resource: &Resource) -> Option<Resource> {
    let sides = [
        ([Resource::CPU, Resource::CPU_LIMIT], Resource::VM_CPU),
        ([Resource::MEMORY, Resource::MEMORY_LIMIT], Resource::VM_MEMORY),
        ([Resource::PODS, Resource::POD_COUNT], Resource::VM_INSTANCES),
    ];
    sides.into_iter().find_map(|(native, vm)| native.contains(resource).then_some(vm))
}

/// `None` if the two have no such limit in common.
pub fn advice(ours: &Quota, native: &Quota, situation: Situation) -> Option<String> {
    let is_shared = |limit: &&Limit| {
        let resource = &limit.resource;
        let as_vm = !resource.is_limit() && *resource != Resource::POD_COUNT;
        let is_ours_to_count = match resource.meter() {
            Meter::Pod => true,
            Meter::Claim => situation.counts_claims,
            _ => *resource == Resource::POD_COUNT,
        };
        is_ours_to_count && (ours.names(resource) || (as_vm && vm_side(resource).is_some_and(|vm| ours.names(&vm))))
    };
    let shared: Vec<&Limit> = native.limits.iter().filter(is_shared).collect();
    let vms_apart = situation.has_kubevirt && situation.mode == Mode::DedicatedVirtualResources;
    let needed = shared.iter().flat_map(|limit| {
        let for_vms = vm_side(&limit.resource).filter(|_| vms_apart && limit.resource != Resource::POD_COUNT);
        [limit.resource.clone()].into_iter().chain(for_vms)
    });
    let mut lacking: Vec<String> = needed.filter(|name| !ours.names(name)).map(|name| name.to_string()).collect();
    lacking.sort();
    lacking.dedup();
    let step = if !ours.scopes.iter().all(|scope| native.scopes.contains(scope)) {
        "keep them until a quota without this one's scopes has those limits".into()
    } else if !lacking.is_empty() {
        format!("keep them until this quota limits {} too, and is enforced", lacking.join(", "))
    } else if !situation.enforced {
        "keep them until this quota is enforced".into()
    } else {
        String::from("remove those limits from it")
    };
    let names: Vec<&str> = shared.iter().map(|limit| limit.name.as_str()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "native ResourceQuota {} ({}) also limits this work, and still counts waiting pods, migration targets and helper claims; {step}",
            native.key,
            names.join(", ")
        )
    })
}
