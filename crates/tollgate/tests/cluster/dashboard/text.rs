//! What tenants write stays text.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::browser::Browser;
use tollgate_testkit::{Identity, Kind, PodBuilder};

use super::Stage;

const MARKUP: &str = "<i id=planted>it</i><img src=x onerror=alert(1)>&amp;";
/// A terminal's colour code, and a mark that reverses what follows it.
const ESCAPES: &str = "\u{1b}[31m\u{202e}";
const ESCAPES_SHOWN: &str = r"\u001b[31m\u202e";

async fn shows_as_text(browser: &Browser, selector: &str, parts: &[&str]) -> Result<()> {
    browser.wait_text(selector, parts).await?;
    let planted =
        r"!!document.querySelector('#planted, main img') || /[\x1b\u202e]/.test(document.documentElement.outerHTML)";
    ensure!(browser.eval(planted).await? == false, "markup or an escape has got into {selector}");
    Ok(())
}

/// Kubernetes allows no markup in an object's own name or labels. It does in the names by which one object refers
/// to another, in a selector's values, and in events.
pub async fn markup_and_escapes_stay_text(Stage { browser, shop, .. }: &Stage) -> Result<()> {
    let (written, shown) = (format!("{MARKUP}{ESCAPES}"), [MARKUP, ESCAPES_SHOWN]);
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": written, "uid": "0", "controller": true});
    let owned = PodBuilder::named("owned").cpu("1").merge(json!({"metadata": {"ownerReferences": [owner]}}));
    shop.create(owned).await?;
    let logs = shop.objects(Identity::Admin, Kind::CLAIM).get("logs").await?;
    let event = json!({
        "metadata": {"name": "planted"},
        "involvedObject": {"kind": logs["kind"], "namespace": "shop", "name": "logs", "uid": logs["metadata"]["uid"]},
        "source": {"component": "tollgate"}, "type": "Warning", "reason": written, "message": written,
    });
    shop.objects(Identity::Admin, Kind::new("v1", "Event", "events")).create(event).await?;
    shop.create(PodBuilder::named("mounting").claim("data", &written)).await?;
    let scope = json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": [written]}]});
    shop.quota_with("scoped", json!({"hard": {"pods": "1"}, "scopeSelector": scope})).await?;

    shows_as_text(browser, "#queue li", &["shop/mounting", MARKUP]).await?;
    browser.click("#queue a", "mounting").await?;
    shows_as_text(browser, "#remedies", &shown).await?;
    browser.press("Escape").await?;
    browser.click("#quotas a", "scoped").await?;
    shows_as_text(browser, ".title", &shown).await?;
    browser.press("Escape").await?;
    browser.click("#quotas a", "budget").await?;
    shows_as_text(browser, "#consumers tr", &shown).await?;
    browser.click("#consumers a", "logs").await?;
    shows_as_text(browser, "#remarks", &shown).await?;

    for view in ["?q=", "explain?kind=Pod&namespace=shop&name="] {
        browser.press("Escape").await?;
        browser.wait_text("#quotas", &["budget"]).await?;
        browser.eval(&format!("location.hash = '#/{view}' + encodeURIComponent({})", json!(written))).await?;
        shows_as_text(browser, "main .empty", &shown).await?;
    }

    // Should the page ever slip, the browser refuses.
    ensure!(browser.eval("document.body.innerHTML = '<p>'").await.is_err(), "a string could become markup");
    browser.take_complaints().await.map(drop)
}
