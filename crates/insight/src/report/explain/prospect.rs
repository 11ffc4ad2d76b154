//! What an object that has no pod or claim would be charged for one.

use super::pricing::rule;
use crate::check::{InstanceType, Tuning};
use crate::world::World;
use serde_json::{Value, json};
use tollgate_api::proof::Keyring;
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::decode;
use tollgate_api::view::kubevirt::VmiView;
use tollgate_api::view::pod::PodView;
use tollgate_core::ledger::Charge;
use tollgate_core::pod::{Launcher, Pod, Role, Standing};
use tollgate_core::price::Verdict;
use tollgate_core::price::vm::{Member, Presence, Vm};
use tollgate_core::{Resource, Uid, claim};

/// The charge, and a sentence on how it was arrived at. Or why there is none.
pub(super) type Prospect = Result<(Charge, String), String>;

/// The API server fills requests in from limits in a pod, but not in a template.
fn as_created(mut spec: Value) -> Result<Pod, String> {
    for field in ["initContainers", "containers"] {
        let containers = spec.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten();
        for resources in containers.filter_map(|container| container.get_mut("resources")?.as_object_mut()) {
            let side = |name| resources.get(name).and_then(Value::as_object).cloned().unwrap_or_default();
            let requests = side("limits").into_iter().chain(side("requests")).collect();
            resources.insert("requests".into(), requests);
        }
    }
    Ok(decode::<PodView>(&json!({"spec": spec}).to_string())?.facts(&Keyring::default()))
}

pub(super) fn of_template(spec: &Value) -> Prospect {
    let pod = as_created(spec.clone())?;
    let caveat = "This is the price of one pod of its template, before any defaults from a LimitRange.";
    Ok((Charge { traits: pod.traits, usage: pod.plain }, caveat.into()))
}

pub(super) fn of_vm(world: &World, spec: &Value, instance_type: &Value) -> Prospect {
    let mut vmi = spec["template"]["spec"].clone();
    if spec["instancetype"].is_object() {
        let found = instance_type.get("spec").ok_or("its instance type cannot be read")?;
        decode::<InstanceType>(&found.to_string())?.apply(&mut vmi);
    }
    of_vmi(world, vmi)
}

/// Its launcher is forecast as `check` forecasts it.
pub(super) fn of_vmi(world: &World, mut spec: Value) -> Prospect {
    let (mode, tuning) = (world.engine().settings().mode, Tuning::default());
    tuning.complete(&mut spec);
    let vmi = decode::<VmiView>(&json!({"spec": spec}).to_string())?.facts()?;
    if vmi.resources.get(&Resource::MEMORY).is_zero() {
        return Err("it states no memory".into());
    }
    let forecast = tuning.launcher(&spec, &vmi);
    let launcher = Launcher {
        vmi: Uid::default(),
        standing: Standing::Proven,
        node: None,
        migration: None,
        compute: Some(as_created(json!({"containers": [forecast["containers"][0]]}))?.plain),
        admitted: None,
        reported_overhead: None,
    };
    let pod = Pod { role: Some(Box::new(Role::Launcher(launcher))), ..as_created(forecast)? };
    let (kubevirt, presence) = (Some(&tuning.formula), &Presence::Live);
    let vm = Vm { mode, kubevirt, presence, vmi: Some(&vmi), doubted: Default::default(), migrating: false };
    let Some(Verdict::Priced(usage)) =
        vm.quote(&[Member { pod: &pod, admitted: false }]).pop().map(|quote| quote.verdict)
    else {
        return Err("it has no launcher".into());
    };
    let caveat =
        format!("It has no launcher, so its price is forecast from its spec. In mode {mode:?} {}.", rule(mode));
    Ok((Charge { traits: pod.traits, usage }, caveat))
}

pub(super) fn of_data_volume(world: &World, spec: &Value) -> Prospect {
    let (catalog, by_profile) = (&world.engine().disks().catalog, spec["storage"].is_object());
    let view: ClaimView = decode(&json!({"spec": spec[if by_profile { "storage" } else { "pvc" }]}).to_string())?;
    let mut draft = view.draft();
    let asked = draft.request.ok_or("its size comes from its source")?;
    draft.volume = draft.volume.filter(|_| view.spec.volume_mode.is_some());
    let (class, size) = match by_profile.then(|| catalog.render(&draft).ok()).flatten() {
        Some(rendered) => (rendered.class, rendered.size.map_or(asked, |size| size.amount)),
        None => (draft.class.or_else(|| catalog.default_class().cloned()), asked),
    };
    let charge = Charge { traits: view.traits(), usage: claim::price(class.as_deref(), size) };
    Ok((charge, "Its claim does not exist yet, so this is the price of the claim that its spec describes.".into()))
}
