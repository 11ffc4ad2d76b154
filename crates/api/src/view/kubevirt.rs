//! KubeVirt's VMIs, migrations and configuration.

use super::meta::Meta;
use super::{Number, Requirements, nullable};
use crate::names::annotation;
use crate::names::kubevirt::OVERHEAD_ANNOTATION;
use crate::proof::Keyring;
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;
use tollgate_core::error::FieldError;
use tollgate_core::object::vm::{Features, KubeVirt, Migration, Reported, Vmi};
use tollgate_core::{Amount, Name, Uid};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct VmiView {
    pub metadata: Meta,
    #[serde(deserialize_with = "nullable")]
    spec: Spec,
    #[serde(deserialize_with = "nullable")]
    status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    domain: Domain,
    architecture: Name,
    #[serde(deserialize_with = "nullable")]
    volumes: Vec<Volume>,
    liveness_probe: Option<Probe>,
    readiness_probe: Option<Probe>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Domain {
    cpu: Option<Cpu>,
    memory: Option<Memory>,
    #[serde(deserialize_with = "nullable")]
    resources: Requirements,
    #[serde(deserialize_with = "nullable")]
    devices: Devices,
    launch_security: Option<LaunchSecurity>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Cpu {
    sockets: u32,
    cores: u32,
    threads: u32,
    dedicated_cpu_placement: bool,
    isolate_emulator_thread: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Memory {
    guest: Option<Number>,
    guest_requested: Option<Number>,
    memory_overhead: Option<Number>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Devices {
    autoattach_graphics_device: Option<bool>,
    host_devices: Vec<IgnoredAny>,
    gpus: Vec<IgnoredAny>,
    interfaces: Vec<Interface>,
    tpm: Option<Tpm>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Interface {
    sriov: Option<IgnoredAny>,
    binding: Option<super::pod::Named>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Tpm {
    enabled: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct LaunchSecurity {
    sev: Option<IgnoredAny>,
    snp: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    downward_metrics: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Probe {
    exec: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    node_name: Name,
    memory: Option<Memory>,
    #[serde(rename = "currentCPUTopology")]
    current_cpu_topology: Option<Cpu>,
    migration_state: Option<MigrationState>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MigrationState {
    migration_uid: Option<Uid>,
    completed: bool,
}

impl Cpu {
    fn count(&self) -> Option<Amount> {
        let counts = [self.sockets, self.cores, self.threads].into_iter().filter(|count| *count > 0);
        counts.fold(None, |product, count| Some(product.unwrap_or(Amount::ONE).times(count.into()).bounded()))
    }
}

fn positive(number: Option<Number>) -> Option<Amount> {
    number.map(|number| number.0).filter(|amount| *amount > Amount::ZERO)
}

impl VmiView {
    pub fn facts(&self, keys: &Keyring) -> Result<Vmi, FieldError> {
        let (spec, domain, devices) = (&self.spec, &self.spec.domain, &self.spec.domain.devices);
        let guest = domain.memory.as_ref().and_then(|memory| memory.guest);
        if guest.is_some_and(|guest| guest.0 < Amount::ZERO) {
            return Err(FieldError::new("spec.domain.memory.guest", "must not be negative"));
        }
        if let Some((resource, _)) = domain.resources.entries().find(|(_, amount)| *amount < Amount::ZERO) {
            return Err(FieldError::new(format!("spec.domain.resources.{resource}"), "must not be negative"));
        }
        let probes = [&spec.liveness_probe, &spec.readiness_probe].into_iter().flatten();
        let features = Features {
            headless: devices.autoattach_graphics_device == Some(false),
            arm64: spec.architecture == "arm64",
            passthrough: !devices.host_devices.is_empty()
                || !devices.gpus.is_empty()
                || devices.interfaces.iter().any(|interface| interface.sriov.is_some()),
            downward_metrics: spec.volumes.iter().any(|volume| volume.downward_metrics.is_some()),
            exec_probes: probes.map(|probe| u8::from(probe.exec.is_some())).sum(),
            encrypted_memory: domain
                .launch_security
                .as_ref()
                .is_some_and(|kind| kind.sev.is_some() || kind.snp.is_some()),
            tpm: devices.tpm.as_ref().is_some_and(|tpm| tpm.enabled != Some(false)),
            dedicated_cpus: domain.cpu.as_ref().is_some_and(|cpu| cpu.dedicated_cpu_placement),
            emulator_thread: domain
                .cpu
                .as_ref()
                .is_some_and(|cpu| cpu.dedicated_cpu_placement && cpu.isolate_emulator_thread),
            binding_plugins: devices
                .interfaces
                .iter()
                .filter_map(|interface| Some(interface.binding.as_ref()?.name.clone()))
                .collect(),
        };
        let (meta, reported) = (&self.metadata, self.status.memory.as_ref());
        let opened = |text| keys.open_grown(text, meta.uid);
        Ok(Vmi {
            topology: domain.cpu.as_ref().and_then(Cpu::count),
            guest_memory: positive(guest),
            resources: domain.resources.usage(),
            features,
            status: Reported {
                cpu: self.status.current_cpu_topology.as_ref().and_then(Cpu::count),
                memory: positive(reported.and_then(|memory| memory.guest_requested)),
                overhead: positive(reported.and_then(|memory| memory.memory_overhead)),
            },
            node: Some(self.status.node_name.clone()).filter(|name| !name.is_empty()),
            as_created: self.metadata.generation <= 1,
            sets_overhead_annotation: self.metadata.annotations.contains_key(OVERHEAD_ANNOTATION),
            migration: self
                .status
                .migration_state
                .as_ref()
                .filter(|state| !state.completed)
                .and_then(|state| state.migration_uid),
            accepted: meta.annotation(annotation::GROWN).and_then(opened),
            deferred: meta.annotation(annotation::DEFERRED_GROWTH).and_then(|text| serde_json::from_str(text).ok()),
        })
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct MigrationView {
    metadata: Meta,
    spec: MigrationSpec,
    status: Option<MigrationStatus>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MigrationSpec {
    vmi_name: Name,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct MigrationStatus {
    phase: Name,
}

impl MigrationView {
    pub fn facts(self) -> Migration {
        let ended = self.status.is_some_and(|status| matches!(status.phase.as_str(), "Succeeded" | "Failed"));
        Migration { namespace: self.metadata.namespace, vmi_name: self.spec.vmi_name, ended }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct KubeVirtView {
    spec: KubeVirtSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct KubeVirtSpec {
    configuration: Configuration,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Configuration {
    additional_guest_memory_overhead_ratio: Name,
    network: Network,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Network {
    binding: BTreeMap<Name, Binding>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Binding {
    compute_resource_overhead: Requirements,
}

impl KubeVirtView {
    pub fn facts(self) -> KubeVirt {
        let configuration = self.spec.configuration;
        let memory = |(name, binding): (Name, Binding)| {
            Some((name, positive(binding.compute_resource_overhead.requests.get("memory").copied())?))
        };
        KubeVirt {
            ratio: configuration.additional_guest_memory_overhead_ratio.parse().ok(),
            binding_memory: configuration.network.binding.into_iter().filter_map(memory).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::decode;
    use serde_json::json;
    use tollgate_core::Usage;

    fn read(domain: serde_json::Value) -> Result<Vmi, FieldError> {
        decode::<VmiView>(&json!({"spec": {"domain": domain}}).to_string())?.facts(&Keyring::default())
    }

    #[test]
    fn the_guest_size_is_the_first_that_is_set() {
        let resources = json!({"requests": {"cpu": 1.5, "memory": "2Gi"}, "limits": {"cpu": 3, "memory": "3Gi"}});
        for (domain, cpu, memory) in [
            (
                json!({"cpu": {"sockets": 2, "cores": 3}, "memory": {"guest": "1Gi"}, "resources": resources}),
                "6",
                "1Gi",
            ),
            (json!({"cpu": {"model": "host"}, "resources": resources}), "1500m", "2Gi"),
            (json!({"resources": {"limits": resources["limits"]}}), "3", "3Gi"),
        ] {
            let guest = read(domain).unwrap().wanted(&Usage::default());
            assert_eq!((guest.cpu.to_string(), guest.memory.as_bytes()), (cpu.into(), memory.into()));
        }
    }

    #[test]
    fn a_wrong_field_is_named() {
        assert!(
            read(json!({"cpu": {"cores": "two"}}))
                .unwrap_err()
                .to_string()
                .starts_with("spec.domain.cpu.cores: invalid type")
        );
        assert!(
            read(json!({"memory": {"guest": "-1Gi"}})).unwrap_err().to_string().starts_with("spec.domain.memory.guest")
        );
    }

    #[test]
    fn a_huge_topology_does_not_overflow() {
        let vmi = read(json!({"cpu": {"sockets": u32::MAX, "cores": u32::MAX, "threads": u32::MAX}})).unwrap();
        assert_eq!(vmi.topology, Some(Amount::BEYOND));
        assert!(KubeVirt { ratio: Some(Amount::BEYOND), ..KubeVirt::default() }.overhead(&vmi) <= Amount::BEYOND);
    }
}
