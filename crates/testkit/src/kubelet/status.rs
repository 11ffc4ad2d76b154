//! Tells the API server how a pod is doing.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::Host;
use super::pod::{Container, LocalPod};
use crate::actors::now;
use crate::vocabulary::items;

/// Writes the status whenever it changes.
pub(super) async fn keep_reporting(host: &Host, pod: &LocalPod) {
    let mut written = Value::Null;
    loop {
        let status = status(pod);
        if status != written && write(host, pod, status.clone()).await.is_ok() {
            written = status;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub(super) async fn report(host: &Host, pod: &LocalPod) -> Result<()> {
    write(host, pod, status(pod)).await
}

async fn write(host: &Host, pod: &LocalPod, mut status: Value) -> Result<()> {
    let object = pod.object();
    let before = &object["status"];
    status["startTime"] = before.get("startTime").cloned().unwrap_or_else(|| now().into());
    for condition in status["conditions"].as_array_mut().into_iter().flatten() {
        let same = |old: &&Value| old["type"] == condition["type"] && old["status"] == condition["status"];
        let since = items(&before["conditions"]).iter().find(same).map(|old| old["lastTransitionTime"].clone());
        condition["lastTransitionTime"] = since.unwrap_or_else(|| now().into());
    }
    let patch = Patch::Strategic(json!({"metadata": {"uid": object["metadata"]["uid"]}, "status": status}));
    let pods = Api::<Pod>::namespaced(host.client.clone(), &pod.namespace);
    pods.patch_status(&pod.name, &PatchParams::default(), &patch).await?;
    Ok(())
}

fn status(pod: &LocalPod) -> Value {
    let of = |is_init| pod.containers.iter().filter(move |container| container.is_init == is_init);
    let finished = |container: &Container| container.state.lock().finished;
    let succeeded = |container: &Container| container.state.lock().exit_status().is_some_and(|exit| exit.success());
    let initialized = of(true).filter(|each| each.runs_once()).all(|each| finished(each) && succeeded(each));
    let phase = if of(false).all(finished) {
        if of(false).all(succeeded) { "Succeeded" } else { "Failed" }
    } else if of(true).any(|each| each.runs_once() && finished(each) && !succeeded(each)) {
        "Failed"
    } else if of(false).all(|container| container.state.lock().starts > 0) {
        "Running"
    } else {
        "Pending"
    };
    let ready = pod.is_serving();
    let conditions = [("Initialized", initialized), ("ContainersReady", ready), ("Ready", ready)]
        .map(|(kind, holds)| json!({"type": kind, "status": if holds { "True" } else { "False" }}));
    json!({
        "phase": phase,
        "podIP": pod.ip,
        "podIPs": [{"ip": pod.ip}],
        "conditions": conditions,
        "initContainerStatuses": of(true).map(container_status).collect::<Vec<_>>(),
        "containerStatuses": of(false).map(container_status).collect::<Vec<_>>(),
    })
}

fn container_status(container: &Container) -> Value {
    let state = container.state.lock();
    let exit = state.exit_status();
    let running = state.process.is_some() && exit.is_none();
    let detail = match exit {
        None if running => json!({"running": {"startedAt": state.started_at}}),
        None => json!({"waiting": {"reason": "ContainerCreating", "message": state.problem}}),
        Some(exit) if state.finished => {
            let code = exit.code().or(exit.signal().map(|signal| 128 + signal));
            json!({"terminated": {"exitCode": code, "reason": if exit.success() { "Completed" } else { "Error" }}})
        }
        Some(_) => json!({"waiting": {"reason": "CrashLoopBackOff", "message": state.problem}}),
    };
    json!({
        "name": container.name(),
        "image": container.spec["image"],
        "imageID": container.spec["image"],
        "ready": running && state.ready,
        "started": running,
        "restartCount": state.starts.saturating_sub(1),
        "state": detail,
    })
}
