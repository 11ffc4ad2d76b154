//! What the user's VMs, disks and pods should cost, by the manual.
//!
//! It goes by who wrote an object and by the names that the controllers give, and shares no rule with the engine.

use super::recording::{Author, Verb, Write, list, text};
use anyhow::{Context, Result};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use tollgate_api::proof::Keyring;
use tollgate_core::settings::Mode;
use tollgate_core::{Amount, Name, Resource, Usage};

/// A namespace, and a name in it.
type Path = (String, String);

struct Known {
    creator: Author,
    object: Value,
    /// The disk that it is or serves, as first found. A helper outlives the objects that show it.
    disk: Option<Path>,
    /// A worker stays free once a VM has referred to its disk.
    for_a_vm: bool,
}

#[derive(Default)]
pub struct Due {
    objects: BTreeMap<String, Known>,
    /// The size of each disk: its own claim's, or before that its first helper's.
    sizes: BTreeMap<Path, Amount>,
}

fn path(object: &Value) -> Path {
    (text(object, "/metadata/namespace").into(), text(object, "/metadata/name").into())
}

fn owner<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    list(object, "/metadata/ownerReferences").iter().find(|owner| owner["kind"] == kind)
}

fn amount(object: &Value, pointer: &str) -> Result<Option<Amount>> {
    let written = object.pointer(pointer).map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into));
    written.map(|written| written.parse().with_context(|| format!("{pointer} is no quantity"))).transpose()
}

/// The guest's size, with the dedicated I/O threads and the memory that its owner reserves on top.
pub fn vm_price(vmi: &Value, mode: Mode) -> Result<Usage> {
    let domain = &vmi["spec"]["domain"];
    let stated = |name: &str| -> Result<Option<Amount>> {
        Ok(amount(domain, &format!("/resources/limits/{name}"))?
            .or(amount(domain, &format!("/resources/requests/{name}"))?))
    };
    let counts = ["sockets", "cores", "threads"].map(|part| domain["cpu"][part].as_i64());
    let vcpus = counts.iter().flatten().copied().reduce(|one, other| one * other).map(Amount::units);
    let cpu = vcpus.or(stated("cpu")?).unwrap_or(Amount::ONE);
    let memory = amount(domain, "/memory/guest")?.or(stated("memory")?).context("the VMI states no memory")?;
    let threads = amount(domain, "/ioThreads/supplementalPoolThreadCount")?;
    let threads = threads.filter(|_| domain["cpu"]["dedicatedCpuPlacement"] == true).unwrap_or_default();
    let added = amount(domain, "/memory/reservedOverhead/addedOverhead")?.unwrap_or_default();
    Ok(match mode {
        Mode::DedicatedVirtualResources => {
            Usage::from([(Resource::VM_CPU, cpu + threads), (Resource::VM_MEMORY, memory + added)])
        }
        _ => Usage::from([
            (Resource::CPU, cpu + threads),
            (Resource::MEMORY, memory + added),
            (Resource::PODS, Amount::ONE),
        ]),
    })
}

impl Due {
    pub fn note(&mut self, write: &Write) -> Result<()> {
        let (object, uid) = (write.object.clone(), text(&write.object, "/metadata/uid"));
        if write.removes() {
            self.objects.remove(uid);
            return Ok(());
        }
        let creator = if write.verb == Verb::Create { write.by } else { Author::Other };
        let mut known =
            self.objects.remove(uid).unwrap_or(Known { creator, object: Value::Null, disk: None, for_a_vm: false });
        known.object = object;
        known.disk = known.disk.take().or_else(|| self.disk_of(&known));
        if let (Some(disk), "PersistentVolumeClaim") = (&known.disk, write.kind()) {
            let size = amount(&known.object, "/spec/resources/requests/storage")?.unwrap_or_default();
            if *disk == path(&known.object) || !self.sizes.contains_key(disk) {
                self.sizes.insert(disk.clone(), size);
            }
        }
        self.objects.insert(uid.into(), known);

        let used: BTreeSet<Path> = self.all("VirtualMachine").flat_map(|vm| disks_of(&vm.object)).collect();
        for known in self.objects.values_mut() {
            known.for_a_vm |= known.disk.as_ref().is_some_and(|disk| used.contains(disk));
        }
        Ok(())
    }

    fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Known> {
        self.objects.values().filter(move |known| known.object["kind"] == kind)
    }

    fn disk_of(&self, Known { creator, object, .. }: &Known) -> Option<Path> {
        let (namespace, name) = path(object);
        let is_claim = object["kind"] == "PersistentVolumeClaim";
        let of_claim =
            |claim: Path| self.all("PersistentVolumeClaim").find(|it| path(&it.object) == claim)?.disk.clone();
        let annotated = |key: &str| {
            let (namespace, name) =
                object["metadata"]["annotations"][format!("cdi.kubevirt.io/{key}")].as_str()?.split_once('/')?;
            Some((namespace.to_owned(), name.to_owned()))
        };
        let data_volume = || owner(object, "DataVolume").map(|owner| (namespace.clone(), text(owner, "/name").into()));
        match creator {
            _ if object["kind"] == "DataVolume" => Some((namespace, name)),
            Author::VirtController if is_claim => {
                let vm = owner(object, "VirtualMachine").or_else(|| owner(object, "VirtualMachineInstance"))?;
                Some((namespace, format!("state of {}", text(vm, "/name"))))
            }
            Author::CdiController if is_claim => {
                let named = self.objects.iter().find(|(uid, _)| name.contains(*uid)).map(|(_, known)| known);
                let served = owner(object, "Pod").and_then(|pod| self.objects.get(text(pod, "/uid"))).or(named);
                served.and_then(|served| served.disk.clone()).or_else(data_volume)
            }
            Author::CdiController if object["kind"] == "Pod" => {
                let mut mounted =
                    list(object, "/spec/volumes").iter().map(|it| text(it, "/persistentVolumeClaim/claimName"));
                (annotated("ownedByDataVolume").or_else(data_volume))
                    .or_else(|| of_claim(annotated("storage.ownerRef")?))
                    .or_else(|| mounted.find_map(|claim| of_claim((namespace.clone(), claim.into()))))
            }
            _ => is_claim.then_some((namespace, name)),
        }
    }

    pub fn is_controllers(&self, uid: &str) -> bool {
        self.is_helper(uid) || self.objects.get(uid).is_some_and(|known| known.creator != Author::Other)
    }

    /// Whether a pod or claim only serves something that has paid.
    pub fn is_helper(&self, uid: &str) -> bool {
        let Some(Known { creator, object, disk, for_a_vm }) = self.objects.get(uid) else { return false };
        match (text(object, "/kind"), creator) {
            ("PersistentVolumeClaim", Author::CdiController) => disk.as_ref().is_some_and(|disk| *disk != path(object)),
            ("Pod", Author::CdiController) => *for_a_vm,
            ("Pod", Author::VirtController) => owner(object, "Pod").is_some(),
            ("Pod", Author::Other) => {
                owner(object, "Job").is_some_and(|job| text(job, "/name").starts_with("recover-"))
            }
            _ => false,
        }
    }

    /// By namespace.
    pub fn usage(&self, mode: Mode) -> Result<BTreeMap<Name, Usage>> {
        let mut all: BTreeMap<Name, Usage> = BTreeMap::new();
        let mut add = |namespace: &str, usage: Usage| {
            let total = all.entry(namespace.into()).or_default();
            *total = total.plus(&usage);
        };
        let disks: BTreeSet<&Path> =
            self.all("PersistentVolumeClaim").filter_map(|claim| claim.disk.as_ref()).collect();
        for disk in disks {
            add(&disk.0, Usage::from([(Resource::CLAIMS, Amount::ONE), (Resource::STORAGE, self.sizes[disk])]));
        }
        let (one_object, mut vms) = (Usage::from([(Resource::POD_COUNT, Amount::ONE)]), BTreeMap::new());
        for Known { creator, object, .. } in
            self.all("Pod").filter(|pod| !self.is_helper(text(&pod.object, "/metadata/uid")))
        {
            let (namespace, runs) =
                (text(object, "/metadata/namespace"), !matches!(text(object, "/status/phase"), "Succeeded" | "Failed"));
            if let Some(vmi) = owner(object, "VirtualMachineInstance").filter(|_| *creator == Author::VirtController) {
                *vms.entry((namespace, text(vmi, "/uid"))).or_insert(false) |= runs;
            } else if runs {
                let pod = tollgate_api::view::pod::read(&object.to_string(), &Keyring::default())
                    .map_err(anyhow::Error::msg)?;
                add(namespace, pod.plain.plus(&one_object));
            } else if *creator != Author::CdiController {
                add(namespace, one_object.clone());
            }
        }
        for ((namespace, vmi), runs) in vms {
            add(namespace, one_object.clone());
            if runs {
                add(namespace, vm_price(&self.objects.get(vmi).context("a launcher runs with no VMI")?.object, mode)?);
            }
        }
        Ok(all)
    }
}

fn disks_of(vm: &Value) -> impl Iterator<Item = Path> {
    let volumes =
        list(vm, "/spec/template/spec/volumes").iter().filter(|_| vm["metadata"]["deletionTimestamp"].is_null());
    let names =
        volumes.flat_map(|volume| ["/dataVolume/name", "/persistentVolumeClaim/claimName"].map(|at| text(volume, at)));
    names.map(|name| (text(vm, "/metadata/namespace").into(), name.into()))
}
