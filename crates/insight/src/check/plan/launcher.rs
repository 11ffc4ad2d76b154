//! Forecasts the pods that KubeVirt makes for a VMI, as far as they bear on a price.

use crate::check::tidy::{amount, at, items, set, text};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use tollgate_core::object::vm::{KubeVirt, Vmi};
use tollgate_core::{Amount, Name, Resource, Usage};

const EPHEMERAL: Amount = Amount::units(50_000_000);

/// The `configuration` of the KubeVirt resource.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tuning {
    #[serde(skip)]
    pub formula: KubeVirt,
    #[serde(rename = "vmStateStorageClass")]
    pub state_class: Option<Name>,
    developer_configuration: Ratios,
    virtual_machine_options: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ratios {
    cpu_allocation_ratio: usize,
    memory_overcommit: usize,
}

fn helper(name: &str, [cpu, memory]: [&str; 2], [cpu_limit, memory_limit]: [&str; 2], pinned: bool) -> Value {
    let limits = json!({"cpu": cpu_limit, "memory": memory_limit});
    let requests = if pinned { limits.clone() } else { json!({"cpu": cpu, "memory": memory}) };
    json!({"name": name, "resources": {"requests": requests, "limits": limits}})
}

/// The claims of a VMI's hotplugged volumes, or of its others, as a pod's volumes.
fn volumes(spec: &Value, hotplugged: bool) -> Vec<Value> {
    let mount = |volume: &Value| {
        let sources = ["persistentVolumeClaim", "dataVolume", "ephemeral.persistentVolumeClaim"];
        let source = sources.into_iter().map(|path| at(volume, path)).find(|source| !source.is_null())?;
        let claim = source["claimName"].as_str().or(source["name"].as_str())?;
        ((source["hotpluggable"] == true) == hotplugged).then(|| json!({"persistentVolumeClaim": {"claimName": claim}}))
    };
    items(&spec["volumes"]).iter().filter_map(mount).collect()
}

impl Tuning {
    /// Fills in the topology and the requests, as KubeVirt does when the VMI is created.
    pub fn complete(&self, spec: &mut Value) {
        let given = |spec: &Value, path: &str| amount(at(spec, path)).filter(|amount| !amount.is_zero());
        let counts = ["domain.cpu.sockets", "domain.cpu.cores", "domain.cpu.threads"];
        if counts.iter().all(|path| at(spec, path).is_null() || at(spec, path) == 0) {
            let cpus = given(spec, "domain.resources.limits.cpu").or(given(spec, "domain.resources.requests.cpu"));
            set(spec, &["domain", "cpu", "sockets"], cpus.map_or(1, Amount::ceil).min(u32::MAX.into()));
        }
        let stated = |spec: &Value, side: &str, name: &str| given(spec, &format!("domain.resources.{side}.{name}"));
        if let (None, Some(limit)) = (stated(spec, "requests", "cpu"), stated(spec, "limits", "cpu")) {
            set(spec, &["domain", "resources", "requests", "cpu"], limit.to_string());
        }
        // The VMI gets a request for memory only if that is to differ from its guest's.
        let percent = self.developer_configuration.memory_overcommit;
        let is_open = ["requests", "limits"].iter().all(|side| stated(spec, side, "memory").is_none());
        let guest = given(spec, "domain.memory.guest");
        let request = match guest {
            Some(guest) => (![0, 100].contains(&percent)).then(|| guest.times(100).part(percent).whole()),
            None => given(spec, "domain.memory.hugepages.pageSize"),
        };
        if let Some(request) = request.filter(|_| is_open) {
            set(spec, &["domain", "resources", "requests", "memory"], request.to_string());
        }
    }

    fn compute(&self, spec: &Value, vmi: &Vmi) -> Value {
        let (domain, asked) = (&spec["domain"], |resource| vmi.resources.get(&resource));
        let (guest, overhead) = (vmi.wanted(&Usage::default()), self.formula.overhead(vmi));
        let stated = |resource| Some(asked(resource)).filter(|amount| !amount.is_zero());
        let requested = stated(Resource::MEMORY).or(stated(Resource::MEMORY_LIMIT)).unwrap_or(guest.memory);
        let mut limits: BTreeMap<String, Amount> = BTreeMap::new();
        let passed = items(at(domain, "devices.gpus")).iter().chain(items(at(domain, "devices.hostDevices")));
        let own = ["devices.kubevirt.io/kvm", "devices.kubevirt.io/tun", "devices.kubevirt.io/vhost-net"];
        for device in passed.filter_map(|device| device["deviceName"].as_str()).chain(own) {
            *limits.entry(device.into()).or_default() += Amount::ONE;
        }
        let mut in_hugepages = Amount::ZERO;
        if let Some(size) = at(domain, "memory.hugepages.pageSize").as_str() {
            in_hugepages = requested.min(guest.memory);
            limits.insert(format!("hugepages-{size}"), in_hugepages);
        }
        let padded = |bytes: Amount| bytes.excess_over(in_hugepages) + overhead;
        let shared = at(domain, "resources.overcommitGuestOverhead") == true && in_hugepages.is_zero();
        let memory = if shared { requested } else { padded(requested) };
        let ratio = Some(self.developer_configuration.cpu_allocation_ratio).filter(|it| *it > 0).unwrap_or(10);
        let mut cpu = Some(asked(Resource::CPU)).filter(|cpu| !cpu.is_zero()).unwrap_or(guest.cpu.part(ratio));

        limits.extend(stated(Resource::CPU_LIMIT).map(|limit| ("cpu".into(), limit)));
        limits.extend(stated(Resource::MEMORY_LIMIT).map(|limit| ("memory".into(), padded(limit))));
        limits.extend(stated(Resource::EPHEMERAL_LIMIT).map(|limit| ("ephemeral-storage".into(), limit + EPHEMERAL)));
        if vmi.features.dedicated_cpus {
            cpu = guest.cpu + Amount::units((at(domain, "cpu.isolateEmulatorThread") == true).into());
            limits.extend([("cpu".into(), cpu), ("memory".into(), memory)]);
        }
        let requests =
            json!({"cpu": cpu, "memory": memory, "ephemeral-storage": asked(Resource::EPHEMERAL) + EPHEMERAL});
        json!({"name": "compute", "resources": {"requests": requests, "limits": limits}})
    }

    /// The spec of the launcher. Its first container is `compute`.
    pub fn launcher(&self, spec: &Value, vmi: &Vmi) -> Value {
        let (devices, pinned) = (at(spec, "domain.devices"), vmi.features.dedicated_cpus);
        let mut containers = vec![self.compute(spec, vmi)];
        let logs = devices["logSerialConsole"].as_bool();
        if devices["autoattachSerialConsole"] != false
            && logs.unwrap_or(self.virtual_machine_options["disableSerialConsoleLog"].is_null())
        {
            containers.push(helper("guest-console-log", ["5m", "35M"], ["15m", "60M"], pinned));
        }
        for volume in items(&spec["volumes"]).iter().filter(|volume| !volume["containerDisk"].is_null()) {
            let mut disk = helper(&format!("volume{}", text(&volume["name"])), ["1m", "1M"], ["10m", "40M"], pinned);
            set(&mut disk, &["resources", "requests", "ephemeral-storage"], EPHEMERAL.to_string());
            containers.push(disk);
        }
        let mut pod = json!({"containers": containers, "volumes": volumes(spec, false)});
        for key in ["priorityClassName", "affinity", "nodeSelector", "resourceClaims"] {
            spec.get(key).into_iter().for_each(|value| set(&mut pod, &[key], value.clone()));
        }
        pod
    }
}

/// The spec of the pod that brings a VMI's hotplugged disks, if it has any.
pub fn attachment(spec: &Value) -> Option<Value> {
    let volumes = Some(volumes(spec, true)).filter(|volumes| !volumes.is_empty())?;
    Some(json!({"containers": [helper("hotplug-disk", ["10m", "2M"], ["100m", "80M"], false)], "volumes": volumes}))
}
