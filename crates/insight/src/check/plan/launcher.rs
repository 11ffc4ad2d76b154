//! Forecasts the pods that KubeVirt makes for a VMI, as far as they bear on a price.

use crate::check::tidy::{amount, at, items, set, text};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use tollgate_core::limits::Limits;
use tollgate_core::object::vm::{KubeVirt, Vmi};
use tollgate_core::{Amount, Name, Resource, Usage};

const EPHEMERAL: Amount = Amount::units(50_000_000);
const RATIO_LABEL: &str = "alpha.kubevirt.io/auto-memory-limits-ratio";
const EVEN_PARITY: &str = "alpha.kubevirt.io/EmulatorThreadCompleteToEvenParity";

/// The limits that KubeVirt gives a launcher whose VMI states none.
#[derive(Clone, Copy, Debug, Default)]
pub struct AutoLimits {
    cpu: bool,
    /// So many times the request.
    memory: Option<Amount>,
}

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
    support_container_resources: Vec<Value>,
    #[serde(rename = "autoCPULimitNamespaceLabelSelector")]
    auto_cpu_limits: Option<LabelSelector>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ratios {
    cpu_allocation_ratio: usize,
    memory_overcommit: usize,
    use_emulation: bool,
    disabled_feature_gates: Vec<Name>,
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
    /// That of a stored KubeVirt resource, or the defaults.
    pub fn of(kubevirt: &Value) -> Self {
        let formula = tollgate_api::view::kubevirt::KubeVirtView::deserialize(kubevirt).map(|view| view.facts());
        Self {
            formula: formula.unwrap_or_default(),
            ..Self::deserialize(at(kubevirt, "spec.configuration")).unwrap_or_default()
        }
    }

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

    pub fn auto_limits(&self, limits: &Limits, namespace: &str) -> AutoLimits {
        let is_limited = |resource| limits.natives_in(namespace).any(|native| native.quota.names(&resource));
        let labels = limits.namespace(namespace).map(|namespace| &namespace.labels);
        let selector = self.auto_cpu_limits.as_ref().and_then(|it| tollgate_api::view::selector::read(it, "").ok());
        let ratio = labels.and_then(|labels| labels.get(RATIO_LABEL)?.parse().ok()).filter(|it| *it >= Amount::ONE);
        AutoLimits {
            cpu: is_limited(Resource::CPU_LIMIT) || selector.zip(labels).is_some_and(|(it, labels)| it.matches(labels)),
            memory: is_limited(Resource::MEMORY_LIMIT).then(|| ratio.unwrap_or(Amount::units(2))),
        }
    }

    /// With what the VMI reserves besides.
    pub fn overhead(&self, spec: &Value, vmi: &Vmi) -> Amount {
        let reserved = amount(at(spec, "domain.memory.reservedOverhead.addedOverhead")).unwrap_or_default();
        self.formula.overhead(vmi) + reserved.scaled(self.formula.ratio.unwrap_or(Amount::ONE), Amount::ONE).whole()
    }

    /// A container beside `compute`. An amount is empty where it has none.
    fn support(&self, (role, name): (&str, &str), asks: [&str; 2], limits: [&str; 2], pinned: bool) -> Value {
        let configured =
            self.support_container_resources.iter().find(|entry| entry["type"] == role).unwrap_or(&Value::Null);
        let side = |side: &str, defaults: [&str; 2]| {
            let amounts = ["cpu", "memory"].into_iter().zip(defaults).filter_map(|(resource, default)| {
                Some((resource, amount(&configured["resources"][side][resource]).or_else(|| default.parse().ok())?))
            });
            amounts.collect::<BTreeMap<_, Amount>>()
        };
        let (requests, limits) = (side("requests", asks), side("limits", limits));
        json!({"name": name, "resources": {"requests": if pinned { &limits } else { &requests }, "limits": limits}})
    }

    fn devices(&self, devices: &Value) -> BTreeMap<String, Amount> {
        let (interfaces, is_real) = (items(&devices["interfaces"]), !self.developer_configuration.use_emulation);
        let has_default = interfaces.is_empty() && devices["autoattachPodInterface"] != false;
        let has_virtio = has_default || interfaces.iter().any(|it| matches!(text(&it["model"]), "" | "virtio"));
        let own = [
            ("kvm", is_real),
            ("tun", has_default || !interfaces.is_empty()),
            ("vhost-net", has_virtio && is_real),
            ("vhost-vsock", devices["autoattachVSOCK"] == true),
        ];
        let own = own.into_iter().filter(|(_, needed)| *needed).map(|(name, _)| format!("devices.kubevirt.io/{name}"));
        let passed = items(&devices["gpus"]).iter().chain(items(&devices["hostDevices"]));
        let mut counts = BTreeMap::new();
        for device in passed.filter_map(|device| device["deviceName"].as_str().map(String::from)).chain(own) {
            *counts.entry(device).or_default() += Amount::ONE;
        }
        counts
    }

    fn compute(&self, spec: &Value, annotations: &Value, vmi: &Vmi, auto: AutoLimits) -> Value {
        let (domain, asked) = (&spec["domain"], |resource| vmi.resources.get(&resource));
        let (guest, overhead) = (vmi.wanted(&Usage::default()), self.overhead(spec, vmi));
        let stated = |resource| Some(asked(resource)).filter(|amount| !amount.is_zero());
        let requested = stated(Resource::MEMORY).or(stated(Resource::MEMORY_LIMIT)).unwrap_or(guest.memory);
        let (mut limits, mut in_hugepages) = (self.devices(&domain["devices"]), Amount::ZERO);
        if let Some(size) = at(domain, "memory.hugepages.pageSize").as_str() {
            in_hugepages = requested.min(guest.memory);
            limits.insert(format!("hugepages-{size}"), in_hugepages);
        }
        let padded = |bytes: Amount| bytes.excess_over(in_hugepages) + overhead;
        let shared = at(domain, "resources.overcommitGuestOverhead") == true && in_hugepages.is_zero();
        let memory = if shared { requested } else { padded(requested) };

        let io_threads = amount(at(domain, "ioThreads.supplementalPoolThreadCount")).unwrap_or_default();
        let ratio = Some(self.developer_configuration.cpu_allocation_ratio).filter(|it| *it > 0).unwrap_or(10);
        let threads = guest.cpu + io_threads;
        let (cpu, cpu_limit, memory_limit) = if vmi.features.dedicated_cpus {
            let evens_out = !annotations[EVEN_PARITY].is_null() && (threads + io_threads).ceil() % 2 == 0;
            let all = threads + Amount::units(if vmi.features.emulator_thread { 1 + i64::from(evens_out) } else { 0 });
            (all, Some(all), Some(requested))
        } else {
            let limit = stated(Resource::CPU_LIMIT).or(auto.cpu.then_some(threads));
            (stated(Resource::CPU).unwrap_or(threads.part(ratio)), limit, stated(Resource::MEMORY_LIMIT))
        };
        let memory_limit =
            memory_limit.map(padded).or(auto.memory.map(|ratio| memory.scaled(ratio, Amount::ONE).whole()));
        let ephemeral = stated(Resource::EPHEMERAL_LIMIT).map(|limit| limit + EPHEMERAL);
        let others = [("cpu", cpu_limit), ("memory", memory_limit), ("ephemeral-storage", ephemeral)];
        limits.extend(others.into_iter().filter_map(|(name, limit)| Some((name.into(), limit?))));
        let requests =
            json!({"cpu": cpu, "memory": memory, "ephemeral-storage": asked(Resource::EPHEMERAL) + EPHEMERAL});
        json!({"name": "compute", "resources": {"requests": requests, "limits": limits}})
    }

    /// The spec of the launcher. Its first container is `compute`.
    pub fn launcher(&self, spec: &Value, annotations: &Value, vmi: &Vmi, auto: AutoLimits) -> Value {
        let (devices, pinned) = (at(spec, "domain.devices"), vmi.features.dedicated_cpus || vmi.is_guaranteed());
        let (mut containers, mut first) = (vec![self.compute(spec, annotations, vmi, auto)], Vec::new());
        let logs = devices["logSerialConsole"].as_bool();
        if devices["autoattachSerialConsole"] != false
            && logs.unwrap_or(self.virtual_machine_options["disableSerialConsoleLog"].is_null())
        {
            let role = "guest-console-log";
            let mut log = self.support((role, role), ["5m", "35M"], ["15m", "60M"], pinned);
            set(&mut log, &["restartPolicy"], "Always");
            first.push(log);
        }
        // As an image volume, a container disk needs its container only until the launcher starts.
        let lasts = self.developer_configuration.disabled_feature_gates.iter().any(|gate| gate == "ImageVolume");
        for volume in items(&spec["volumes"]).iter().filter(|volume| !volume["containerDisk"].is_null()) {
            let name = format!("volume{}", text(&volume["name"]));
            let mut disk = self.support(("container-disk", &name), ["1m", "1M"], ["10m", "40M"], pinned);
            set(&mut disk, &["resources", "requests", "ephemeral-storage"], EPHEMERAL.to_string());
            if lasts { containers.push(disk) } else { first.push(disk) }
        }
        for shared in items(&devices["filesystems"]).iter().filter(|it| !it["virtiofs"].is_null()) {
            let name = format!("virtiofs-{}", text(&shared["name"]));
            containers.push(self.support(("virtiofs", &name), ["10m", "1M"], ["100m", "80M"], pinned));
        }
        let hooks = serde_json::from_str(text(&annotations["hooks.kubevirt.io/hookSidecars"])).unwrap_or_default();
        for index in 0..items(&hooks).len() {
            let limits = if pinned { ["200m", "64M"] } else { [""; 2] };
            containers.push(self.support(("sidecar", &format!("hook-sidecar-{index}")), [""; 2], limits, pinned));
        }
        let mut pod = json!({"containers": containers, "initContainers": first, "volumes": volumes(spec, false)});
        for key in ["priorityClassName", "affinity", "nodeSelector", "resourceClaims"] {
            spec.get(key).into_iter().for_each(|value| set(&mut pod, &[key], value.clone()));
        }
        pod
    }

    /// The spec of the pod that brings a VMI's hotplugged disks, if it has any.
    pub fn attachment(&self, spec: &Value) -> Option<Value> {
        let volumes = Some(volumes(spec, true)).filter(|volumes| !volumes.is_empty())?;
        let container = self.support(("hotplug-disk", "hotplug-disk"), ["10m", "2M"], ["100m", "80M"], false);
        Some(json!({"containers": [container], "volumes": volumes}))
    }
}
