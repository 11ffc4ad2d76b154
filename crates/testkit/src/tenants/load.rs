//! Tenants who keep creating pods. Their client never retries, so every failed request shows.

use crate::ANY_POD;
use crate::{GATING_LABEL, Identity, Kind, PodBuilder, Sandbox, eventually};
use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

const PAUSE: Duration = Duration::from_millis(100);
const TIGHT: usize = 3;

/// Does `work` while requests flow. Fails if one of them does, if a limit is passed, or if a pod goes uncounted.
pub async fn during(sandbox: &Sandbox, work: impl Future<Output = Result<()>>) -> Result<()> {
    let limited = async |prefix, pods: &str| {
        let namespace = sandbox.namespace(prefix, &[(GATING_LABEL, "true"), ANY_POD]).await?;
        namespace.wait_gating().await?;
        let quota = namespace.quota("quota", &[("pods", pods)]).await?;
        quota.wait_status().await.map(|()| (namespace, quota))
    };
    let ((roomy, roomy_quota), (tight, tight_quota)) =
        (limited("roomy", "100k").await?, limited("tight", &TIGHT.to_string()).await?);
    let (done, created) = (Cell::new(false), Cell::new(0));
    // No scheduler takes these pods, so a delete is immediate.
    let pod = || PodBuilder::generated("load-").spec(serde_json::json!({"schedulerName": "nobody"}));

    let stream = async |make: &dyn Fn() -> PodBuilder, what: &'static str| {
        while !done.get() {
            roomy.create(make()).await.context(what)?;
            created.set(created.get() + 1);
            sleep(PAUSE).await;
        }
        anyhow::Ok(())
    };
    // One more than fits is always there, and each round frees the room for it.
    let churn = async {
        for _ in 0..=TIGHT {
            tight.create(pod()).await?;
        }
        while !done.get() {
            let released = tight.released().await?;
            ensure!(released.len() <= TIGHT, "{released:?} run under a limit of {TIGHT}");
            if released.len() == TIGHT {
                tight.delete_pod(released[0].as_str()).await?;
                tight.create(pod()).await.context("a pod that must wait")?;
            }
            sleep(PAUSE).await;
        }
        Ok(())
    };
    let work = async { work.await.inspect(|()| done.set(true)) };
    let bound = || PodBuilder::generated("bound-").node_name("elsewhere");
    tokio::try_join!(work, churn, stream(&pod, "an ordinary pod"), stream(&bound, "a pod that cannot wait"))?;

    ensure!(created.get() > 2, "there was no load");
    // On a real cluster, the pods of a node that does not exist are removed after a while.
    eventually("every pod to be counted", || async {
        let pods = roomy.objects(Identity::Admin, Kind::POD).list().await?;
        roomy_quota
            .check_used(&[("pods", &pods.iter().filter(|pod| pod["status"]["phase"] != "Failed").count().to_string())])
            .await
    })
    .await?;
    tight_quota.wait_used(&[("pods", &TIGHT.to_string())]).await
}
