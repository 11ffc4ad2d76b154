//! What the page shows.

use anyhow::Result;
use serde_json::json;
use tollgate_testkit::{Fault, GATING_LABEL, Kind, PodBuilder, Requests};

use super::Stage;
use crate::support::limited;

const BUDGET: &str = "article[data-key$='/shop/budget']";

/// An expression: whether a piece of a bar is drawn at this part of the bar's width.
fn drawn(resource: &str, piece: &str, part: f64) -> String {
    let bar = json!(format!("{BUDGET} [role=meter][aria-label='{resource}']"));
    format!(
        "{{ const bar = document.querySelector({bar}); Math.abs(bar.querySelector('{piece}').offsetWidth / bar.offsetWidth - {part}) < 0.01 }}"
    )
}

pub async fn quotas_are_bars(Stage { browser, .. }: &Stage) -> Result<()> {
    let limits = ["1 waiting", "requests.cpu 1 / 4", "requests.cpu/vmi 4 / 5", "requests.storage 30Gi / 40Gi"];
    browser.wait_text(BUDGET, &limits).await?;
    browser.wait(&drawn("requests.cpu", ".pod", 0.25)).await?;
    browser.wait(&drawn("requests.cpu/vmi", ".vm", 0.8)).await?;
    browser.wait(&drawn("requests.cpu/vmi", ".waiting", 0.2)).await?;
    browser.wait(&drawn("requests.storage", ".claim", 0.75)).await?;
    browser.wait_text("#quotas article", &["retail", "2 namespaces", "40Gi / 100Gi"]).await?;
    browser.wait_text(".tiles", &["3 Quotas", "1 Waiting", "0 Not enforced"]).await
}

pub async fn the_queue_gives_reasons_and_leads_to_explanations(Stage { browser, .. }: &Stage) -> Result<()> {
    browser
        .wait_text(
            "#queue li",
            &["VM shop/cache", "arq/budget is short by 2 of requests.cpu/vmi", "kubectl patch arq/budget"],
        )
        .await?;
    browser.click("#queue a", "cache").await?;
    browser.wait_text(".title", &["shop/cache", "Waiting"]).await?;
    browser.wait_text("#shortfall", &["in budget", "requests.cpu/vmi 3 4 5 2"]).await?;
    browser.wait_text("#price", &["3 requests.cpu/vmi"]).await?;
    browser.wait_text("#remedies", &["requests.cpu/vmi to 7"]).await?;
    browser.click("#consumers a", "db").await?;
    browser.wait_text(".title", &["shop/db", "Admitted"]).await?;
    browser.eval("history.back()").await?;
    browser.wait_text("h1", &["shop/cache"]).await?;
    browser.eval("location.hash = '#/explain?kind=Pod&namespace=shop&name=gone'").await?;
    browser.wait_text("main", &["not found in namespace shop"]).await
}

pub async fn a_quota_is_broken_down(Stage { browser, .. }: &Stage) -> Result<()> {
    browser.click("#quotas a", "budget").await?;
    for row in [["VM shop/db", " 4"], ["Pod shop/web", " 1"], ["Claim shop/logs", " 30Gi"]] {
        browser.wait_text("#consumers tr", &row).await?;
    }
    browser.wait_text("#queue", &["shop/cache"]).await?;
    browser.click(".tabs a", "Claims 1").await?;
    browser.wait("document.querySelectorAll('#consumers tbody tr').length == 1").await?;
    browser.click("#consumers a", "logs").await?;
    browser.wait_text("#claim", &["Size 30Gi", "Held by Nothing"]).await
}

pub async fn what_is_waived_is_listed(Stage { browser, .. }: &Stage) -> Result<()> {
    browser.click(".tile", "Waived").await?;
    browser.wait("!document.querySelector('#quotas')").await?;
    browser.wait_text("#waived li", &["VM shop/db", "Migration", "4 requests.cpu/vmi"]).await?;
    browser.wait_text("#waived li", &["Disk worker", "disk root"]).await?;
    browser.wait_text("#waived li", &["Helper claim", "scratch space", "requests.storage"]).await
}

pub async fn changes_arrive_and_are_remembered(Stage { browser, site, shop, quota, .. }: &Stage) -> Result<()> {
    browser.eval(&format!("(window.before = document.querySelector(\"{BUDGET} a\")).focus()")).await?;
    shop.create(PodBuilder::named("burst").cpu("3")).await?;
    browser.wait_text(BUDGET, &["requests.cpu 4 / 4"]).await?;
    shop.delete_pod("burst").await?;
    browser.wait_text(BUDGET, &["requests.cpu 1 / 4"]).await?;
    quota.set_hard(&[("requests.cpu/vmi", "7")]).await?;
    browser.wait_text("#queue", &["Nothing waits"]).await?;
    // The page was neither loaded nor built anew.
    browser.wait("window.before === document.activeElement").await?;

    browser.open(site.link()).await?;
    browser.click("#quotas a", "budget").await?;
    browser.wait_text("#limits article", &["requests.cpu 1 / 4", "Peak 100%"]).await?;
    // From the top of the chart, 100 being its foot: a quarter used, then all, then a quarter.
    let line = "document.querySelector(\"#limits [data-key='requests.cpu'] .level\").getAttribute('d')";
    browser.wait(&format!(r"/75\.0H[\d.]+V0\.0H[\d.]+V75\.0H100$/.test({line})")).await
}

/// The link to the cluster is cut for as long as `meanwhile` takes, and then until the page notices.
pub async fn a_lost_cluster_is_reported(stage: &Stage) -> Result<()> {
    let Stage { browser, site, proxy, .. } = stage;
    let cut = proxy.inject(Requests::all(), Fault::Hold);
    proxy.drop_connections();

    browser.open(site.link()).await?;
    browser.wait_text("#notices", &["The cluster does not answer"]).await?;
    browser.wait_text(BUDGET, &["30Gi / 40Gi"]).await?;
    cut.ungate();
    browser.wait_text("#state", &["Live"]).await
}

pub async fn an_audit_says_what_it_would_hold(Stage { browser, sandbox, .. }: &Stage) -> Result<()> {
    let (trial, quota) = limited(sandbox, "trial", &[("requests.cpu", "1")]).await?;
    quota.patch(json!({"metadata": {"annotations": {"tollgate.dev/mode": "Audit"}}})).await?;
    trial.create(PodBuilder::named("large").cpu("2")).await?;
    browser.click(".tile", "Not enforced").await?;
    browser.wait("document.querySelectorAll('#quotas article').length == 1").await?;
    browser.wait_text("#quotas article", &["Audit · would keep out 1", "requests.cpu 2 / 1"]).await?;
    browser.wait_text("#audit li", &["/large", "Held", "exceeded quota"]).await
}

pub async fn a_tree_shows_its_loans_and_grants_as_they_change(Stage { browser, sandbox, .. }: &Stage) -> Result<()> {
    let team = sandbox.namespace("vision", &[(GATING_LABEL, "true"), ("unit", "vision")]).await?;
    let mut nodes = vec![sandbox.shared_quota("campus", json!({"hard": {"requests.cpu": 8}})).await?];
    for name in ["speech", "vision"] {
        let selector = json!({"matchLabels": {"unit": name}});
        let spec = json!({"parent": "campus", "namespaceSelector": selector, "guaranteed": {"requests.cpu": 4}});
        nodes.push(sandbox.shared_quota(name, spec).await?);
    }
    team.wait_gating().await?;
    browser.wait_text(".tiles", &["3 Sharing"]).await?;
    browser.click(".tile", "Sharing").await?;
    browser.wait_text("#trees", &["campus requests.cpu 0 8", "vision requests.cpu 4 0"]).await?;
    team.create(PodBuilder::named("batch").cpu("7").reclaimable()).await?;
    browser.wait_text("#trees", &["speech requests.cpu 4 0 3", "vision requests.cpu 4 7 3"]).await?;

    let (grants, quota) = (sandbox.objects(Kind::GRANT), json!({"kind": "SharedQuota", "name": "campus"}));
    let spec = json!({"quota": quota, "extra": {"requests.cpu": 2}, "until": "2999-01-01T12:00:00Z"});
    grants.apply("launch", json!({"spec": spec})).await?;
    browser.click("#trees a", "campus").await?;
    browser.wait_text("main", &["Grant launch adds 2 requests.cpu until", "2999"]).await?;
    team.delete_pods().await?;
    grants.delete("launch").await?;
    for node in nodes.iter().rev() {
        node.delete().await?;
    }
    Ok(())
}
