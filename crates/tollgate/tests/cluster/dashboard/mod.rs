//! The dashboard, in Chromium.

mod access;
mod content;
mod controls;
mod picture;
mod place;
mod scale;
mod text;
mod wide;

use anyhow::{Result, ensure};
use tollgate_testkit::browser::{Browser, Site};
use tollgate_testkit::harness::{Fixture, Plan};
use tollgate_testkit::{
    Cdi, DiskBuilder, FaultProxy, GATING_LABEL, Identity, Kind, KubeVirt, Namespace, Nodes, PodBuilder, Quota,
    Requests, Sandbox, Tollgate, VmBuilder, claim_of, own_cluster, tests,
};

use crate::Plans;
use crate::support::{BINARY, enable_cluster_quotas, start};

/// In `shop`, VM `db` migrates, VM `cache` waits, and pod `web` and claim `logs` take their part. In `lab`, a disk
/// is being imported. Cluster quota `retail` covers both.
struct Stage {
    browser: Browser,
    site: Site,
    /// Between the dashboard and the API server.
    proxy: FaultProxy,
    shop: Namespace,
    quota: Quota,
    _tollgate: Tollgate,
    sandbox: Sandbox,
}

impl Stage {
    async fn set() -> Result<Self> {
        let (sandbox, tollgate) = start().await?;
        let (browser, (shop, quota)) = tokio::try_join!(Browser::start(&sandbox), populate(&sandbox))?;
        browser.prefer("light").await?;
        let proxy = FaultProxy::start(&sandbox).await?;
        let site = Site::start(&sandbox, BINARY, &sandbox.kubeconfig_via(Identity::Admin, &proxy.url())?, &[]).await?;
        Ok(Self { browser, site, proxy, shop, quota, _tollgate: tollgate, sandbox })
    }
}

/// One browser has one tab, so the tests take turns. Each starts from the printed link.
impl Fixture for Stage {
    async fn prepare(&self) -> Result<()> {
        self.browser.open(self.site.link()).await?;
        self.browser.wait_text("#quotas", &["shop/budget"]).await
    }

    /// No test may raise an error in the page, have it fetch from elsewhere, or have the dashboard write.
    async fn restore(&self) -> Result<()> {
        let complaints = self.browser.take_complaints().await?;
        ensure!(complaints.is_empty(), "{complaints:?}");
        let (requests, home) = (self.browser.take_requests().await?, format!("http://{}/", self.site.address()));
        ensure!(!requests.is_empty() && requests.iter().all(|url| url.starts_with(&home)), "it fetched {requests:?}");
        ensure!(!self.proxy.seen(Requests::watches()).is_empty(), "the dashboard did not go through the proxy");
        let writes = self.proxy.seen(Requests::writes());
        ensure!(writes.is_empty(), "the dashboard wrote {writes:?}");
        Ok(())
    }
}

async fn populate(sandbox: &Sandbox) -> Result<(Namespace, Quota)> {
    let nodes = Nodes::register(sandbox, 2).await?;
    let (kubevirt, cdi) = tokio::try_join!(KubeVirt::install(sandbox, &nodes), Cdi::install(sandbox, &nodes))?;
    enable_cluster_quotas(sandbox).await?;
    let labels = [(GATING_LABEL, "true"), ("department", "retail")];
    let (shop, lab) =
        tokio::try_join!(sandbox.namespace_named("shop", &labels), sandbox.namespace_named("lab", &labels))?;
    tokio::try_join!(shop.wait_gating(), lab.wait_gating())?;
    let hard = [("requests.cpu", "4"), ("requests.cpu/vmi", "5"), ("requests.storage", "40Gi")];
    let quota = shop.quota("budget", &hard).await?;
    quota.wait_status().await?;
    lab.quota("disks", &[("requests.storage", "20Gi")]).await?.wait_status().await?;
    sandbox.cluster_quota("retail", &labels[1..], &[("requests.storage", "100Gi")]).await?.wait_status().await?;

    shop.create(PodBuilder::named("web").cpu("1")).await?;
    shop.objects(Identity::Tenant, Kind::CLAIM).create(claim_of("logs", "30Gi", "")).await?;
    let migration =
        kubevirt.start(&shop, VmBuilder::named("db").cores(4).memory("1Gi")).await?.create_migration().await?;
    migration.create_target().await?;
    migration.run_target().await?;
    let cache = kubevirt.create(&shop, VmBuilder::named("cache").cores(3).memory("1Gi")).await?;
    shop.wait_held(&cache.launcher().await?).await?;
    cdi.for_vm(&lab, "desktop", DiskBuilder::named("root").size("10Gi").scratch()).await?.start().await?;
    Ok((shop, quota))
}

pub fn add(plans: &mut Plans) {
    let mut browser = Plan::new(|| Box::pin(Stage::set()));
    browser.alone(tests![
        content::quotas_are_bars,
        content::the_queue_gives_reasons_and_leads_to_explanations,
        content::a_quota_is_broken_down,
        content::what_is_waived_is_listed,
        controls::search_finds_quotas_and_objects,
        controls::the_keyboard_reaches_everything,
        controls::themes_follow_the_system_or_the_reader,
        controls::a_narrow_screen_needs_no_scrolling_sideways,
        place::enter_goes_to_the_first_result_however_soon,
        place::an_earlier_runs_link_locks_only_its_own_tab,
        wide::every_badge_can_be_read,
        wide::usage_is_charted_and_can_be_downloaded,
        content::changes_arrive_and_are_remembered,
        content::an_audit_says_what_it_would_hold,
        content::a_tree_shows_its_loans_and_grants_as_they_change,
        text::markup_and_escapes_stay_text,
        scale::long_lists_are_paged,
        wide::a_cluster_quota_has_a_part_and_a_link_for_each_namespace,
        wide::the_limit_in_the_way_comes_first_and_figures_stay_in_view,
        wide::groups_and_kept_room_are_in_the_queue,
        place::it_is_kept_through_paging_going_back_and_a_row_that_leaves,
        access::data_needs_the_key,
        access::only_reads_from_loopback_are_answered,
        content::a_lost_cluster_is_reported,
    ]);
    // These open other addresses.
    browser.last(tests![access::a_foreign_name_is_refused, access::a_tenant_sees_its_own_until_the_command_ends]);
    plans.long.push(browser.into());
    plans.short.push(own_cluster!(scale::stays_small_at_1000_namespaces).ignored());
    plans.short.push(own_cluster!(picture::retake_the_picture).ignored());
}
