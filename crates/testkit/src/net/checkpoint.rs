//! A webhook that keeps chosen pods in admission for as long as a test wants.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;

use crate::vocabulary::text;
use crate::{PodBuilder, Registration, Sandbox, Verdict, Webhook, eventually};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Expected,
    Reached,
    Released,
}

/// The API server waits 30 s for it at most.
pub struct Checkpoint {
    _webhook: Webhook,
    label: String,
    stops: Arc<Mutex<HashMap<String, watch::Sender<Progress>>>>,
}

/// Keeps a pod that it has marked at the checkpoint.
pub struct Stop {
    label: String,
    id: String,
    progress: watch::Sender<Progress>,
}

impl Checkpoint {
    /// Stops pods after Tollgate's mutating call and before its validating one.
    pub async fn between_calls(sandbox: &Sandbox) -> Result<Self> {
        Self::start(sandbox, Registration::mutating).await
    }

    /// Stops pods just before they are stored. Tollgate's validating call is made at the same time as this one.
    pub async fn before_storage(sandbox: &Sandbox) -> Result<Self> {
        Self::start(sandbox, Registration::validating).await
    }

    async fn start(sandbox: &Sandbox, registration: fn(&str) -> Registration) -> Result<Self> {
        // It sorts after `gating-mutator`.
        let name = sandbox.unique("stop");
        let label = format!("sandbox.tollgate.dev/{name}");
        let stops = Arc::new(Mutex::new(HashMap::<String, watch::Sender<Progress>>::new()));
        let (known, key) = (stops.clone(), label.clone());
        let webhook = Webhook::start(sandbox, move |request| {
            let stop = known.lock().get(text(&request["object"]["metadata"]["labels"][&key])).cloned();
            async move {
                if let Some(stop) = stop {
                    stop.send_modify(|progress| {
                        if *progress == Progress::Expected {
                            *progress = Progress::Reached;
                        }
                    });
                    let _ = stop.subscribe().wait_for(|progress| *progress == Progress::Released).await;
                }
                Verdict::Allow
            }
        })
        .await?;
        let marked = json!({"objectSelector": {"matchExpressions": [{"key": label, "operator": "Exists"}]}});
        webhook.register(sandbox, &registration(&name).merge(marked)).await?;
        Ok(Self { _webhook: webhook, label, stops })
    }

    pub fn stop(&self) -> Stop {
        let mut stops = self.stops.lock();
        let (id, progress) = (stops.len().to_string(), watch::Sender::new(Progress::Expected));
        stops.insert(id.clone(), progress.clone());
        Stop { label: self.label.clone(), id, progress }
    }
}

impl Stop {
    pub fn mark(&self, pod: PodBuilder) -> PodBuilder {
        pod.label(&self.label, &self.id)
    }

    /// Runs `meanwhile` while `create`, which sends a marked pod, is stopped. Returns the create's outcome.
    pub async fn during<T>(
        &self,
        create: impl Future<Output = Result<T>>,
        meanwhile: impl Future<Output = Result<()>>,
    ) -> Result<Result<T>> {
        let mut create = std::pin::pin!(create);
        let reached = eventually("the pod to reach the checkpoint", || async {
            ensure!(*self.progress.borrow() == Progress::Reached, "it has not");
            Ok(())
        });
        tokio::select! {
            early = &mut create => return Ok(early.and_then(|_| anyhow::bail!("the pod did not stop"))),
            reached = reached => reached?,
        }
        let (created, done) = tokio::join!(create, async {
            let done = meanwhile.await;
            self.progress.send_replace(Progress::Released);
            done
        });
        done.map(|()| created)
    }
}

impl Drop for Stop {
    fn drop(&mut self) {
        self.progress.send_replace(Progress::Released);
    }
}
