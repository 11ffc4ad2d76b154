//! The kubelet's part: nodes, and the status of the pods on them.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::{Container, Pod};
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions, WatchEvent, WatchParams};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::now;
use crate::vocabulary::objects::api_status;
use crate::{Background, Identity, Kind, Named, Objects, Sandbox, eventually, gates, is_finished, node_of, phase};

/// The extended resource that every node has plenty of.
pub const GPU: &str = "nvidia.com/gpu";

/// Fake nodes, roomy enough that only quota holds a pod back. A pod changes only when told to,
/// unless [`Nodes::run_all`] is at work.
#[derive(Clone)]
pub struct Nodes {
    client: Client,
    names: Vec<String>,
    /// The images whose pods a [`Kubelet`](crate::Kubelet) runs.
    real_images: Arc<Mutex<BTreeSet<String>>>,
}

impl Nodes {
    /// Registers `node-1` to `node-<count>` as Ready. A migration needs two.
    pub async fn register(sandbox: &Sandbox, count: usize) -> Result<Self> {
        // There a kubelet may speak for its own node alone.
        let client = sandbox.client(if sandbox.is_on_real_node() { Identity::Admin } else { Identity::Node });
        let capacity = json!({
            "cpu": "10k", "memory": "100Ti", "ephemeral-storage": "100Ti", "pods": "100k",
            "hugepages-2Mi": "1Ti", "hugepages-1Gi": "1Ti", GPU: "1k",
            "devices.kubevirt.io/kvm": "10k", "devices.kubevirt.io/tun": "10k", "devices.kubevirt.io/vhost-net": "10k",
        });
        let names: Vec<_> = (1..=count).map(|number| format!("node-{number}")).collect();
        for name in &names {
            let labels = json!({
                "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
                "kubevirt.io/schedulable": "true",
            });
            let ready = json!({"type": "Ready", "status": "True", "reason": "KubeletReady", "lastHeartbeatTime": now(), "lastTransitionTime": now()});
            let node = json!({
                "metadata": {"name": name, "labels": labels},
                "status": {"capacity": capacity, "allocatable": capacity, "conditions": [ready]},
            });
            Objects::cluster(&client, Kind::NODE).create(node).await?;
        }
        Ok(Self { client, names, real_images: Arc::default() })
    }

    pub(crate) fn leave_alone(&self, images: impl IntoIterator<Item = String>) {
        self.real_images.lock().extend(images);
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Waits until the pod is released and bound to a node.
    pub async fn wait_scheduled(&self, pod: &Pod) -> Result<Pod> {
        eventually(&format!("pod {} to be scheduled", pod.object_name()), || async {
            let pod = self.pods(pod).get(pod.object_name()).await?;
            ensure!(node_of(&pod).is_some(), "gates {:?}, status {}", gates(&pod), json!(pod.status));
            Ok(pod)
        })
        .await
    }

    /// Waits until the pod is scheduled, and reports it Running with the resources of its spec.
    pub async fn run(&self, pod: &Pod) -> Result<Pod> {
        self.wait_scheduled(pod).await?;
        self.report(pod, "Running").await
    }

    /// Reports that the resources now in the pod's spec have taken effect.
    pub async fn apply_resize(&self, pod: &Pod) -> Result<Pod> {
        self.report(pod, "Running").await
    }

    /// Reports the pod Succeeded.
    pub async fn finish(&self, pod: &Pod) -> Result<Pod> {
        self.report(pod, "Succeeded").await
    }

    /// Reports the pod Failed.
    pub async fn fail(&self, pod: &Pod) -> Result<Pod> {
        self.report(pod, "Failed").await
    }

    /// Ends a graceful deletion: reports the containers stopped, then removes the pod.
    pub async fn complete_deletion(&self, pod: &Pod) -> Result<()> {
        let removal = async {
            let live = self.pods(pod).get(pod.object_name()).await?;
            if live.uid() != pod.uid() {
                return Ok(());
            }
            ensure!(live.metadata.deletion_timestamp.is_some(), "pod {} is not being deleted", pod.object_name());
            self.finish(&live).await?;
            let this_pod = Preconditions { uid: pod.uid(), resource_version: None };
            let at_once = DeleteParams::default().grace_period(0).preconditions(this_pod);
            self.pods(pod).delete(pod.object_name(), &at_once).await?;
            Ok(())
        };
        match removal.await {
            Err(error) if has_code(&error, 404) => Ok(()),
            outcome => outcome,
        }
    }

    /// Runs, resizes and removes every scheduled pod as soon as it needs it.
    pub fn run_all(&self) -> Background {
        let nodes = self.clone();
        Background::spawn(async move {
            let mut last = String::new();
            loop {
                // A new watch starts with every pod, so whatever failed is tried again.
                if let Err(error) = nodes.follow_pods().await {
                    let problem = error.to_string();
                    if problem != last {
                        eprintln!("node actor: {problem}");
                        last = problem;
                    }
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
            }
        })
    }

    async fn follow_pods(&self) -> Result<()> {
        // With bookmarks this would be a streaming list, which etcd 3.4 cannot serve.
        let scheduled = WatchParams::default().fields("spec.nodeName!=").disable_bookmarks();
        let mut events = pin!(Api::<Pod>::all(self.client.clone()).watch(&scheduled, "0").await?);
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Added(pod) | WatchEvent::Modified(pod) => match self.tend(&pod).await {
                    Err(error) if has_code(&error, 404) => {}
                    outcome => outcome?,
                },
                WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
                _ => {}
            }
        }
        Ok(())
    }

    async fn tend(&self, pod: &Pod) -> Result<()> {
        let mut images = pod.spec.iter().flat_map(|spec| &spec.containers).filter_map(|each| each.image.as_ref());
        let is_ours = node_of(pod).is_some_and(|node| node != crate::RealNode::NAME);
        if !is_ours || images.any(|image| self.real_images.lock().contains(image)) {
            return Ok(());
        }
        let observed = pod.status.as_ref().and_then(|status| status.observed_generation);
        if pod.metadata.deletion_timestamp.is_some() {
            self.complete_deletion(pod).await?;
        } else if !is_finished(pod) && (phase(pod) == "Pending" || observed != pod.metadata.generation) {
            self.report(pod, "Running").await?;
        }
        Ok(())
    }

    async fn report(&self, pod: &Pod, phase: &str) -> Result<Pod> {
        let (pods, name) = (self.pods(pod), pod.object_name());
        loop {
            let live = pods.get(name).await?;
            ensure!(live.uid() == pod.uid(), "pod {name} has been replaced");
            // A kubelet never takes a pod out of a final phase.
            if is_finished(&live) {
                return Ok(live);
            }
            let patch =
                json!({"metadata": {"resourceVersion": live.resource_version()}, "status": status(&live, phase)?});
            match pods.patch_status(name, &PatchParams::default(), &Patch::Strategic(patch)).await {
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                outcome => return Ok(outcome?),
            }
        }
    }

    fn pods(&self, pod: &Pod) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &pod.namespace().unwrap_or_default())
    }
}

fn has_code(error: &anyhow::Error, code: u16) -> bool {
    api_status(error).is_some_and(|status| status.code == code)
}

fn status(pod: &Pod, phase: &str) -> Result<Value> {
    let spec = pod.spec.as_ref().context("the pod has no spec")?;
    let running = phase == "Running";
    let exit_code = i32::from(phase == "Failed");
    let containers = spec.containers.iter().map(|container| container_status(container, running, exit_code));
    let init_containers = spec.init_containers.iter().flatten().map(|container| {
        let is_sidecar = container.restart_policy.as_deref() == Some("Always");
        container_status(container, running && is_sidecar, 0)
    });
    let conditions = [("Initialized", true), ("ContainersReady", running), ("Ready", running)]
        .map(|(kind, holds)| json!({"type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now()}));
    let started = pod.status.as_ref().and_then(|status| status.start_time.as_ref());
    Ok(json!({
        "phase": phase,
        "observedGeneration": pod.metadata.generation,
        "startTime": started.map_or_else(|| json!(now()), |time| json!(time)),
        "conditions": conditions,
        "containerStatuses": containers.collect::<Vec<_>>(),
        "initContainerStatuses": init_containers.collect::<Vec<_>>(),
    }))
}

fn container_status(container: &Container, running: bool, exit_code: i32) -> Value {
    let state = if running {
        json!({"running": {"startedAt": now()}})
    } else {
        json!({"terminated": {"exitCode": exit_code, "reason": if exit_code == 0 { "Completed" } else { "Error" }, "finishedAt": now()}})
    };
    let resources = container.resources.clone().unwrap_or_default();
    json!({
        "name": container.name,
        "image": container.image,
        "imageID": container.image,
        "ready": running,
        "started": running,
        "restartCount": 0,
        "state": state,
        "allocatedResources": resources.requests.clone().unwrap_or_default(),
        "resources": resources,
    })
}
