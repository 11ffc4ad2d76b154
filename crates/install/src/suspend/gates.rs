//! Removes our gate from pods, and no other gate.

use crate::sweep::{Pass, describe, list, until_done};
use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::json;
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tollgate_api::kind::Kind;
use tollgate_api::names::GATE;
use tollgate_api::view::meta::Meta;
use tollgate_api::view::pod::Named;
use tollgate_core::settings::Suspension;
use tollgate_kube::{Cluster, Patch};

/// For every API server to see that the webhooks are open, and to store the pods that it had let them gate.
const SETTLE: Duration = Duration::from_secs(2);
/// How often the webhooks may be found closed again.
const MAX_REOPENINGS: usize = 8;

#[derive(Deserialize)]
struct Pod {
    metadata: Meta,
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(default)]
    scheduling_gates: Vec<Named>,
}

/// The pods in `scope` that carry our gate.
pub async fn waiting(cluster: &Cluster, scope: &Suspension) -> Result<Vec<Meta>> {
    let everywhere = (*scope == Suspension::Everywhere).then_some("");
    let mut waiting = Vec::new();
    for namespace in super::namespaces(scope).chain(everywhere).collect::<Vec<_>>() {
        let unbound: Vec<Pod> = list(cluster, Kind::POD, namespace, "fieldSelector=spec.nodeName%3D").await?;
        let gated = unbound.into_iter().filter(|pod| pod.spec.scheduling_gates.iter().any(|gate| gate.name == GATE));
        waiting.extend(gated.map(|pod| pod.metadata));
    }
    Ok(waiting)
}

/// Removes the gates that there are now.
pub async fn ungate(cluster: &Cluster, scope: &Suspension) -> Result<usize> {
    let patch = &json!({"spec": {"schedulingGates": [{"$patch": "delete", "name": GATE}]}});
    let write = |pod: Meta| {
        let (name, path) = (describe(Kind::POD, &pod), Kind::POD.path(&pod.namespace, &pod.name));
        (name, async move { cluster.patch(&path, Patch::Strategic, patch).await })
    };
    until_done("lift the gate of", || async {
        let writes = waiting(cluster, scope).await?.into_iter().map(write).collect();
        Ok(Pass::of(writes).await)
    })
    .await
}

/// Removes gates until no more can come. The webhooks have just been opened; `reopen` opens any that a
/// replica has closed again before it heard, and says how many.
pub async fn ungate_all<F: Future<Output = Result<usize>>>(
    cluster: &Cluster,
    scope: &Suspension,
    reopen: impl Fn() -> F,
) -> Result<usize> {
    let (mut ungated, mut reopenings, mut opened) = (0, 0, Instant::now());
    loop {
        let settled = opened.elapsed() >= SETTLE;
        let outcome = ungate(cluster, scope).await;
        if reopen().await? > 0 {
            (reopenings, opened) = (reopenings + 1, Instant::now());
            if reopenings > MAX_REOPENINGS {
                bail!("something keeps restoring Tollgate's webhook configurations; stop it, and run this again");
            }
            ungated += outcome.unwrap_or_default();
        } else {
            ungated += outcome?;
            if settled {
                return Ok(ungated);
            }
        }
        sleep(SETTLE.saturating_sub(opened.elapsed()).min(SETTLE / 4)).await;
    }
}
