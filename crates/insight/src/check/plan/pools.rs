//! VirtualMachinePools and VirtualMachineInstanceReplicaSets: one machine, so many times.

use super::vms::Shape;
use super::{NewClaim, Plan, Planner};
use crate::check::report::BadInput;
use crate::check::tidy::part;
use serde::Deserialize;
use serde_json::Value;

/// Each replica's claims are tried one by one.
const MAX_CLAIMS: u64 = 400_000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scale {
    replicas: Option<u32>,
}

impl Planner<'_> {
    pub(super) fn pool(&mut self, plan: &mut Plan<'_>, object: Value) -> Result<(), BadInput> {
        let replicas = part::<Scale>(plan.document, "spec", &object["spec"])?.replicas;
        let (count, own) = (plan.settled(replicas), std::mem::take(&mut plan.counts));
        let (shape, kind) = match plan.id().kind.as_str() {
            "VirtualMachinePool" => (Shape::Vm("spec.virtualMachineTemplate.spec"), "VirtualMachine"),
            _ => (Shape::Vmi("spec.template"), "VirtualMachineInstance"),
        };
        self.one_machine(plan, &object, shape)?;
        plan.also_makes("kubevirt.io", kind);
        plan.counts = own.plus(&plan.counts.map(|_, each| each.times(count.cast_signed())));

        let templates = std::mem::take(&mut plan.claims);
        if templates.len() as u64 * count > MAX_CLAIMS {
            return Err(plan
                .document
                .bad("spec.replicas", &format!("too many; a check tries up to {MAX_CLAIMS} claims")));
        }
        for pods in &mut plan.pods {
            (pods.count, pods.count_unstated) = (count, replicas.is_none());
            let is_shared = |name: &_| templates.iter().all(|claim| claim.facts.id.name != *name);
            pods.facts.volumes.iter_mut().for_each(|volumes| volumes.claims.retain(is_shared));
        }
        let numbered = |template: &NewClaim, index: u64| {
            let mut claim = template.clone();
            let names = [&mut claim.facts.id.name].into_iter().chain(&mut claim.facts.state_for);
            names.for_each(|name| *name = format!("{name}-{index}").into());
            claim
        };
        plan.claims =
            templates.iter().flat_map(|template| (0..count).map(move |index| numbered(template, index))).collect();
        Ok(())
    }
}
