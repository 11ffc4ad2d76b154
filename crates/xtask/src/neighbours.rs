//! `cargo bench-neighbours`: what one tenant's trouble costs another, and what one more namespace costs.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::time::sleep;
use tollgate_testkit::{
    Cdi, FaultProxy, GATING_LABEL, Kind, Mischief, Neighbours, Nodes, Objects, PATIENCE, Requests, Sandbox,
    SandboxOptions, Service, Tollgate, TollgateOptions, usage, wait_for,
};

const ROUNDS: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// Measure only the rows whose names contain one of these, or with `bytes` the last table
    rows: Vec<String>,
    /// The `tollgate` to run [default: build it]
    #[arg(long)]
    pub binary: Option<PathBuf>,
}

struct Rig {
    tollgate: Tollgate,
    proxy: FaultProxy,
    sandbox: Sandbox,
}

impl Rig {
    async fn start(binary: &Path) -> Result<Self> {
        let sandbox = Sandbox::start_with(SandboxOptions { no_scheduler: true, ..Default::default() }).await?;
        // Limits on claims are then Tollgate's to count.
        Cdi::install(&sandbox, &Nodes::register(&sandbox, 1).await?).await?;
        let proxy = FaultProxy::start(&sandbox).await?;
        let tollgate = Tollgate::start(
            &sandbox,
            binary,
            TollgateOptions { api_server_url: Some(proxy.url()), ..Default::default() },
        )
        .await?;
        sandbox.allow_cluster_quotas(true).await?;
        Ok(Self { tollgate, proxy, sandbox })
    }

    /// The peak of a replica that has just started, in MiB.
    async fn starting_memory(&self) -> Result<f64> {
        self.tollgate.stop().await?;
        self.tollgate.restart().await?;
        Ok(usage::memory(self.tollgate.pid()).context("its memory cannot be read")?.peak)
    }

    /// Waits until only the Lease is written. Returns the bytes of all else since the proxy's log was cleared.
    async fn written(&self) -> Result<usize> {
        let writes = || self.proxy.seen(Requests::writes().except("leases").except("usagerecords"));
        wait_for("Tollgate to come to rest", 20 * PATIENCE, || async {
            let before = writes().len();
            sleep(Duration::from_secs(5)).await;
            ensure!(writes().len() == before, "it is writing");
            Ok(writes().iter().map(|write| write.size).sum())
        })
        .await
    }

    async fn add_namespace(&self, number: usize) -> Result<()> {
        let name = format!("tenant-{number:04}");
        self.sandbox.objects(Kind::NAMESPACE).apply(&name, json!({"metadata": {"labels": {GATING_LABEL: ""}}})).await?;
        let quota = json!({"spec": {"hard": {"requests.storage": "1Ti"}}});
        Objects::namespaced(&self.sandbox.admin(), Kind::ARQ, &name).apply("quota", quota).await.map(drop)
    }
}

/// The worst of a few rounds. One that was kept waiting for long is the last.
async fn serve(neighbours: &Neighbours) -> Result<Service> {
    let mut worst = Service::default();
    for _ in 0..ROUNDS {
        let Service { start, event, release, refusals } = neighbours.serve_quiet(PATIENCE).await;
        (worst.start, worst.event, worst.release) =
            (worst.start.max(start), worst.event.max(event), worst.release.max(release));
        worst.refusals.extend(refusals);
        if start.max(event).max(release) > PATIENCE / 3 {
            break;
        }
        sleep(Duration::from_secs(1)).await;
    }
    Ok(worst)
}

async fn row(binary: &Path, mischief: Mischief) -> Result<String> {
    let rig = Rig::start(binary).await?;
    let neighbours = Neighbours::settle(&rig.sandbox, 8, &[mischief], 100).await?;
    rig.written().await?;
    let small = if mischief == Mischief::LargePods { Some(rig.starting_memory().await?) } else { None };
    neighbours.quiet.wait_gating().await?;
    let (alone, beside) = (serve(&neighbours).await?, neighbours.during(mischief, serve(&neighbours)).await?);
    beside.refusals.iter().take(1).for_each(|(_, why)| eprintln!("refused: {why}"));
    let times = [(beside.start, alone.start), (beside.event, alone.event), (beside.release, alone.release)];
    let times = times.map(|(beside, alone)| format!("{} ({})", beside.as_millis(), alone.as_millis())).join(" | ");
    let memory = match small {
        Some(small) => format!("; a starting replica peaks at {:.0} MiB ({small:.0})", rig.starting_memory().await?),
        None => String::new(),
    };
    Ok(format!("| {} | {times} | {}{memory} |", mischief.describe(), beside.refusals.len()))
}

pub async fn run(options: Options, binary: &Path) -> Result<()> {
    let is_chosen = |name: &str| options.rows.is_empty() || options.rows.iter().any(|part| name.contains(part));
    println!(
        "| The noisy tenant does this | Start, ms (alone) | Event, ms | Release, ms | Refusals |\n|---|---|---|---|---|"
    );
    for mischief in Mischief::ALL.into_iter().filter(|mischief| is_chosen(mischief.describe())) {
        println!("{}", row(binary, mischief).await?);
    }
    if is_chosen("bytes") {
        println!("\n| Namespace number | Bytes written for it |\n|---|---|");
        let (rig, mut next) = (Rig::start(binary).await?, 1);
        for number in [200, 201, 2000] {
            stream::iter(next..number)
                .map(|number| rig.add_namespace(number))
                .buffer_unordered(8)
                .try_collect::<()>()
                .await?;
            rig.written().await?;
            rig.proxy.clear_log();
            rig.add_namespace(number).await?;
            println!("| {number} | {} |", rig.written().await?);
            next = number + 1;
        }
    }
    Ok(())
}
