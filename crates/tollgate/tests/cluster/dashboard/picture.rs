//! Takes `docs/dashboard.png` and `docs/usage.png`, of a cluster that several teams use.

use std::path::Path;
use std::time::Duration;
use tollgate_api::format::usage::encode;
use tollgate_core::Resource;
use tollgate_core::metering::{Day, Page, PageId, Row, Sort, Span};

use anyhow::Result;
use serde_json::json;
use tollgate_testkit::browser::{Browser, Site};
use tollgate_testkit::{
    Cdi, DiskBuilder, GATING_LABEL, GPU, Identity, Kind, KubeVirt, Namespace, Nodes, PodBuilder, Sandbox, VmBuilder,
    claim_of,
};

use crate::support::{BINARY, enable_cluster_quotas, start};

const CPU: &str = "requests.cpu";
const MEMORY: &str = "requests.memory";
const VM_CPU: &str = "requests.cpu/vmi";
const VM_MEMORY: &str = "requests.memory/vmi";
const GPUS: &str = "requests.nvidia.com/gpu";
const STORAGE: &str = "requests.storage";
const CLASS: &str = "ssd";
/// Between the steps of the story, so that the charts have something to show.
const BEAT: Duration = Duration::from_secs(4);

pub async fn retake_the_picture() -> Result<()> {
    let (sandbox, _tollgate) = start().await?;
    let nodes = Nodes::register(&sandbox, 3).await?;
    let (kubevirt, cdi) = (KubeVirt::install(&sandbox, &nodes).await?, Cdi::install(&sandbox, &nodes).await?);
    let teams = Teams::settle(&sandbox).await?;
    teams.begin(&kubevirt).await?;
    tokio::time::sleep(BEAT).await;

    let site = Site::start(&sandbox, BINARY, &sandbox.kubeconfig(Identity::Admin), &[]).await?;
    teams.work(&kubevirt, &cdi).await?;

    let browser = Browser::start(&sandbox).await?;
    browser.resize(1380, 804, 2.0).await?;
    browser.prefer("light").await?;
    browser.open(site.link()).await?;
    browser.wait_text("#waived", &["ledger-db", "warehouse"]).await?;
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    browser.screenshot(&docs.join("dashboard.png")).await?;

    let month = make_up_a_month(&sandbox).await?;
    browser.resize(1380, 600, 2.0).await?;
    browser.open(&format!("http://{}/#/usage?month={month}", site.address())).await?;
    browser.wait_text("#charts", &["storefront"]).await?;
    browser.screenshot(&docs.join("usage.png")).await
}

/// Stores records for the last month, in which the teams have used less at weekends. Returns that month.
async fn make_up_a_month(sandbox: &Sandbox) -> Result<String> {
    let last = Day::of(jiff::Timestamp::now().into()).date().first_of_month().yesterday()?;
    let mut rng = fastrand::Rng::with_seed(1);
    let teams = [
        ("ml-training", 96.0, 0.8),
        ("ml-serving", 32.0, 0.7),
        ("analytics", 24.0, 0.5),
        ("payments", 24.0, 0.85),
        ("storefront", 16.0, 0.6),
        ("sandbox", 32.0, 0.15),
    ];
    for day in Day::from(last.first_of_month()).through(last.into()) {
        let pace = if day.date().weekday().to_monday_one_offset() > 5 { 0.45 } else { 1.0 };
        let span = |(name, limit, share): (&str, f64, f64)| {
            let used = (limit * share * pace * (0.8 + 0.35 * rng.f64())).round();
            let row = Row { resource: Resource::CPU, rates: [used, 0.0, limit], totals: [0.0; 3], peak: 0.0 };
            (name.into(), Span { since: day.start(), rows: vec![row] })
        };
        for (sort, spans) in [(Sort::Namespaces, teams.map(span).into()), (Sort::Gaps, Default::default())] {
            let record = encode(PageId { day, sort, part: 0 }, &Page { spans, ..Page::default() });
            sandbox.objects(crate::usage::RECORD).create(json!(record)).await?;
        }
    }
    Ok(last.strftime("%Y-%m").to_string())
}

struct Teams {
    training: Namespace,
    serving: Namespace,
    payments: Namespace,
    storefront: Namespace,
    analytics: Namespace,
}

impl Teams {
    async fn settle(sandbox: &Sandbox) -> Result<Self> {
        enable_cluster_quotas(sandbox).await?;
        sandbox.expandable_class(CLASS).await?;
        let team = async |name, department, quota, hard: &[(&str, &str)]| {
            let team = sandbox.namespace_named(name, &[(GATING_LABEL, "true"), ("department", department)]).await?;
            team.wait_gating().await?;
            team.quota(quota, hard).await?.wait_status().await.map(|()| team)
        };
        let teams = Self {
            training: team("ml-training", "research", "vms", &[(VM_CPU, "96"), (VM_MEMORY, "512Gi"), (STORAGE, "8Ti")])
                .await?,
            serving: team("ml-serving", "research", "models", &[(CPU, "32"), (MEMORY, "128Gi"), ("pods", "12")])
                .await?,
            payments: team("payments", "retail", "prod", &[(VM_CPU, "24"), (VM_MEMORY, "96Gi"), (STORAGE, "1Ti")])
                .await?,
            storefront: team("storefront", "retail", "web", &[(CPU, "16"), (MEMORY, "64Gi"), ("pods", "20")]).await?,
            analytics: team("analytics", "data", "batch", &[(CPU, "24"), (MEMORY, "96Gi"), (STORAGE, "2Ti")]).await?,
        };
        let audit = json!({"metadata": {"annotations": {"tollgate.dev/mode": "Audit"}}});
        teams.analytics.objects(Identity::Admin, Kind::ARQ).patch("batch", audit).await?;
        let shared = [(GPUS, "8"), (VM_MEMORY, "768Gi"), (STORAGE, "10Ti")];
        sandbox.cluster_quota("research", &[("department", "research")], &shared).await?.wait_status().await?;
        Ok(teams)
    }

    async fn begin(&self, kubevirt: &KubeVirt) -> Result<()> {
        kubevirt.start(&self.payments, vm("ledger-db", 12, "48Gi")).await?;
        kubevirt.start(&self.training, vm("notebooks", 16, "64Gi").gpus(1)).await?;
        claim(&self.payments, "ledger-data", "400Gi").await?;
        claim(&self.training, "datasets", "2Ti").await?;
        claim(&self.analytics, "lake", "600Gi").await?;
        self.serving.create(model("ranker")).await?;
        pods(&self.analytics, "etl", 0..1, "4", "16Gi").await?;
        pods(&self.storefront, "web", 0..4, "1", "3Gi").await
    }

    async fn work(&self, kubevirt: &KubeVirt, cdi: &Cdi) -> Result<()> {
        let Self { training, serving, payments, storefront, analytics } = self;
        let beat = || tokio::time::sleep(BEAT);
        beat().await;
        let sweep = kubevirt.start(training, vm("sweep", 32, "192Gi").gpus(2)).await?;
        kubevirt.start(payments, vm("gateway", 4, "16Gi")).await?;
        pods(storefront, "web", 4..9, "1", "3Gi").await?;
        beat().await;
        serving.create(model("embedder")).await?;
        claim(training, "checkpoints", "1536Gi").await?;
        pods(analytics, "etl", 1..4, "4", "16Gi").await?;
        pods(storefront, "web", 9..14, "1", "3Gi").await?;
        beat().await;
        sweep.stop().await?;
        kubevirt.start(payments, vm("fraud-check", 8, "24Gi")).await?;
        claim(payments, "audit-log", "250Gi").await?;
        beat().await;
        kubevirt.start(training, vm("vision", 48, "256Gi").gpus(4)).await?;
        serving.create(model("reranker")).await?;
        kubevirt.create(training, vm("llm-finetune", 24, "128Gi").gpus(2)).await?;
        for (team, name) in [(analytics, "etl-1"), (analytics, "etl-2"), (storefront, "web-12"), (storefront, "web-13")]
        {
            team.delete_pod(name).await?;
        }
        beat().await;
        kubevirt.create(payments, vm("settlement", 4, "8Gi")).await?;
        claim(training, "evaluations", "1Ti").await?;
        for name in ["web-9", "web-10", "web-11"] {
            storefront.delete_pod(name).await?;
        }
        beat().await;
        serving.create(model("translator")).await?;
        pods(analytics, "report", 0..1, "6", "20Gi").await?;
        let migration = kubevirt.vmi(payments.name(), "ledger-db").create_migration().await?;
        migration.create_target().await?;
        migration.run_target().await?;
        cdi.for_vm(analytics, "bi", DiskBuilder::named("warehouse").size("500Gi").scratch()).await?.start().await?;
        beat().await;
        Ok(())
    }
}

fn vm(name: &str, cores: u32, memory: &str) -> VmBuilder {
    VmBuilder::named(name).cores(cores).memory(memory)
}

fn model(name: &str) -> PodBuilder {
    PodBuilder::named(name).cpu("6").memory("20Gi").limits(&[(GPU, "1")])
}

async fn pods(team: &Namespace, prefix: &str, numbers: std::ops::Range<u32>, cpu: &str, memory: &str) -> Result<()> {
    for number in numbers {
        team.create(PodBuilder::named(&format!("{prefix}-{number}")).cpu(cpu).memory(memory)).await?;
    }
    Ok(())
}

async fn claim(team: &Namespace, name: &str, size: &str) -> Result<()> {
    team.objects(Identity::Tenant, Kind::CLAIM).create(claim_of(name, size, CLASS)).await?;
    team.provision(name).await
}
