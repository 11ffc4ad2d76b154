//! The clients. They share the machine with what they measure, so they do as little as they can.

use super::cost::Reading;
use super::rig::Rig;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use http::{Request, header};
use http_body_util::BodyExt;
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use kube::core::PartialObjectMeta;
use tollgate_testkit::{Identity, Named, Namespace, PodBuilder, is_gated};

pub const CLIENTS: usize = 16;
const WHOLE: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
/// A release that takes longer than this fails the run.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// Creates the same few pods again and again.
pub struct Load {
    /// One for each API server.
    clients: Vec<Client>,
    bodies: Vec<Bytes>,
    /// The creates that had to be tried again.
    pub failed: AtomicUsize,
}

impl Load {
    pub fn new(client: Client, pod: PodBuilder) -> Self {
        Self::spread(vec![client], [pod])
    }

    pub fn spread(clients: Vec<Client>, pods: impl IntoIterator<Item = PodBuilder>) -> Self {
        let bodies = pods.into_iter().map(|pod| pod.json().to_string().into()).collect();
        Self { clients, bodies, failed: AtomicUsize::new(0) }
    }

    /// Backs off as a controller's work queue does, where the answer says to try again.
    async fn create(&self, (client, turn): (usize, usize), namespace: &Namespace, accept: &str) -> Result<Bytes> {
        let mut pause = Duration::from_millis(5);
        loop {
            let request = Request::post(format!("/api/v1/namespaces/{}/pods", namespace.name()))
                .header(header::CONTENT_TYPE, WHOLE)
                .header(header::ACCEPT, accept)
                .body(self.bodies[turn % self.bodies.len()].clone().into())?;
            let (head, body) = self.clients[client % self.clients.len()].send(request).await?.into_parts();
            let body = body.collect().await?.to_bytes();
            if head.status.is_success() {
                return Ok(body);
            }
            let may_pass = matches!(head.status.as_u16(), 409 | 429 | 503) && pause < LONGEST_WAIT;
            ensure!(may_pass, "a create got {}: {}", head.status, String::from_utf8_lossy(&body));
            self.failed.fetch_add(1, Ordering::Relaxed);
            tokio::time::sleep(pause).await;
            pause *= 2;
        }
    }

    /// Deals `count` pods out over the namespaces. Returns each client's last pod.
    pub async fn fill<'a>(&self, namespaces: &'a [Namespace], count: usize) -> Result<Vec<(&'a Namespace, String)>> {
        let next = &AtomicUsize::new(0);
        let client = |client| async move {
            let mut last = None;
            while let Some(turn) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|turn| *turn < count) {
                let namespace = &namespaces[turn % namespaces.len()];
                last = Some((namespace, self.create((client, turn), namespace, METADATA).await?));
            }
            anyhow::Ok(last)
        };
        let named = |(namespace, reply): (_, Bytes)| {
            let pod: PartialObjectMeta<Pod> = serde_json::from_slice(&reply)?;
            Ok((namespace, pod.metadata.name.unwrap_or_default()))
        };
        try_join_all((0..CLIENTS).map(client)).await?.into_iter().flatten().map(named).collect()
    }

    /// Returns the moment at which all are schedulable, but for those named in `parked`.
    pub async fn until_schedulable(
        &self,
        rig: &Rig,
        namespaces: &[Namespace],
        newest: &[(&Namespace, String)],
        parked: &[&str],
    ) -> Result<Reading> {
        // A watch would cost the API server as much as a webhook does. Pods go in order, so the newest stand for all.
        try_join_all(newest.iter().map(|(namespace, name)| until_released(namespace, name, 25))).await?;
        let mut end = Reading::now(rig).await?;
        for namespace in namespaces {
            for name in self.gated(namespace).await?.iter().filter(|name| !parked.contains(&name.as_str())) {
                until_released(namespace, name, 10).await?;
                end = Reading::now(rig).await?;
            }
        }
        Ok(end)
    }

    /// The names of the pods that have any gate.
    async fn gated(&self, namespace: &Namespace) -> Result<Vec<String>> {
        #[derive(serde::Deserialize)]
        struct List {
            items: Vec<Item>,
        }
        #[derive(serde::Deserialize)]
        struct Item {
            metadata: Metadata,
            spec: Spec,
        }
        #[derive(serde::Deserialize)]
        struct Metadata {
            name: String,
        }
        #[derive(serde::Deserialize)]
        struct Spec {
            #[serde(rename = "schedulingGates")]
            gates: Option<serde::de::IgnoredAny>,
        }
        let request = Request::get(format!("/api/v1/namespaces/{}/pods", namespace.name())).body(Vec::new())?;
        let pods = self.clients[0].request::<List>(request).await?.items;
        Ok(pods.into_iter().filter(|pod| pod.spec.gates.is_some()).map(|pod| pod.metadata.name).collect())
    }

    /// Milliseconds from the start of one create until that pod is schedulable.
    pub async fn latency(&self, namespace: &Namespace) -> Result<f64> {
        let start = Instant::now();
        let reply = self.create((0, 0), namespace, WHOLE).await?;
        let mut elapsed = start.elapsed();
        let pod: Pod = serde_json::from_slice(&reply)?;
        if is_gated(&pod) {
            until_released(namespace, pod.object_name(), 1).await?;
            elapsed = start.elapsed();
        }
        Ok(elapsed.as_secs_f64() * 1000.0)
    }
}

async fn until_released(namespace: &Namespace, name: &str, poll_millis: u64) -> Result<()> {
    let start = Instant::now();
    while is_gated(&namespace.pods(Identity::Admin).get(name).await?) {
        ensure!(start.elapsed() < LONGEST_WAIT, "pod {name} is still gated after {LONGEST_WAIT:?}");
        tokio::time::sleep(Duration::from_millis(poll_millis)).await;
    }
    Ok(())
}
