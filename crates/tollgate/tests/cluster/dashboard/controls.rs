//! Search, the keyboard, themes and small screens.

use anyhow::{Result, ensure};
use tollgate_testkit::browser::Browser;

use super::Stage;

pub async fn has_focus(browser: &Browser, text: &str) -> Result<()> {
    browser.wait_text(":focus:not(main)", &[text]).await
}

pub async fn search_finds_quotas_and_objects(Stage { browser, .. }: &Stage) -> Result<()> {
    browser.press("/").await?;
    browser.write("LAB").await?;
    browser.wait("location.hash == '#/?q=LAB' && !document.querySelector('main').innerText.includes('shop')").await?;
    ensure!(browser.texts("#quotas h3").await? == ["retail", "lab/disks"]);
    browser.wait_text("#objects li", &["VM lab/desktop"]).await?;
    browser.write(" unheard-of").await?;
    browser.wait_text("main", &["Nothing matches “LAB unheard-of”"]).await?;
    browser.press("Escape").await?;
    browser.wait_text("#quotas", &["shop/budget"]).await?;

    browser.press("/").await?;
    browser.write("claim shop/").await?;
    browser.wait("document.querySelectorAll('[data-item]').length == 1").await?;
    browser.press("Enter").await?;
    has_focus(browser, "shop/logs").await?;
    browser.press("Enter").await?;
    browser.wait_text("h1", &["shop/logs"]).await
}

pub async fn the_keyboard_reaches_everything(Stage { browser, .. }: &Stage) -> Result<()> {
    let controls = "[...document.querySelectorAll('a, button, input')].filter(e => e.checkVisibility())";
    let count = browser.eval(&format!("window.reached = new Set(); {controls}.length")).await?;
    for _ in 0..count.as_u64().unwrap_or_default() {
        browser.press("Tab").await?;
        let outlined = "reached.add(document.activeElement); getComputedStyle(document.activeElement).outlineStyle";
        ensure!(browser.eval(outlined).await? == "solid", "the focus cannot be seen");
    }
    browser.wait(&format!("{controls}.every(e => reached.has(e))")).await?;

    browser.press("?").await?;
    browser.wait_text("dialog", &["Next and previous"]).await?;
    browser.press("Escape").await?;
    browser.wait("!document.querySelector('dialog').open").await?;

    browser.eval("document.activeElement.blur()").await?;
    for (key, item) in [("j", "shop/budget"), ("j", "retail"), ("k", "shop/budget")] {
        browser.press(key).await?;
        has_focus(browser, item).await?;
    }
    browser.press("Enter").await?;
    browser.wait_text("h1", &["shop/budget"]).await?;
    browser.press("Escape").await?;
    browser.wait_text(".tiles", &["Quotas"]).await
}

pub async fn themes_follow_the_system_or_the_reader(Stage { browser, site, .. }: &Stage) -> Result<()> {
    let red = |property| format!(r"Number(getComputedStyle(document.body).{property}.match(/\d+/))");
    let [light, dark] = [("backgroundColor", "color"), ("color", "backgroundColor")]
        .map(|(bright, dim)| format!("{} > 200 && {} < 50", red(bright), red(dim)));
    browser.wait(&light).await?;
    browser.prefer("dark").await?;
    browser.wait(&dark).await?;
    browser.prefer("light").await?;
    browser.wait(&light).await?;
    browser.click("#theme", "").await?;
    browser.wait(&dark).await?;
    browser.open(site.link()).await?;
    browser.wait(&dark).await?;
    browser.press("t").await?;
    browser.wait(&light).await
}

pub async fn a_narrow_screen_needs_no_scrolling_sideways(Stage { browser, .. }: &Stage) -> Result<()> {
    let fits = "innerWidth == 360 && document.documentElement.scrollWidth <= 360";
    browser.resize(360, 740, 1.0).await?;
    browser.wait(fits).await?;
    for (link, name) in [("#quotas a", "budget"), ("#queue a", "cache")] {
        browser.click(link, name).await?;
        browser.wait_text("h1", &[name]).await?;
        browser.wait(fits).await?;
    }
    browser.resize(1440, 900, 1.0).await
}
