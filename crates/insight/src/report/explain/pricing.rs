//! Tells how a price came about. The amounts are the engine's; only the words are made here.

use super::explained::Explained;
use crate::report::usage::notable;
use crate::report::{Cost, Figure, ObjectKind, waiver};
use crate::world::World;
use serde_json::Value;
use tollgate_api::view::{Requirements, decode};
use tollgate_core::object::pod::{Launcher, Role, Standing};
use tollgate_core::settings::Mode;
use tollgate_core::view::{ClaimBill, PodBill, Position};
use tollgate_core::{Resource, Usage};

fn line(usage: &Usage) -> String {
    Cost::line(&Cost::list(usage))
}

pub(super) fn of(world: &World, subject: &Explained<'_>) -> Vec<String> {
    let mut sentences = subject.prospect.caveats.clone();
    let alone = subject.pods.len() + subject.claims.len() == 1;
    let is_plain = |bill: &&PodBill<'_>| bill.pod.role.is_none() && bill.position != Position::Over;
    let plain: Vec<_> = subject.pods.iter().filter(is_plain).collect();
    match &plain[..] {
        [] => {}
        [_] => sentences.push("A plain pod costs its requests and limits, as in a native ResourceQuota.".into()),
        [first, ..] if plain.iter().all(|bill| bill.charge.usage == first.charge.usage) => sentences.push(format!(
            "Each of its {} pods costs its requests and limits: {}.",
            plain.len(),
            line(&first.charge.usage)
        )),
        _ => sentences.push(format!("Each of its {} pods costs its requests and limits.", plain.len())),
    }
    if subject.object.kind == ObjectKind::Pod && !plain.is_empty() {
        sentences.extend(of_containers(&subject.json["spec"]));
    }
    for bill in &subject.pods {
        let name =
            if subject.object.kind == ObjectKind::Pod { "It".into() } else { format!("Pod {}", bill.pod.id.name) };
        sentences.extend(of_pod(world, bill, &name));
    }
    for bill in &subject.claims {
        let is_itself = alone && subject.object.kind == ObjectKind::Claim;
        sentences.push(of_claim(
            world,
            bill,
            &if is_itself { "It".into() } else { format!("Claim {}", bill.claim.id.name) },
        ));
    }
    sentences
}

/// The parts of a plain pod's price, if it has several.
fn of_containers(spec: &Value) -> Vec<String> {
    let asks = |resources: &Value| {
        decode::<Requirements>(&resources.to_string()).map(|asked| asked.usage()).unwrap_or_default()
    };
    let mut parts = Vec::new();
    for (field, is_init) in [("initContainers", true), ("containers", false)] {
        parts.extend(spec[field].as_array().into_iter().flatten().map(|container| {
            let (name, asked) = (container["name"].as_str().unwrap_or_default(), line(&asks(&container["resources"])));
            match is_init && container["restartPolicy"] != "Always" {
                true => format!("Init container {name} asks for {asked}; it counts only where it is the peak."),
                false => format!("Container {name} asks for {asked}."),
            }
        }));
    }
    let own = asks(&spec["resources"]);
    parts.extend(
        (!own.is_empty()).then(|| format!("The pod's own resources stand in for its containers': {}.", line(&own))),
    );
    let overhead = asks(&serde_json::json!({"requests": spec["overhead"]}));
    parts.extend((!overhead.is_empty()).then(|| format!("Its runtime class adds {}.", line(&overhead))));
    if parts.len() > 1 { parts } else { Vec::new() }
}

fn of_pod(world: &World, bill: &PodBill<'_>, name: &str) -> Vec<String> {
    match (bill.pod.role.as_deref(), &bill.waiver) {
        _ if bill.position == Position::Over => Vec::new(),
        (Some(Role::Launcher(launcher)), _) => of_launcher(world, bill, launcher, name),
        (Some(Role::Attachment { proven: true, .. }), _) => {
            vec![format!("{name} attaches hotplugged disks. A VM pays for one launcher's set of those.")]
        }
        (Some(Role::Attachment { .. }), _) => {
            vec![format!("{name} has no valid proof that KubeVirt created it, so it is charged as a plain pod.")]
        }
        (Some(Role::Malformed(why)), _) => vec![format!("{name} cannot be read in full: {why}.")],
        (_, Some(Err(why))) => vec![format!("{name} looks like a CDI worker, but is charged as a plain pod: {why}.")],
        _ => Vec::from_iter(
            waiver::of_worker(world, bill).map(|waiver| format!("{name} is free, as {}.", waiver.message)),
        ),
    }
}

pub(super) fn rule(mode: Mode) -> &'static str {
    match mode {
        Mode::DedicatedVirtualResources => "a VM costs its guest's size, under the /vmi names",
        Mode::VirtualResources => "a VM costs its guest's size",
        Mode::VmiPodUsage => "a VM costs what its launcher pod asks for",
        Mode::GuestEffectiveResources => "a VM costs its compute container, less KubeVirt's memory overhead",
        Mode::IgnoreVmiCalculator => "each launcher is charged as a plain pod",
    }
}

fn of_launcher(world: &World, bill: &PodBill<'_>, launcher: &Launcher, name: &str) -> Vec<String> {
    let (engine, mode) = (world.engine(), world.engine().limits.settings().mode);
    let spared = engine.price_unshared(bill.pod).map(|alone| alone.excess_over(&bill.charge.usage)).unwrap_or_default();
    if !spared.is_empty() {
        return vec![format!(
            "{name} stands beside another launcher, as in a migration. A VM costs its largest, so this one adds {}.",
            line(&bill.charge.usage)
        )];
    }
    let size = bill.guest.map(|guest| {
        let (cpu, memory) = (Figure::of(&Resource::CPU, guest.cpu), Figure::of(&Resource::MEMORY, guest.memory));
        format!(" with {} vCPU and {} of memory", cpu.text, memory.text)
    });
    let mut sentences = vec![
        format!("{name} runs a guest{}.", size.unwrap_or_else(|| " of unknown size".into())),
        format!("In mode {mode:?} {}.", rule(mode)),
    ];
    if bill.charge.usage != bill.pod.plain {
        sentences.push(format!(
            "As a plain pod it would cost {}.",
            line(&notable(world, &bill.pod.id.namespace, &bill.pod.plain))
        ));
    }
    sentences.extend(
        match launcher.standing {
            Standing::Proven => None,
            Standing::Resized => Some("It was resized since KubeVirt made it, so it has the VM price only while it is no larger than a real launcher."),
            Standing::Unproven => Some("Tollgate did not see it created, so it has the VM price only while it is no larger than a real launcher."),
            Standing::Lost => Some("Its proof that KubeVirt made it is missing or wrong, so it pays the larger of its two prices."),
        }
        .map(String::from),
    );
    sentences
}

fn of_claim(world: &World, bill: &ClaimBill<'_>, name: &str) -> String {
    let size = Figure::of(&Resource::STORAGE, bill.claim.size).text;
    match (waiver::of_claim(world, bill), &bill.waiver) {
        (Some(waiver), _) => format!("{name} is free, as {}.", waiver.message),
        (_, Some(Err(why))) if bill.claim.state_for.is_none() => {
            format!("{name} looks like a helper claim, but is charged its full {size}: {why}.")
        }
        _ => format!("{name} costs its size, {size}."),
    }
}
