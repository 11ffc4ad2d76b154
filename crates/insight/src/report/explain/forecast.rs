//! What an object would be charged for the pod and the claims that it has yet to create.

use super::Fetched;
use super::explained::Explained;
use super::pricing::rule;
use super::prospect::{Fresh, Prospect};
use crate::check::{InstanceType, Preference, Tuning, has_state, state_draft};
use crate::report::{Figure, ObjectKind};
use crate::world::World;
use anyhow::Context;
use serde_json::{Value, json};
use tollgate_api::names::RECLAIMABLE;
use tollgate_api::proof::Keyring;
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::decode;
use tollgate_api::view::kubevirt::VmiView;
use tollgate_api::view::pod::PodView;
use tollgate_core::error::FieldError;
use tollgate_core::limits::ledger::Charge;
use tollgate_core::object::claim;
use tollgate_core::object::pod::{Gate, Launcher, Pod, Role, Standing};
use tollgate_core::price::vm::launchers::{Member, Presence, Vm};
use tollgate_core::reason::Verdict;
use tollgate_core::{Amount, Name, Resource, Usage};

/// The most missing replicas that advice is tried with.
const MOST_MISSING: u64 = 1000;

/// With a sentence on how it was arrived at. Or why there is none.
type Forecast = anyhow::Result<(Fresh, String)>;

impl Fresh {
    fn pod(world: &World, namespace: &Name, mut pod: Pod, own: &Usage) -> anyhow::Result<Self> {
        (pod.id.namespace, pod.gate) = (namespace.clone(), Gate::Ours);
        if let Some(wait) = world.engine().device_wait(&pod) {
            anyhow::bail!(wait);
        }
        let (usage, native) = (world.engine().with_devices(&pod, own), [(Resource::POD_COUNT, Amount::ONE)].into());
        Ok(Self { native: pod.plain.plus(&native), charge: Charge { scopes: pod.scopes, usage } })
    }

    fn with(mut self, count: &str) -> Self {
        self.native = self.native.plus(&[(Resource::named(count), Amount::ONE)].into());
        self
    }
}

/// How many pods a workload should have now.
fn pods_wanted(kind: ObjectKind, json: &Value) -> u64 {
    let (spec, status) = (&json["spec"], &json["status"]);
    match kind {
        ObjectKind::Deployment | ObjectKind::StatefulSet => spec["replicas"].as_u64().unwrap_or(1),
        ObjectKind::DaemonSet => status["desiredNumberScheduled"].as_u64().unwrap_or(0),
        ObjectKind::Job if spec["suspend"] != true => {
            let succeeded = status["succeeded"].as_u64().unwrap_or(0);
            // With no count of completions, the first success ends the making of pods.
            let open = if succeeded > 0 { 0 } else { u64::MAX };
            let left = spec["completions"].as_u64().map_or(open, |all| all.saturating_sub(succeeded));
            spec["parallelism"].as_u64().unwrap_or(1).min(left)
        }
        _ => 0,
    }
}

impl Prospect {
    pub fn of(world: &World, subject: &Explained<'_>) -> Self {
        let (kind, spec, mut prospect) = (subject.object.kind, &subject.json["spec"], Self::default());
        if matches!(kind, ObjectKind::Pod | ObjectKind::Claim) || subject.has_ended() {
            return prospect;
        }
        let existing = subject.own_pods().count() as u64;
        prospect.wanted = Some(pods_wanted(kind, subject.json)).filter(|wanted| *wanted > existing);
        if existing > 0 && prospect.wanted.is_none() {
            return prospect;
        }
        prospect.missing = prospect.wanted.map_or(1, |wanted| (wanted - existing).min(MOST_MISSING));
        let (namespace, tuning) = (&subject.object.namespace, Tuning::of(&subject.fetched.kubevirt));
        let template = if kind == ObjectKind::Vmi { subject.json } else { &spec["template"] };
        let pod = match kind {
            ObjectKind::DataVolume => None,
            ObjectKind::Vm | ObjectKind::Vmi => Some(machine(subject.fetched, template).and_then(|vmi| {
                if has_state(&vmi) && subject.claims.iter().all(|bill| bill.claim.state_for.is_none()) {
                    let claim = prospect.note("Its state claim", of_state(world, &tuning));
                    prospect.claims.extend(claim);
                }
                let (pod, caveat) = of_vmi(world, namespace, &tuning, vmi, &template["metadata"]["annotations"])?;
                Ok((
                    if kind == ObjectKind::Vm { pod.with("count/virtualmachineinstances.kubevirt.io") } else { pod },
                    caveat,
                ))
            })),
            _ => Some(of_template(world, namespace, &template["spec"])),
        };
        prospect.pod = pod.and_then(|forecast| prospect.note("It", forecast));
        let borrows = template["metadata"]["labels"][RECLAIMABLE] == "true";
        prospect.pod.iter_mut().for_each(|pod| pod.charge.scopes.reclaimable = borrows);
        for (name, spec) in claim_specs(subject) {
            let key = (subject.object.namespace.clone(), name.as_str().into());
            if world.engine().volumes.claim_named(&key).is_none() {
                let claim = prospect.note(&format!("Claim {name}"), of_claim(world, &name, &spec));
                prospect.claims.extend(claim);
            }
        }
        prospect
    }

    fn note(&mut self, what: &str, forecast: Forecast) -> Option<Fresh> {
        let (fresh, caveat) = match forecast {
            Ok((fresh, caveat)) => (Some(fresh), caveat),
            Err(why) => (None, format!("{what} cannot be priced yet: {why}.")),
        };
        self.incomplete |= fresh.is_none();
        self.caveats.push(caveat);
        fresh
    }
}

/// The claims that it needs next, by name, each described as a DataVolume's spec describes one.
fn claim_specs(subject: &Explained<'_>) -> Vec<(String, Value)> {
    let (own, spec) = (&subject.object.name, &subject.json["spec"]);
    let templates = |field: &str| spec[field].as_array().into_iter().flatten();
    let name = |template: &Value| template["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    match subject.object.kind {
        ObjectKind::DataVolume => vec![(own.to_string(), spec.clone())],
        ObjectKind::Vm => {
            templates("dataVolumeTemplates").map(|template| (name(template), template["spec"].clone())).collect()
        }
        ObjectKind::StatefulSet => {
            let first = spec["ordinals"]["start"].as_u64().unwrap_or(0);
            let mut pods = (first..u64::MAX).map(|ordinal| format!("{own}-{ordinal}"));
            let next = pods.find(|pod| subject.pods.iter().all(|bill| bill.pod.id.name != *pod)).unwrap_or_default();
            let claim = |template: &Value| (format!("{}-{next}", name(template)), json!({"pvc": template["spec"]}));
            templates("volumeClaimTemplates").map(claim).collect()
        }
        _ => Vec::new(),
    }
}

/// The API server fills requests in from limits in a pod, but not in a template.
fn as_created(mut spec: Value) -> Result<Pod, FieldError> {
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

fn of_template(world: &World, namespace: &Name, spec: &Value) -> Forecast {
    let pod = as_created(spec.clone())?;
    let caveat = "A new pod is priced from its template, before any defaults from a LimitRange.";
    Ok((Fresh::pod(world, namespace, pod.clone(), &pod.plain)?, caveat.into()))
}

/// The spec of the VMI that a VM's template makes, or of a VMI as it is.
fn machine(fetched: &Fetched, template: &Value) -> anyhow::Result<Value> {
    let mut vmi = template["spec"].clone();
    if let Some(preferred) = fetched.preference.get("spec") {
        decode::<Preference>(&preferred.to_string())?.apply(&mut vmi);
    }
    if fetched.object["spec"]["instancetype"].is_object() {
        let found = fetched.related.get("spec").context("its instance type cannot be read")?;
        decode::<InstanceType>(&found.to_string())?.apply(&mut vmi);
    }
    Ok(vmi)
}

/// Its launcher is forecast as `check` forecasts it.
fn of_vmi(world: &World, namespace: &Name, tuning: &Tuning, mut spec: Value, annotations: &Value) -> Forecast {
    let mode = world.engine().limits.settings().mode;
    tuning.complete(&mut spec);
    let vmi = decode::<VmiView>(&json!({"spec": spec}).to_string())?.facts(&Keyring::default())?;
    if vmi.wanted(&Usage::default()).memory.is_zero() {
        anyhow::bail!("it states no memory");
    }
    let forecast = tuning.launcher(&spec, annotations, &vmi, tuning.auto_limits(world.engine().limits, namespace));
    let compute = as_created(json!({"containers": [forecast["containers"][0]]}))?.plain;
    let whole = as_created(forecast)?;
    let support = whole.plain.excess_over(&compute);
    let launcher = Launcher {
        standing: Standing::Proven,
        compute: Some(compute),
        support,
        reported_overhead: Some(tuning.overhead(&spec, &vmi)),
        ..Launcher::default()
    };
    let pod = Pod { role: Some(Box::new(Role::Launcher(launcher))), ..whole };
    let (kubevirt, presence) = (Some(&tuning.formula), &Presence::Live);
    let vm = Vm { mode, kubevirt, presence, vmi: Some(&vmi), doubted: Default::default(), migrations: &[] };
    let Some(Verdict::Priced(usage)) =
        vm.quote(&[Member { pod: &pod, admitted: false }]).pop().map(|quote| quote.verdict)
    else {
        anyhow::bail!("it has no launcher");
    };
    let caveat =
        format!("It has no launcher, so its price is forecast from its spec. In mode {mode:?} {}.", rule(mode));
    Ok((Fresh::pod(world, namespace, pod, &usage)?, caveat))
}

fn of_claim(world: &World, name: &str, spec: &Value) -> Forecast {
    let (catalog, by_profile) = (&world.engine().volumes.catalog, spec["storage"].is_object());
    let view: ClaimView = decode(&json!({"spec": spec[if by_profile { "storage" } else { "pvc" }]}).to_string())?;
    let mut draft = view.draft();
    let asked = draft.request.context("its size comes from its source")?;
    draft.volume = draft.volume.filter(|_| view.spec.volume_mode.is_some());
    let (class, size) = match by_profile.then(|| catalog.render(&draft).ok()).flatten() {
        Some(rendered) => (rendered.class, rendered.size.map_or(asked, |size| size.amount)),
        None => (draft.class.or_else(|| catalog.default_class().cloned()), asked),
    };
    let charge = Charge { scopes: view.scopes(), usage: claim::price(class.as_deref(), size) };
    let caveat =
        format!("Claim {name} does not exist yet, and would cost {}.", Figure::of(&Resource::STORAGE, size).text);
    Ok((Fresh { native: charge.usage.clone(), charge }, caveat))
}

fn of_state(world: &World, tuning: &Tuning) -> Forecast {
    let draft = state_draft(tuning.state_class.clone());
    let storage = json!({"storageClassName": draft.class, "accessModes": ["ReadWriteOnce"], "volumeMode": "Filesystem", "resources": {"requests": {"storage": draft.request}}});
    of_claim(world, "for its TPM or EFI state", &json!({"storage": storage}))
}
