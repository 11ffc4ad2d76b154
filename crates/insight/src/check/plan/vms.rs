//! VMs and VMIs: their disks, and the launcher of one that runs.

use super::{Plan, Planner, Refusal, launcher};
use crate::check::report::BadInput;
use crate::check::tidy::{at, part, text};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::HashMap;
use tollgate_api::proof::Keyring;
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::kubevirt::VmiView;
use tollgate_core::object::pod::{Launcher, Role, Standing};
use tollgate_core::object::storage::{AccessMode, Draft, VolumeMode};
use tollgate_core::object::vm::Vmi;
use tollgate_core::{Amount, Name, Resource, Uid, Usage};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Machine {
    running: Option<bool>,
    run_strategy: Option<RunStrategy>,
    instancetype: Option<Matcher>,
    preference: Option<Matcher>,
}

#[derive(Deserialize)]
enum RunStrategy {
    Always,
    RerunOnFailure,
    Once,
    WaitAsReceiver,
    Manual,
    Halted,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Matcher {
    name: Name,
    kind: Name,
}

impl Matcher {
    fn find<'a, T>(&self, namespace: &Name, known: &'a HashMap<(Name, Name), T>) -> Option<&'a T> {
        let of_cluster = self.kind.is_empty() || self.kind.to_ascii_lowercase().contains("cluster");
        known.get(&(if of_cluster { Name::default() } else { namespace.clone() }, self.name.clone()))
    }
}

impl Planner<'_> {
    pub(super) fn machine(&mut self, plan: &mut Plan<'_>, object: Value) -> Result<(), BadInput> {
        let (document, defaults) = (plan.document, self.defaults);
        let is_vm = document.id.kind == "VirtualMachine";
        let holder = if is_vm { "spec.template" } else { "" };
        let machine: Machine = part(document, "spec", &object["spec"])?;
        let mut spec = at(&object, holder)["spec"].clone();
        if !spec.is_object() {
            return Err(document.bad(format!("{holder}.spec").trim_start_matches('.'), "is required"));
        }
        // Before the defaults, so that a wrong field is named as it was written.
        self.vmi(plan, holder, &spec)?;

        let preference = machine.preference.as_ref();
        let preferred = preference.and_then(|wanted| wanted.find(&document.id.namespace, &defaults.preferences));
        if let (Some(Matcher { name, .. }), None) = (preference, preferred) {
            let message = format!("{name:?} is unknown, so a storage class or devices that it prefers are not counted");
            self.warnings.push(document.warn("spec.preference", &message));
        }
        preferred.iter().for_each(|preferred| preferred.apply(&mut spec));
        for (path, template) in plan.list(&object, "spec.dataVolumeTemplates")? {
            self.disk(plan, &format!("{path}.spec"), template, preferred.and_then(|it| it.storage_class()))?;
            plan.also_makes("cdi.kubevirt.io", "DataVolume");
        }

        let runs = match machine.run_strategy {
            _ if !is_vm => !matches!(text(at(&object, "status.phase")), "Succeeded" | "Failed"),
            Some(RunStrategy::Halted) => false,
            Some(RunStrategy::Manual) => {
                let started = at(&object, "status.created") == true;
                if !started {
                    plan.undecided = true;
                    self.warnings.push(document.warn("spec.runStrategy", "it is not counted as starting"));
                }
                started
            }
            Some(_) => true,
            None => machine.running == Some(true),
        };
        if !runs {
            return Ok(());
        }
        let mut conflict = None;
        if let Some(wanted) = &machine.instancetype {
            let Some(found) = wanted.find(&document.id.namespace, &defaults.instance_types) else {
                plan.unpriced.push(match wanted.name.as_str() {
                    "" => "its instance type is inferred from a volume; name it".into(),
                    name => format!("instance type {name:?} is unknown; add it to the input"),
                });
                return Ok(());
            };
            let refuse = |field| Refusal::new("Invalid", format!("{field} conflicts with its instance type"));
            conflict = found.apply(&mut spec).map(refuse);
        }
        if is_vm {
            plan.also_makes("kubevirt.io", "VirtualMachineInstance");
        }
        if !at(&object, holder)["metadata"]["annotations"]["hooks.kubevirt.io/hookSidecars"].is_null() {
            self.warnings.push(document.warn(holder, "its hook sidecars are not counted in its launcher"));
        }
        self.launch(plan, holder, spec, conflict)?;
        let mut pods = std::mem::take(&mut plan.pods);
        let path = if is_vm { "spec.template.metadata" } else { "metadata" };
        pods.first_mut().map_or(Ok(()), |launcher| plan.join_group(launcher, &object, path))?;
        plan.pods = pods;
        Ok(())
    }

    fn vmi(&self, plan: &Plan<'_>, holder: &str, spec: &Value) -> Result<Vmi, BadInput> {
        let view: VmiView = part(plan.document, holder, &json!({"spec": spec}))?;
        view.facts(&Keyring::default()).map_err(|why| plan.document.bad_field(holder, &why))
    }

    fn launch(
        &mut self,
        plan: &mut Plan<'_>,
        holder: &str,
        mut spec: Value,
        conflict: Option<Refusal>,
    ) -> Result<(), BadInput> {
        let (tuning, path) = (&self.defaults.kubevirt, format!("{holder}.spec"));
        let path = path.trim_start_matches('.');
        tuning.complete(&mut spec);
        let vmi = self.vmi(plan, holder, &spec)?;
        if vmi.wanted(&Usage::default()).memory.is_zero() {
            plan.unpriced.push("it states no memory, and has no instance type".into());
            return Ok(());
        }
        let mut launcher = self.replicas(plan, path, tuning.launcher(&spec, &vmi))?;
        let one_pod = Usage::from([(Resource::PODS, Amount::ONE)]);
        let compute = launcher.containers.first().map(|(_, compute)| compute.plus(&one_pod));
        // A forecast has no container but KubeVirt's own.
        let own = compute.clone().unwrap_or_default();
        launcher.facts.role = Some(Box::new(Role::Launcher(Launcher {
            standing: Standing::Proven,
            compute,
            reported_overhead: Some(tuning.formula.overhead(&vmi)),
            support: launcher.facts.plain.excess_over(&own),
            ..Launcher::default()
        })));
        launcher.refusal = conflict.or(launcher.refusal);
        // KubeVirt supplies the limits that a native quota insists on.
        launcher.unstated.clear();
        launcher.vmi = Some(Box::new(vmi));
        plan.pods.push(launcher);
        if let Some(pod) = launcher::attachment(&spec) {
            let mut attachment = self.replicas(plan, path, pod)?;
            attachment.facts.role = Some(Box::new(Role::Attachment { launcher: Uid::default(), proven: true }));
            attachment.bound = true;
            plan.pods.push(attachment);
        }
        if ["domain.devices.tpm.persistent", "domain.firmware.bootloader.efi.persistent"]
            .iter()
            .any(|path| at(&spec, path) == true)
        {
            self.state_claim(plan);
        }
        Ok(())
    }

    /// Where KubeVirt keeps a VM's TPM and EFI state.
    fn state_claim(&mut self, plan: &mut Plan<'_>) {
        let draft = Draft {
            class: self.defaults.kubevirt.state_class.clone(),
            access: vec![AccessMode::ReadWriteOnce],
            volume: Some(VolumeMode::Filesystem),
            request: Some(Amount::mebibytes(10)),
            ..Draft::default()
        };
        let vm = plan.id().name.clone();
        if let Some(mut claim) =
            self.finish(plan, &format!("persistent-state-for-{vm}"), &ClaimView::default(), draft, true)
        {
            claim.facts.state_for = Some(vm);
            plan.claims.push(claim);
        }
    }
}
