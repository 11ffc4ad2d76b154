//! What befalls an installation.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{ANY_POD, Daemon, Identity, Kind, Named, PATIENCE, RealNode, eventually, holds_for, wait_for};

use super::site::{CONTROLLER, OPERATOR, Site, condition, real_pod, uids, wait_phase};

fn container(pod: &Value) -> &Value {
    &pod["status"]["containerStatuses"][0]
}

async fn wait_restarted(site: &Site, pod: &Value) -> Result<Value> {
    wait_for(&format!("{} to be restarted", pod.object_name()), 4 * PATIENCE, || async {
        let now = site.own(Kind::POD).get(pod.object_name()).await?;
        let is_new = container(&now)["containerID"] != container(pod)["containerID"];
        ensure!(is_new && container(&now)["state"]["running"].is_object(), "{}", container(&now));
        Ok(now)
    })
    .await
}

async fn strike_the_leader(site: &Site, signal: &str) -> Result<String> {
    let (team, leader) = (site.full_team().await?, site.leader().await?);
    site.node.signal(&leader, signal).await?;
    let struck = Instant::now();
    team.delete_pod("running").await?;
    team.wait_released("waiting").await?;
    let released = struck.elapsed();
    wait_phase(&team, "waiting", "Running").await?;
    wait_restarted(site, &leader).await?;
    Ok(format!("released after {released:.1?}, restarted after {:.0?}", struck.elapsed()))
}

pub async fn the_leader_is_killed(site: &Site) -> Result<String> {
    strike_the_leader(site, "SIGKILL").await
}

pub async fn the_leader_is_frozen(site: &Site) -> Result<String> {
    strike_the_leader(site, "SIGSTOP").await
}

pub async fn the_operator_at_work_is_frozen(site: &Site) -> Result<String> {
    let (operator, maps) = (site.holder_of("aaq-operator-leader-election-helper").await?, site.own(Kind::CONFIG_MAP));
    site.node.signal(&operator, "SIGSTOP").await?;
    let frozen = Instant::now();
    maps.delete("tollgate-claim-namespaces").await?;
    let repaired = eventually("the other operator to repair", || maps.get("tollgate-claim-namespaces")).await;
    let after = frozen.elapsed();
    site.node.signal(&operator, "SIGCONT").await?;
    repaired.map(|_| format!("the other took over after {after:.0?}"))
}

/// The node is cordoned at first, so that for a while no replica works.
pub async fn the_controllers_account_is_deleted(site: &Site) -> Result<String> {
    let (team, before) = (site.full_team().await?, site.pods(CONTROLLER).await?);
    site.shell(&format!("kubectl cordon {}; kubectl -n aaq delete serviceaccount {CONTROLLER}", RealNode::NAME))
        .await?;
    let deleted = Instant::now();
    let reported = wait_for("Available to turn False", 3 * PATIENCE, || async {
        let aaq = site.aaq().await?;
        ensure!(condition(&aaq, "Available")["status"] == "False", "{}", aaq["status"]);
        Ok(deleted.elapsed())
    })
    .await;
    team.delete_pod("running").await?;
    site.shell(&format!("kubectl uncordon {}", RealNode::NAME)).await?;
    let reported = reported?;
    wait_phase(&team, "waiting", "Running").await?;
    site.wait_whole(&before).await.map(|()| format!("Available turned False after {reported:.0?}"))
}

pub async fn a_tenant_asks_for_the_whole_node(site: &Site) -> Result<String> {
    let (before, greedy) = (site.pods("aaq-").await?, site.namespace("greedy", &[]).await?);
    site.objects(Kind::PRIORITY_CLASS).apply("modest", json!({"value": 1000})).await?;
    let node = site.objects(Kind::NODE).get(RealNode::NAME).await?;
    greedy
        .create(
            real_pod("all", "")
                .cpu(tollgate_testkit::text(&node["status"]["allocatable"]["cpu"]))
                .priority_class("modest"),
        )
        .await?;
    greedy.wait_event("all", "preemption:").await?;
    let kept = holds_for("our pods stay", Duration::from_secs(5), || async {
        let now = site.pods("aaq-").await?;
        ensure!(
            uids(&now) == uids(&before) && now.iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_null()),
            "one is going"
        );
        Ok(())
    })
    .await;
    greedy.delete_pod("all").await.and(kept).map(|()| String::new())
}

/// Every namespace is gated, so only our own rules keep us from blocking what we need.
pub async fn it_reboots_and_the_service_network_is_two_minutes_late(site: &Site) -> Result<String> {
    let (team, network) = (site.full_team().await?, site.namespace("network", &[ANY_POD]).await?);
    site.patch_aaq(json!({"namespaceSelector": {}})).await?;
    // The webhooks that fail closed are registered after the one that gates.
    site.wait_whole(&[]).await?;
    network.wait_gating().await?;
    let before = site.pods("aaq-").await?;
    site.node.reboot().await?;
    let booted = Instant::now();
    let outage = async {
        let mut started = Vec::new();
        for pod in &before {
            started.push(wait_restarted(site, pod).await?);
        }
        let agent = real_pod("agent", "").priority_class("system-node-critical").spec(json!({"hostNetwork": true}));
        network.create_as(Identity::Admin, agent).await?;
        wait_phase(&network, "agent", "Running").await?;
        ensure!(
            network.create_as(Identity::Admin, real_pod("other", "")).await.is_err(),
            "an ordinary pod got in unchecked"
        );
        let replaced = started.pop().filter(|pod| pod.object_name().starts_with(OPERATOR)).unwrap_or_default();
        site.own(Kind::POD).delete(replaced.object_name()).await?;
        eventually("our own pod to be replaced", || async {
            let pods = site.pods(OPERATOR).await?;
            ensure!(
                pods.iter().filter(|pod| pod["status"]["phase"] == "Running").count() == 2
                    && !uids(&pods).contains(&&replaced["metadata"]["uid"])
            );
            Ok(())
        })
        .await?;
        holds_for("nothing restarts", Duration::from_secs(120).saturating_sub(booted.elapsed()), || async {
            for pod in &started {
                let now = site.own(Kind::POD).get(pod.object_name()).await?;
                let lasts = |field: &str| container(&now)[field] == container(pod)[field];
                ensure!(lasts("restartCount") && lasts("state"), "{}", container(&now));
            }
            Ok(())
        })
        .await
    };
    let outage = outage.await;
    site.node.run(Daemon::Proxy)?;
    let connected = Instant::now();
    outage?;
    // The reboot has ended the pod that ran.
    wait_for("the waiting pod to be released", 2 * PATIENCE, || async {
        ensure!(!team.is_gated("waiting").await?, "it waits");
        Ok(())
    })
    .await?;
    let released = connected.elapsed();
    site.wait_whole(&[]).await?;
    site.patch_aaq(json!({"namespaceSelector": null})).await?;
    Ok(format!("no restart; releasing {released:.0?} after the network came"))
}
