//! A stand-in for a running Application Aware Quota, for Tollgate to take over from.
//!
//! It has AAQ's objects, and pods that take a while to stop. While they run, its server gates every new pod and its
//! controller renews the Lease. It counts nothing: a test writes the usage, and says which pods are released.

mod certificates;
mod definitions;
mod objects;
mod server;

use std::time::Duration;

use anyhow::Result;
use kube::Client;
use serde_json::{Value, json};

pub use self::definitions::aaq_definitions;
use self::objects::{CONTROLLER, IMAGE, NAMESPACE};
use crate::vocabulary::{items, text};
use crate::{Background, GATE, Kind, Named, Namespace, Objects, Program, Sandbox, eventually};

/// AAQ's is 15 s, which a successor would have to wait out.
const LEASE_SECONDS: u32 = 3;

pub struct Aaq {
    admin: Client,
    _tasks: [Background; 2],
}

impl Aaq {
    /// For the [`Kubelet`](crate::Kubelet), which must run before [`Aaq::install`].
    pub fn program() -> Program {
        Program::new(IMAGE, "/bin/sh").arg("-c").arg("trap 'sleep 2; exit' TERM; while :; do sleep 0.2; done")
    }

    /// Installs it in namespace `aaq`.
    pub async fn install(sandbox: &Sandbox) -> Result<Self> {
        let admin = sandbox.admin();
        sandbox.objects(Kind::NAMESPACE).apply(NAMESPACE, json!({})).await?;
        let mut definitions = aaq_definitions();
        sandbox.objects(Kind::CRD).create(definitions.remove(0)).await?;
        let resources = sandbox.objects(Kind::AAQ);
        let wanted = json!({"metadata": {"finalizers": ["operator.aaq.kubevirt.io"]}, "spec": {"imagePullPolicy": "IfNotPresent"}});
        let resource = eventually("the AAQ to be served", || resources.apply("aaq", wanted.clone())).await?;
        resources.patch_status("aaq", json!({"phase": "Deployed", "observedVersion": "v1.5.0"})).await?;

        let certificates = certificates::Certificates::generate(format!("{}.{NAMESPACE}.svc", objects::SERVER))?;

        for (kind, object) in objects::all(&resource, definitions, &certificates) {
            let objects = match object["metadata"]["namespace"].as_str() {
                Some(namespace) => Objects::namespaced(&admin, kind, namespace),
                None => Objects::cluster(&admin, kind),
            };
            objects.create(object).await?;
        }
        let tasks =
            [Background::spawn(server::run(admin.clone(), certificates)), Background::spawn(lead(admin.clone()))];
        Ok(Self { admin, _tasks: tasks })
    }

    /// Lifts the gate, as its controller does for a pod that fits.
    pub async fn release(&self, namespace: &Namespace, pod: &(impl Named + ?Sized)) -> Result<()> {
        let pods = Objects::namespaced(&self.admin, Kind::POD, namespace.name());
        let live = pods.get(pod.object_name()).await?;
        let others: Vec<_> =
            items(&live["spec"]["schedulingGates"]).iter().filter(|gate| gate["name"] != GATE).collect();
        pods.patch(pod.object_name(), json!({"spec": {"schedulingGates": others}})).await.map(drop)
    }
}

/// The pods in which one of AAQ's programs runs.
async fn running(admin: &Client, program: &str) -> Result<Vec<Value>> {
    let mut pods = Objects::namespaced(admin, Kind::POD, NAMESPACE).list().await?;
    pods.retain(|pod| {
        let container = &pod["spec"]["containers"][0];
        container["name"] == program && container["image"] == IMAGE && pod["status"]["phase"] == "Running"
    });
    Ok(pods)
}

async fn lead(admin: Client) {
    let leases = Objects::namespaced(&admin, Kind::LEASE, NAMESPACE);
    loop {
        if let Some(pod) = running(&admin, CONTROLLER).await.unwrap_or_default().first() {
            let spec = json!({
                "holderIdentity": text(&pod["metadata"]["name"]),
                "leaseDurationSeconds": LEASE_SECONDS,
                "renewTime": format!("{:.6}", jiff::Timestamp::now()),
            });
            let _ = leases.apply(CONTROLLER, json!({"spec": spec})).await;
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
