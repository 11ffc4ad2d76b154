//! Who is answered, and with what.

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use tollgate_testkit::Identity;
use tollgate_testkit::browser::{OTHER_NAME, Site};

use super::Stage;
use crate::support::BINARY;

pub const LOCAL: &str = "Host: localhost";

/// The header that the page would send.
pub fn key(site: &Site) -> Result<String> {
    Ok(format!("Authorization: Bearer {}", site.link().split_once("#key=").context("the link has no key")?.1))
}

/// The whole answer to a request such as `GET /`.
pub async fn ask(site: &Site, request: &str, headers: &[&str]) -> Result<String> {
    let mut stream = TcpStream::connect(site.address()).await?;
    stream.write_all(format!("{request} HTTP/1.1\r\n{}\r\n\r\n", headers.join("\r\n")).as_bytes()).await?;
    let mut answer = Vec::new();
    // A request that is refused half read ends with a reset, after the answer.
    let _ = stream.read_to_end(&mut answer).await;
    Ok(String::from_utf8(answer)?)
}

pub async fn only_reads_from_loopback_are_answered(Stage { site, .. }: &Stage) -> Result<()> {
    let (key, padding) = (key(site)?, format!("Cookie: {}", "a".repeat(70_000)));
    for (request, headers, status) in [
        ("GET /api/overview", &[LOCAL, &key][..], 200),
        ("GET /api/overview", &[LOCAL], 401),
        ("GET /api/overview", &[LOCAL, "Authorization: Bearer 0"], 401),
        ("GET /api/overview", &["Host: other.test", &key], 403),
        ("GET /api/overview", &[LOCAL, &key, "Origin: http://other.test"], 403),
        ("GET /", &["Host: localhost.other.test"], 403),
        ("POST /api/overview", &[LOCAL, &key], 405),
        ("DELETE /api/explain?kind=Pod&namespace=shop&name=web", &[LOCAL, &key], 405),
        ("OPTIONS /api/overview", &[LOCAL], 405),
        ("GET /../Cargo.toml", &[LOCAL], 404),
        ("GET /api/explain?kind=Pod&namespace=shop&name=web%2Fstatus", &[LOCAL, &key], 404),
        ("GET /api/explain?kind=Secret&namespace=shop&name=web", &[LOCAL, &key], 400),
        ("GET /api/overview?q=%ff", &[LOCAL, &key], 400),
        ("GET /", &[LOCAL, &padding], 431),
    ] {
        let answer = ask(site, request, headers).await?;
        ensure!(answer.starts_with(&format!("HTTP/1.1 {status} ")), "{request} should give {status}: {answer:.300}");
        ensure!(answer.contains("budget") == (status == 200) && !answer.contains("access-control"), "{answer:.900}");
    }
    Ok(())
}

pub async fn data_needs_the_key(Stage { browser, site, .. }: &Stage) -> Result<()> {
    browser.wait("location.hash == '#/'").await?;
    let bare = format!("http://{}/", site.address());
    browser.open(&bare).await?;
    browser.wait_text("#quotas", &["budget"]).await?;
    browser.eval("localStorage.clear()").await?;
    browser.open(&bare).await?;
    browser.wait_text("#notices", &["Open the link"]).await?;
    ensure!(browser.texts("main *").await?.is_empty(), "it shows data without the key");
    Ok(())
}

pub async fn a_foreign_name_is_refused(Stage { browser, site, .. }: &Stage) -> Result<()> {
    browser.open(&site.link().replace("127.0.0.1", OTHER_NAME)).await?;
    browser.wait_text("body", &["answers only as localhost"]).await
}

pub async fn a_tenant_sees_its_own_until_the_command_ends(Stage { browser, sandbox, .. }: &Stage) -> Result<()> {
    let kubeconfig = sandbox.kubeconfig_via(Identity::Viewer, &sandbox.url())?;
    let mut settings: serde_json::Value = serde_json::from_slice(&std::fs::read(&kubeconfig)?)?;
    settings["contexts"][0]["context"]["namespace"] = "lab".into();
    std::fs::write(&kubeconfig, settings.to_string())?;
    let site = Site::start(sandbox, BINARY, &kubeconfig, &[]).await?;
    browser.open(site.link()).await?;
    browser.wait_text("#quotas", &["lab/disks", "retail", "this namespace and others", "40Gi / 100Gi"]).await?;
    browser.click("summary", "could not be read").await?;
    browser.wait_text("#unseen li", &["secrets", "Forbidden"]).await?;
    browser.click("#quotas a", "retail").await?;
    browser.wait_text("#consumers", &["lab/root", "Other namespaces use 30Gi"]).await?;
    browser.wait("!document.querySelector('main').innerText.includes('shop/')").await?;

    drop(site);
    browser.wait_text("#state", &["Offline"]).await?;
    browser.wait_text("#consumers", &["lab/root"]).await?;
    browser.click(".title a", "Overview").await?;
    browser.wait_text("main.old #quotas", &["lab/disks"]).await?;
    browser.eval("history.back()").await?;
    browser.wait_text("main.old #consumers", &["lab/root"]).await
}
