//! KubeVirt left to itself, for a person with kubectl.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::pods::CREATED_BY;
use super::{KubeVirt, Migration};
use crate::vocabulary::text;
use crate::{Kind, Named, Objects, controlled_by, phase};

pub(super) async fn run(kubevirt: KubeVirt) {
    let mut reported = HashSet::new();
    loop {
        let problems = pass(&kubevirt).await.unwrap_or_else(|error| vec![format!("{error:#}")]);
        for problem in problems {
            if reported.insert(problem.clone()) {
                eprintln!("KubeVirt actor: {problem}");
            }
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
}

/// Takes each object a step further, never waiting, so that one stuck object holds up no other.
async fn pass(kubevirt: &KubeVirt) -> Result<Vec<String>> {
    let client = &kubevirt.controller;
    // Launchers first: one whose VMI is missing from the later list is then surely an orphan.
    let launchers = Api::<Pod>::all(client.clone()).list(&ListParams::default().labels(CREATED_BY)).await?;
    let vmis = Objects::cluster(client, Kind::VMI).list().await?;
    for pod in launchers.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
        if !vmis.iter().any(|vmi| vmi["metadata"]["uid"] == pod.labels()[CREATED_BY]) {
            Objects::namespaced(client, Kind::POD, &pod.namespace().unwrap_or_default())
                .delete(pod.object_name())
                .await?;
        }
    }

    let mut problems = Vec::new();
    let mut note = |object: &Value, outcome: Result<()>| {
        if let Err(error) = outcome {
            problems.push(format!("{}/{}: {error:#}", namespace(object), object.object_name()));
        }
    };
    for vm in Objects::cluster(client, Kind::VM).list().await? {
        note(&vm, step_vm(kubevirt, &vm).await);
    }
    for vmi in &vmis {
        note(vmi, step_vmi(kubevirt, vmi).await);
    }
    for migration in Objects::cluster(client, Kind::MIGRATION).list().await? {
        note(&migration, step_migration(kubevirt, &migration).await);
    }
    Ok(problems)
}

async fn step_vm(kubevirt: &KubeVirt, vm: &Value) -> Result<()> {
    let (name, spec) = (vm.object_name(), &vm["spec"]);
    let vmis = Objects::namespaced(&kubevirt.controller, Kind::VMI, namespace(vm));
    let should_run =
        spec["running"] == true || matches!(text(&spec["runStrategy"]), "Always" | "RerunOnFailure" | "Once");
    let (vmi, requests) = (vmis.get_opt(name).await?, crate::items(&vm["status"]["stateChangeRequests"]));
    // It works the first request off, and drops it once it is met.
    if let Some((first, rest)) = requests.split_first() {
        let is_met = match text(&first["action"]) {
            "Stop" => vmi.as_ref().is_none_or(|vmi| vmi["metadata"]["uid"] != first["uid"]),
            _ => vmi.is_some(),
        };
        if is_met {
            let vms = Objects::namespaced(&kubevirt.controller, Kind::VM, namespace(vm));
            return vms.patch_status(name, json!({"stateChangeRequests": rest})).await.map(drop);
        } else if vmi.is_some() {
            return vmis.delete(name).await;
        }
    }
    match vmi {
        None if should_run || !requests.is_empty() => {
            let mut metadata = json!({"ownerReferences": [controlled_by(vm)]});
            for part in ["labels", "annotations"] {
                metadata[part] = spec["template"]["metadata"][part].clone();
            }
            vmis.apply(name, json!({"metadata": metadata, "spec": spec["template"]["spec"]})).await.map(drop)
        }
        Some(_) if spec["running"] == false || spec["runStrategy"] == "Halted" => vmis.delete(name).await,
        _ => Ok(()),
    }
}

async fn step_vmi(kubevirt: &KubeVirt, object: &Value) -> Result<()> {
    let vmi = kubevirt.vmi(namespace(object), object.object_name());
    match text(&object["status"]["phase"]) {
        "" if vmi.launchers().await?.is_empty() => vmi.create_launcher().await.map(drop),
        "" | "Scheduling" if phase(&vmi.launcher().await?) == "Running" => vmi.boot().await.map(drop),
        _ => Ok(()),
    }
}

async fn step_migration(kubevirt: &KubeVirt, object: &Value) -> Result<()> {
    let step = text(&object["status"]["phase"]);
    if matches!(step, "Succeeded" | "Failed") {
        return Ok(());
    }
    let vmi = kubevirt.vmi(namespace(object), text(&object["spec"]["vmiName"]));
    if vmi.get().await?["status"]["phase"] != "Running" {
        return Ok(());
    }
    let migration = Migration::new(&vmi, object.clone(), vmi.launcher().await?);
    match step {
        "" | "Pending" => migration.create_target().await.map(drop),
        "Scheduling" if phase(&migration.target().await?) == "Running" => migration.run_target().await.map(drop),
        "Running" => {
            migration.hand_over().await?;
            migration.finish_source().await
        }
        _ => Ok(()),
    }
}

fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}
