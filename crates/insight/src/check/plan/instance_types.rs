//! KubeVirt's instance types and preferences, as far as they bear on a price.

use crate::check::tidy::{at, set};
use serde::Deserialize;
use serde_json::Value;
use tollgate_api::view::Number;
use tollgate_core::Name;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceType {
    cpu: Cpu,
    memory: Memory,
    gpus: Option<Value>,
    host_devices: Option<Value>,
    launch_security: Option<Value>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cpu {
    guest: u32,
    #[serde(default, rename = "dedicatedCPUPlacement")]
    dedicated: bool,
    #[serde(default)]
    isolate_emulator_thread: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Memory {
    guest: Number,
    hugepages: Option<Value>,
    #[serde(default)]
    overcommit_percent: u8,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Preference {
    devices: Devices,
    firmware: Firmware,
    volumes: PodVolumes,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Devices {
    preferred_autoattach_graphics_device: Option<Value>,
    preferred_autoattach_serial_console: Option<Value>,
    #[serde(rename = "preferredTPM")]
    preferred_tpm: Option<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Firmware {
    preferred_efi: Option<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodVolumes {
    preferred_storage_class_name: Option<Name>,
}

/// What a VM with an instance type must leave to it.
const RESERVED: [&str; 8] = [
    "domain.cpu.sockets",
    "domain.cpu.cores",
    "domain.cpu.threads",
    "domain.memory.guest",
    "domain.resources.requests.cpu",
    "domain.resources.requests.memory",
    "domain.resources.limits.cpu",
    "domain.resources.limits.memory",
];

fn supply(spec: &mut Value, path: &str, value: Option<&Value>) {
    if let Some(value) = value.filter(|_| at(spec, path).is_null()) {
        set(spec, &path.split('.').collect::<Vec<_>>(), value.clone());
    }
}

impl InstanceType {
    /// Sizes a VMI's spec. Returns a field that the spec should have left alone.
    pub fn apply(&self, spec: &mut Value) -> Option<&'static str> {
        let conflict = RESERVED.into_iter().find(|path| !at(spec, path).is_null());
        let Memory { guest: Number(guest), hugepages, overcommit_percent } = &self.memory;
        let requested = guest.times(100 - i64::from(*overcommit_percent).min(100)).part(100).whole();
        // A preference may spread the CPUs over cores and threads, which leaves their number as it is.
        for (path, value) in [
            ("domain.cpu.sockets", Some(&self.cpu.guest.into())),
            ("domain.cpu.dedicatedCpuPlacement", Some(&self.cpu.dedicated.into())),
            ("domain.cpu.isolateEmulatorThread", Some(&self.cpu.isolate_emulator_thread.into())),
            ("domain.memory.guest", Some(&guest.to_string().into())),
            ("domain.memory.hugepages", hugepages.as_ref()),
            ("domain.resources.requests.memory", (*overcommit_percent > 0).then_some(&requested.to_string().into())),
            ("domain.devices.gpus", self.gpus.as_ref()),
            ("domain.devices.hostDevices", self.host_devices.as_ref()),
            ("domain.launchSecurity", self.launch_security.as_ref()),
        ] {
            supply(spec, path, value);
        }
        conflict
    }
}

impl Preference {
    pub fn apply(&self, spec: &mut Value) {
        let devices = &self.devices;
        supply(spec, "domain.devices.autoattachGraphicsDevice", devices.preferred_autoattach_graphics_device.as_ref());
        supply(spec, "domain.devices.autoattachSerialConsole", devices.preferred_autoattach_serial_console.as_ref());
        supply(spec, "domain.devices.tpm", devices.preferred_tpm.as_ref());
        if at(spec, "domain.firmware.bootloader").is_null() {
            supply(spec, "domain.firmware.bootloader.efi", self.firmware.preferred_efi.as_ref());
        }
    }

    pub fn storage_class(&self) -> Option<&Name> {
        self.volumes.preferred_storage_class_name.as_ref()
    }
}
