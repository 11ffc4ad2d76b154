//! What the browser gets does not grow with the cluster.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tollgate_testkit::browser::{Browser, Site};
use tollgate_testkit::{GATING_LABEL, Identity, Kind, Objects, PodBuilder, eventually, wait_for};

use super::Stage;
use super::access::{LOCAL, ask, key};
use crate::support::{BINARY, enable_cluster_quotas, start};

pub async fn long_lists_are_paged(Stage { browser, site, sandbox, .. }: &Stage) -> Result<()> {
    let crowd = sandbox.gated_namespace("crowd").await?;
    for number in 0..14 {
        crowd.quota(&format!("many-{number:02}"), &[("pods", "1")]).await?;
    }
    browser.press("/").await?;
    browser.write("many-").await?;
    browser.wait_text("#quotas .pager", &["1–12 of 14"]).await?;
    browser.click("#quotas .pager a", "Next").await?;
    browser.wait_text("#quotas .pager", &["13–14 of 14"]).await?;
    let shown = browser.texts("#quotas h3").await?;
    ensure!(shown == [12, 13].map(|number| format!("{}/many-{number}", crowd.name())), "{shown:?}");

    let key = key(site)?;
    eventually("an unchanged view not to be sent again", || async {
        let first = ask(site, "GET /api/overview", &[LOCAL, &key]).await?;
        let tag = first.lines().find_map(|line| line.strip_prefix("etag: ")).context("the answer has no tag")?;
        let second = ask(site, "GET /api/overview", &[LOCAL, &key, &format!("If-None-Match: {tag}")]).await?;
        ensure!(second.starts_with("HTTP/1.1 304 ") && second.ends_with("\r\n\r\n"), "{second:.200}");
        Ok(())
    })
    .await
}

/// Each namespace has a quota, a pod that runs and one that waits, and one cluster quota covers them all.
pub async fn stays_small_at_1000_namespaces() -> Result<()> {
    let (sandbox, _tollgate) = start().await?;
    enable_cluster_quotas(&sandbox).await?;
    sandbox.gated_namespace("first").await?;
    let add = async |number: u32| {
        let name = format!("team-{number:04}");
        let labelled = json!({"metadata": {"labels": {GATING_LABEL: "true", "department": "all"}}});
        sandbox.objects(Kind::NAMESPACE).apply(&name, labelled).await?;
        let [quotas, pods] = [Kind::ARQ, Kind::POD].map(|kind| Objects::namespaced(&sandbox.admin(), kind, &name));
        let hard = json!({"pods": "9", "requests.cpu": "4", "requests.memory": "8Gi"});
        quotas.apply("quota", json!({"spec": {"hard": hard}})).await?;
        for pod in ["one", "two"].map(|pod| PodBuilder::named(pod).cpu("3").memory("1Gi").json()) {
            // A new namespace lacks its service account for a while.
            wait_for("a pod to be accepted", Duration::from_secs(300), || pods.create(pod.clone())).await?;
        }
        anyhow::Ok(())
    };
    stream::iter(0..1000).map(add).buffer_unordered(8).try_collect::<()>().await?;
    sandbox.cluster_quota("all", &[("department", "all")], &[("requests.cpu", "9000")]).await?.wait_status().await?;

    let site = Site::start(&sandbox, BINARY, &sandbox.kubeconfig(Identity::Admin), &[]).await?;
    let browser = Browser::start(&sandbox).await?;
    browser.open(site.link()).await?;
    for (view, shown) in [
        ("overview", "of 1,001"),
        ("overview?show=waiting", "1–25 of"),
        ("overview?q=team-0999", "team-0999/one"),
        ("explain?kind=acrq&name=all", "and 980 more"),
    ] {
        browser.eval(&format!("location.hash = '#/{view}'")).await?;
        browser.wait_text("main", &[shown]).await?;
        let asked = Instant::now();
        let bytes = ask(&site, &format!("GET /api/{view}"), &[LOCAL, &key(&site)?]).await?.len();
        let took = asked.elapsed();
        let elements = browser.eval("document.querySelectorAll('*').length").await?.as_u64().context("no count")?;
        println!("{view}: {bytes} bytes in {took:.0?}, {elements} elements");
        ensure!(bytes < 64_000 && elements < 1_500, "{view} is large");
    }
    Ok(())
}
