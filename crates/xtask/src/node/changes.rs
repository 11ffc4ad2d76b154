//! What an administrator does to a running installation. No create may fail meanwhile.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{Kind, Named, PATIENCE, RealNode, load, wait_for};

use super::site::{CONTROLLER, REGISTRY, Site};

async fn under_load(site: &Site, work: impl Future<Output = Result<()>>) -> Result<String> {
    load::during(site, work).await.map(|()| String::new())
}

pub async fn the_leaders_pod_is_deleted(site: &Site) -> Result<String> {
    under_load(site, async {
        let leader = site.leader().await?;
        site.own(Kind::POD).delete(leader.object_name()).await?;
        site.wait_whole(&[leader]).await
    })
    .await
}

pub async fn the_replicas_are_restarted(site: &Site) -> Result<String> {
    under_load(site, async {
        let before = site.pods(CONTROLLER).await?;
        site.shell("kubectl -n aaq rollout restart deployment").await?;
        site.wait_whole(&before).await
    })
    .await
}

pub async fn it_is_upgraded_and_rolled_back(site: &Site) -> Result<String> {
    under_load(site, async {
        for image in [&format!("{REGISTRY}/tollgate:next"), &site.image] {
            let before = site.pods("aaq-").await?;
            site.shell(&format!("tollgate manifests --image {image} | kubectl apply --server-side -f -")).await?;
            site.wait_whole(&before).await?;
            ensure!(site.pods("aaq-").await?.iter().all(|pod| pod["spec"]["containers"][0]["image"] == **image));
        }
        Ok(())
    })
    .await
}

pub async fn the_ca_rotates(site: &Site) -> Result<String> {
    let wait_renewed = async |secret: &str| {
        let secrets = site.own(Kind::SECRET);
        let before = secrets.get(secret).await?["data"].take();
        wait_for(&format!("{secret} to be renewed"), 2 * PATIENCE, || async {
            ensure!(secrets.get(secret).await?["data"] != before, "it is the same");
            Ok(())
        })
        .await
    };
    under_load(site, async {
        let short = json!({"duration": "90s", "renewBefore": "72s"});
        site.patch_aaq(json!({"certConfig": {"ca": short, "server": short}})).await?;
        for secret in ["aaq-server", "aaq-server-cert", "aaq-server", "aaq-server-cert"] {
            wait_renewed(secret).await?;
        }
        site.patch_aaq(json!({"certConfig": null})).await?;
        // A certificate that was issued for a short life is renewed once more, for a long one.
        wait_renewed("aaq-server").await?;
        wait_renewed("aaq-server-cert").await
    })
    .await
}

/// With one node the drain cannot end, since the budget keeps the last replica.
pub async fn the_node_is_drained(site: &Site) -> Result<String> {
    under_load(site, async {
        let drain = site.shell(&format!("kubectl drain {} --force --timeout=20s", RealNode::NAME)).await;
        let running = site.pods(CONTROLLER).await?.iter().filter(|pod| pod["status"]["phase"] == "Running").count();
        site.shell(&format!("kubectl uncordon {}", RealNode::NAME)).await?;
        ensure!(
            drain.is_err_and(|error| error.to_string().contains("disruption budget")),
            "the budget did not stop it"
        );
        ensure!(running == 1, "{running} replicas ran");
        site.wait_whole(&[]).await
    })
    .await
}
