//! The price of the pods that the run creates, under `DedicatedVirtualResources`.

use anyhow::Result;
use serde_json::Value;

use super::workload::{ORDINARY_CPU, State, Tie, Workload};
use tollgate_testkit::{Amounts, GATE, RECLAIMABLE, UNIT, amounts};
use tollgate_testkit::{items, text};

/// The KubeVirt actor's launchers ask for a tenth of a CPU for each of the guest's.
const GUEST_CPUS_PER_CPU: i128 = 10;

pub fn read(pod: &Value) -> Result<Workload> {
    let (metadata, spec, status) = (&pod["metadata"], &pod["spec"], &pod["status"]);
    let cpu_of = |container: &Value| -> Result<i128> {
        Ok(amounts(&container["resources"]["requests"])?.get("cpu").copied().unwrap_or(0))
    };
    // Until a resize has taken effect the pod holds the larger size.
    let cpu = cpu_of(&spec["containers"][0])?.max(cpu_of(&status["containerStatuses"][0])?);

    // The node actor removes a pod long before any longer grace period is over.
    let state =
        if matches!(text(&status["phase"]), "Succeeded" | "Failed") || metadata["deletionGracePeriodSeconds"] == 0 {
            State::Ended
        } else if items(&spec["schedulingGates"]).iter().any(|gate| gate["name"] == GATE) {
            State::Waiting
        } else {
            State::Admitted
        };

    let (labels, annotations) = (&metadata["labels"], &metadata["annotations"]);
    let tie = match annotations["tollgate.dev/group-size"].as_str() {
        Some(size) => Tie::Group(text(&annotations["tollgate.dev/group"]).into(), size.parse()?),
        None if metadata["ownerReferences"][0]["kind"] == "ReplicationController" => Tie::Replica,
        None => Tie::None,
    };
    let is_reclaimable = labels[RECLAIMABLE] == "true";
    let (account, cost, kind) = if labels["kubevirt.io"] == "virt-launcher" {
        let cost = [("requests.cpu/vmi", cpu * GUEST_CPUS_PER_CPU), ("requests.instances/vmi", UNIT)];
        let kind = if labels["kubevirt.io/migrationJobUID"].is_null() { "VM" } else { "migration target" };
        (format!("VMI {}", text(&metadata["ownerReferences"][0]["uid"])), cost, kind)
    } else {
        // Any pod has a node by the time that it is resized.
        let is_placed = spec["nodeName"].is_string() && metadata["generation"] == 1;
        let kind = match tie {
            Tie::Group(..) => "member of a group",
            Tie::Replica => "replica",
            Tie::None if is_placed => "pod with nodeName",
            Tie::None if is_reclaimable => "reclaimable pod",
            Tie::None => "pod",
        };
        (format!("pod {}", text(&metadata["name"])), [("requests.cpu", cpu), ("pods", UNIT)], kind)
    };
    let mut cost = Amounts::from(cost.map(|(resource, amount)| (resource.into(), amount)));
    cost.extend((!is_reclaimable).then(|| (ORDINARY_CPU.into(), cpu)));
    let is_evicted = annotations["tollgate.dev/reclaimed-at"].is_string()
        || items(&status["conditions"]).iter().any(|it| it["reason"] == "EvictionByEvictionAPI");
    Ok(Workload { namespace: text(&metadata["namespace"]).into(), account, cost, state, kind, tie, is_evicted })
}

/// A VMI that was let grow pays its new size from then on, and not only once it has migrated.
pub fn read_growth(vmi: &Value) -> Result<Workload> {
    let metadata = &vmi["metadata"];
    let mark: Value = serde_json::from_str(metadata["annotations"]["tollgate.dev/grown"].as_str().unwrap_or("null"))?;
    let cpu = amounts(&mark["value"])?.get("cpu").copied();
    Ok(Workload {
        namespace: text(&metadata["namespace"]).into(),
        account: format!("VMI {}", text(&metadata["uid"])),
        cost: cpu.map(|cpu| ("requests.cpu/vmi".into(), cpu)).into_iter().collect(),
        state: State::Raising,
        kind: "VM",
        tie: Tie::None,
        is_evicted: false,
    })
}
