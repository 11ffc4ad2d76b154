//! The pods that KubeVirt derives from a VMI.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::vocabulary::{items, text};
use crate::{Named, PodBuilder, UNIT, nanos, node_of};

pub(super) const CREATED_BY: &str = "kubevirt.io/created-by";
pub(super) const MIGRATION_UID: &str = "kubevirt.io/migrationJobUID";

pub(super) const IMAGE: &str = "example.invalid/kubevirt/virt-launcher:v1.9.0";
const MI: i128 = 1 << 20;

/// The size that a VMI's spec asks for.
pub(super) struct Guest {
    pub topology: Value,
    vcpus: i128,
    pub memory: Value,
}

impl Guest {
    pub fn of(vmi: &Value) -> Result<Self> {
        let domain = &vmi["spec"]["domain"];
        let (requests, limits) = (&domain["resources"]["requests"], &domain["resources"]["limits"]);
        let memory = first([&domain["memory"]["guest"], &requests["memory"], &limits["memory"]])
            .context("the VMI names no memory")?;
        let mut counts =
            ["sockets", "cores", "threads"].map(|part| i128::from(domain["cpu"][part].as_u64().unwrap_or(0)));
        if counts == [0; 3]
            && let Some(cpu) = first([&limits["cpu"], &requests["cpu"]])
        {
            counts[0] = whole(cpu)?;
        }
        let [sockets, cores, threads] = counts.map(|count| count.clamp(1, u32::MAX.into()));
        Ok(Self {
            topology: json!({"sockets": sockets, "cores": cores, "threads": threads}),
            vcpus: sockets * cores * threads,
            memory: memory.clone(),
        })
    }
}

/// The launcher that KubeVirt would create for this stored VMI.
///
/// Its `compute` container asks for 100m for each vCPU, and for the guest's memory plus an overhead: page
/// tables for the memory that the VMI requests, 228Mi, 8Mi for each vCPU, 32Mi for graphics, 100Mi with dedicated CPUs,
/// 1Gi with devices passed through, and whatever the VMI reserves. It has all the VMI's labels and annotations.
pub fn launcher_for(vmi: &Value) -> Result<PodBuilder> {
    let (name, spec) = (vmi.object_name(), &vmi["spec"]);
    let copied = json!({"labels": vmi["metadata"]["labels"], "annotations": vmi["metadata"]["annotations"]});
    let mut pod = PodBuilder::generated(&format!("virt-launcher-{name}-"))
        .merge(json!({"metadata": copied}))
        .label("kubevirt.io", "virt-launcher")
        .label(CREATED_BY, text(&vmi["metadata"]["uid"]))
        .label("vm.kubevirt.io/name", name)
        .label("vmi.kubevirt.io/id", name)
        .annotation("kubevirt.io/domain", name)
        .annotation("kubevirt.io/memory-overhead-bytes", &overhead(vmi)?.to_string())
        .owner(vmi)
        .first_container(json!({
            "name": "compute",
            "image": IMAGE,
            "command": ["/usr/bin/virt-launcher-monitor", "--name", name],
            "resources": compute_resources(vmi)?,
        }))
        .spec(json!({
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "nodeSelector": {"kubevirt.io/schedulable": "true"},
            "priorityClassName": spec["priorityClassName"],
            "affinity": spec["affinity"],
            "resourceClaims": spec["resourceClaims"],
        }));
    if spec["domain"]["devices"]["logSerialConsole"] != false {
        let resources = json!({"requests": {"cpu": "5m", "memory": "35M"}, "limits": {"cpu": "15m", "memory": "60M"}});
        pod = pod.sidecar("guest-console-log", resources);
    }
    Ok(claims(vmi, false).fold(pod, |pod, (volume, claim)| pod.claim(volume, claim)))
}

fn passed_through(vmi: &Value) -> Vec<Value> {
    let devices = &vmi["spec"]["domain"]["devices"];
    [items(&devices["gpus"]), items(&devices["hostDevices"])].concat()
}

/// In bytes.
pub(super) fn overhead(vmi: &Value) -> Result<i128> {
    let domain = &vmi["spec"]["domain"];
    let stated = |amount: &Value| first([amount]).map_or(Ok(0), whole);
    let [requests, limits] = ["requests", "limits"].map(|side| &domain["resources"][side]);
    let is_pinned =
        |name: &str| !limits[name].is_null() && (requests[name].is_null() || requests[name] == limits[name]);
    let is_guaranteed = is_pinned("cpu") && is_pinned("memory");
    let extras = [
        (domain["devices"]["autoattachGraphicsDevice"] != false, 32),
        (domain["cpu"]["dedicatedCpuPlacement"] == true || is_guaranteed, 100),
        (!passed_through(vmi).is_empty(), 1024),
    ];
    let extras: i128 = extras.iter().filter(|(applies, _)| *applies).map(|(_, size)| size).sum();
    let page_tables = (stated(&domain["resources"]["requests"]["memory"])? + 999) / 1000 * 1000 / 512;
    let reserved = stated(&domain["memory"]["reservedOverhead"]["addedOverhead"])?;
    Ok(page_tables + (228 + 8 * Guest::of(vmi)?.vcpus + extras) * MI + reserved)
}

fn compute_resources(vmi: &Value) -> Result<Value> {
    let (guest, overhead, passed_through) = (Guest::of(vmi)?, overhead(vmi)?, passed_through(vmi));
    let domain = &vmi["spec"]["domain"];
    let asked = &domain["resources"];
    let memory = whole(first([&asked["requests"]["memory"]]).unwrap_or(&guest.memory))?;

    // The API server copies these limits into the requests.
    let mut limits =
        json!({"devices.kubevirt.io/kvm": "1", "devices.kubevirt.io/tun": "1", "devices.kubevirt.io/vhost-net": "1"});
    // One that comes by a claim has no name.
    for device in passed_through.iter().filter(|device| device["deviceName"].is_string()) {
        let count = passed_through.iter().filter(|other| other["deviceName"] == device["deviceName"]).count();
        limits[text(&device["deviceName"])] = count.to_string().into();
    }
    let mut in_hugepages = 0;
    if let Some(size) = domain["memory"]["hugepages"]["pageSize"].as_str() {
        in_hugepages = memory.min(whole(&guest.memory)?);
        limits[format!("hugepages-{size}")] = in_hugepages.to_string().into();
    }
    let with_overhead = |bytes: i128| json!((bytes - in_hugepages + overhead).to_string());
    if let Some(limit) = first([&asked["limits"]["memory"]]) {
        limits["memory"] = with_overhead(whole(limit)?);
    }
    if let Some(limit) = first([&asked["limits"]["cpu"]]) {
        limits["cpu"] = as_string(limit);
    }
    let mut cpu =
        first([&asked["requests"]["cpu"]]).map_or_else(|| json!(format!("{}m", 100 * guest.vcpus)), as_string);
    if domain["cpu"]["dedicatedCpuPlacement"] == true {
        let threads = i128::from(domain["ioThreads"]["supplementalPoolThreadCount"].as_u64().unwrap_or(0));
        cpu = (guest.vcpus + threads).to_string().into();
        (limits["cpu"], limits["memory"]) = (cpu.clone(), with_overhead(memory));
    }
    let ephemeral = first([&asked["requests"]["ephemeral-storage"]]).map_or(Ok(0), whole)? + 50_000_000;
    let requests = json!({"cpu": cpu, "memory": with_overhead(memory), "ephemeral-storage": ephemeral.to_string()});
    Ok(json!({"requests": requests, "limits": limits}))
}

/// A launcher for the VMI as it is now specified, kept off the source's node.
pub(super) fn target_for(vmi: &Value, migration: &Value) -> Result<PodBuilder> {
    let apart = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {CREATED_BY: vmi["metadata"]["uid"]}}});
    let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}});
    Ok(part_of(launcher_for(vmi)?, migration).spec(json!({"affinity": affinity})))
}

/// The pod that brings the VMI's hotplugged disks to the launcher's node.
pub(super) fn attachment_for(vmi: &Value, launcher: &Pod) -> Result<PodBuilder> {
    let node = node_of(launcher).context("the launcher has no node yet")?;
    let on_node = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]});
    let pod = PodBuilder::generated("hp-volume-")
        .label("kubevirt.io", "hotplug-disk")
        .owner(&json!(launcher))
        .first_container(json!({"name": "hotplug-disk", "image": IMAGE}))
        .requests(&[("cpu", "10m"), ("memory", "2M")])
        .limits(&[("cpu", "100m"), ("memory", "80M")])
        .spec(json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_node]}}}}));
    Ok(claims(vmi, true).fold(pod, |pod, (volume, claim)| pod.claim(volume, claim)))
}

/// The pod that has a hotplugged disk provisioned on the launcher's node, if its class waits for a consumer.
pub(super) fn trigger_for(claim: &str, launcher: &Pod) -> Result<PodBuilder> {
    let pod = attachment_for(&Value::Null, launcher)?;
    Ok(pod.annotation("kubevirt.io/ephemeral-provisioning", "true").claim(claim, claim))
}

pub(super) fn part_of(pod: PodBuilder, migration: &Value) -> PodBuilder {
    pod.label(MIGRATION_UID, text(&migration["metadata"]["uid"]))
        .annotation("kubevirt.io/migrationJobName", migration.object_name())
}

/// The VMI's hotplugged, or its other, volumes that have a claim, each with the claim's name.
pub(super) fn claims(vmi: &Value, hotplugged: bool) -> impl Iterator<Item = (&str, &str)> {
    items(&vmi["spec"]["volumes"]).iter().filter_map(move |volume| {
        let source = first([&volume["persistentVolumeClaim"], &volume["dataVolume"]])?;
        let claim = first([&source["claimName"], &source["name"]])?;
        ((source["hotpluggable"] == true) == hotplugged).then(|| (text(&volume["name"]), text(claim)))
    })
}

fn first<const N: usize>(candidates: [&Value; N]) -> Option<&Value> {
    candidates.into_iter().find(|value| !value.is_null())
}

/// A manifest may give a quantity as a number.
fn as_string(quantity: &Value) -> Value {
    if quantity.is_string() { quantity.clone() } else { quantity.to_string().into() }
}

/// A quantity in whole units, rounded up.
fn whole(quantity: &Value) -> Result<i128> {
    Ok((nanos(text(&as_string(quantity)))? + UNIT - 1) / UNIT)
}
