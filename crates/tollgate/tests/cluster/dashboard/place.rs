//! The reader keeps their place, and their key.

use super::Stage;
use super::controls::has_focus;
use crate::support::limited;
use anyhow::Result;
use tollgate_testkit::PodBuilder;

pub async fn enter_goes_to_the_first_result_however_soon(Stage { browser, .. }: &Stage) -> Result<()> {
    let paste = "const search = document.getElementById('search'); search.focus(); search.value = 'logs';
        search.dispatchEvent(new Event('input')); search.dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter', bubbles: true}))";
    browser.eval(paste).await?;
    has_focus(browser, "shop/logs").await
}

pub async fn an_earlier_runs_link_locks_only_its_own_tab(Stage { browser, site, .. }: &Stage) -> Result<()> {
    let bare = format!("http://{}/", site.address());
    browser.open(&format!("{bare}#key={}", "0".repeat(32))).await?;
    browser.wait_text("#notices", &["This link is from an earlier run"]).await?;
    // Another tab has nothing but the storage that all share.
    browser.open(&bare).await?;
    browser.wait_text("#quotas", &["budget"]).await
}

pub async fn it_is_kept_through_paging_going_back_and_a_row_that_leaves(
    Stage { browser, sandbox, .. }: &Stage,
) -> Result<()> {
    let (team, _) = limited(sandbox, "line", &[("cpu", "1")]).await?;
    for serial in 10..70 {
        team.create(PodBuilder::named(&format!("pod-{serial}")).cpu("2")).await?;
    }
    browser.eval(&format!("location.hash = '#/?show=waiting&in={}'", team.name())).await?;
    browser.wait_text("#queue .pager", &["1–25 of 60"]).await?;
    browser.click("#queue .pager a", "Next").await?;
    browser.wait_text("#queue .pager", &["26–50 of 60"]).await?;
    has_focus(browser, "Next").await?;
    browser.press("k").await?;
    has_focus(browser, "pod-59").await?;
    browser.wait("document.querySelectorAll('#queue code').length == 25").await?;
    let top = browser.eval("document.activeElement.scrollIntoView({block: 'center'}); Math.round(scrollY)").await?;
    browser.press("Enter").await?;
    browser.wait_text("h1", &["pod-59"]).await?;
    browser.eval("history.back()").await?;
    has_focus(browser, "pod-59").await?;
    browser.wait(&format!("{top} > 500 && Math.round(scrollY) == {top}")).await?;

    team.delete_pod("pod-59").await?;
    has_focus(browser, "pod-60").await?;
    team.delete_pods().await
}
