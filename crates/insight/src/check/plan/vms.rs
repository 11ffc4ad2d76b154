//! VMs and VMIs: their disks, and the launcher of one that runs.

use super::{Plan, Planner, Refusal};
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

/// What an object describes, and where.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// The path of a VM's spec.
    Vm(&'static str),
    /// That of a VMI, or of a template for one.
    Vmi(&'static str),
}

/// Whether a VMI's spec has TPM or EFI state that outlasts it.
pub fn has_state(spec: &Value) -> bool {
    ["domain.devices.tpm.persistent", "domain.firmware.bootloader.efi.persistent"]
        .iter()
        .any(|path| at(spec, path) == true)
}

/// The claim that KubeVirt keeps that state in.
pub fn state_draft(class: Option<Name>) -> Draft {
    let (access, volume) = (vec![AccessMode::ReadWriteOnce], Some(VolumeMode::Filesystem));
    Draft { class, access, volume, request: Some(Amount::mebibytes(10)), ..Draft::default() }
}

impl Planner<'_> {
    pub(super) fn machine(&mut self, plan: &mut Plan<'_>, object: Value) -> Result<(), BadInput> {
        self.one_machine(
            plan,
            &object,
            if plan.id().kind == "VirtualMachine" { Shape::Vm("spec") } else { Shape::Vmi("") },
        )
    }

    pub(super) fn one_machine(&mut self, plan: &mut Plan<'_>, object: &Value, shape: Shape) -> Result<(), BadInput> {
        let (document, defaults) = (plan.document, self.defaults);
        let (is_vm, own, holder) = match shape {
            Shape::Vm(path) => (true, path, &*format!("{path}.template")),
            Shape::Vmi(path) => (false, "spec", path),
        };
        let machine: Machine = part(document, own, at(object, own))?;
        let mut spec = at(object, holder)["spec"].clone();
        if !spec.is_object() {
            return Err(document.bad(format!("{holder}.spec").trim_start_matches('.'), "is required"));
        }
        // Before the defaults, so that a wrong field is named as it was written.
        self.vmi(plan, holder, &spec)?;

        let preference = machine.preference.as_ref();
        let preferred = preference.and_then(|wanted| wanted.find(&document.id.namespace, &defaults.preferences));
        if let (Some(Matcher { name, .. }), None) = (preference, preferred) {
            let message = format!("{name:?} is unknown, so a storage class or devices that it prefers are not counted");
            self.warnings.push(document.warn(&format!("{own}.preference"), &message));
        }
        preferred.iter().for_each(|preferred| preferred.apply(&mut spec));
        for (path, template) in plan.list(object, &format!("{own}.dataVolumeTemplates"))? {
            self.disk(plan, &format!("{path}.spec"), template, preferred.and_then(|it| it.storage_class()))?;
            plan.also_makes("cdi.kubevirt.io", "DataVolume");
        }

        let runs = match machine.run_strategy {
            _ if !is_vm => !matches!(text(at(object, "status.phase")), "Succeeded" | "Failed"),
            Some(RunStrategy::Halted) => false,
            Some(RunStrategy::Manual) => {
                let started = at(object, "status.created") == true;
                if !started {
                    plan.undecided = true;
                    self.warnings.push(document.warn(&format!("{own}.runStrategy"), "it is not counted as starting"));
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
        self.launch(plan, holder, (spec, &at(object, holder)["metadata"]["annotations"]), conflict)?;
        let mut pods = std::mem::take(&mut plan.pods);
        let path = format!("{holder}.metadata");
        pods.first_mut().map_or(Ok(()), |launcher| plan.join_group(launcher, object, path.trim_start_matches('.')))?;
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
        (mut spec, annotations): (Value, &Value),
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
        let auto = tuning.auto_limits(self.limits, &plan.id().namespace);
        let mut launcher = self.replicas(plan, path, tuning.launcher(&spec, annotations, &vmi, auto))?;
        let one_pod = Usage::from([(Resource::PODS, Amount::ONE)]);
        let compute = launcher.containers.first().map(|(_, compute)| compute.plus(&one_pod));
        // A forecast has no container but KubeVirt's own.
        let own = compute.clone().unwrap_or_default();
        launcher.facts.role = Some(Box::new(Role::Launcher(Launcher {
            standing: Standing::Proven,
            compute,
            reported_overhead: Some(tuning.overhead(&spec, &vmi)),
            support: launcher.facts.plain.excess_over(&own),
            ..Launcher::default()
        })));
        launcher.refusal = conflict.or(launcher.refusal);
        launcher.vmi = Some(Box::new(vmi));
        plan.pods.push(launcher);
        if let Some(pod) = tuning.attachment(&spec) {
            let mut attachment = self.replicas(plan, path, pod)?;
            attachment.facts.role = Some(Box::new(Role::Attachment { launcher: Uid::default(), proven: true }));
            attachment.bound = true;
            plan.pods.push(attachment);
        }
        if has_state(&spec) {
            self.state_claim(plan);
        }
        Ok(())
    }

    fn state_claim(&mut self, plan: &mut Plan<'_>) {
        let draft = state_draft(self.defaults.kubevirt.state_class.clone());
        let vm = plan.id().name.clone();
        if let Some(mut claim) =
            self.finish(plan, &format!("persistent-state-for-{vm}"), &ClaimView::default(), draft, true)
        {
            claim.facts.state_for = Some(vm);
            plan.claims.push(claim);
        }
    }
}
