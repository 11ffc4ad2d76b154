//! `cargo node-test`: runs Tollgate's image on a real node, and puts it through what a cluster does to it.

mod accidents;
mod changes;
pub(crate) mod install;
mod pods;
pub(crate) mod site;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures::future::LocalBoxFuture;
use tokio::io::{AsyncBufReadExt, BufReader};
use tollgate_testkit::{Machine, RealNodeOptions, eventually};

use self::site::{Site, real_pod, wait_phase};

#[derive(clap::Args)]
pub struct Options {
    /// Run only the cases whose names contain one of these, after installing
    cases: Vec<String>,
    /// The `tollgate` to pack [default: build it]
    #[arg(long)]
    pub binary: Option<PathBuf>,
    /// Boot, run a pod, print the node's folder, and wait to be killed
    #[arg(long, hide = true)]
    stay: bool,
}

/// It returns what it has measured, if anything.
type Case = (&'static str, for<'a> fn(&'a Site) -> LocalBoxFuture<'a, Result<String>>);

macro_rules! cases {
    ($($module:ident::$case:ident,)*) => {
        &[$((stringify!($case), |site| Box::pin($module::$case(site))),)*]
    };
}

/// Each begins with Tollgate whole, apart from the two that install it.
const CASES: &[Case] = cases![
    install::the_readme_installs_it_though_kube_proxy_lags,
    pods::port_forward_reaches_health_and_all_metrics,
    pods::room_comes_back_when_pods_succeed_fail_or_shrink,
    accidents::a_tenant_asks_for_the_whole_node,
    accidents::the_controllers_account_is_deleted,
    accidents::the_leader_is_killed,
    accidents::the_leader_is_frozen,
    accidents::the_operator_at_work_is_frozen,
    accidents::it_reboots_and_the_service_network_is_two_minutes_late,
    changes::the_leaders_pod_is_deleted,
    changes::the_replicas_are_restarted,
    changes::it_is_upgraded_and_rolled_back,
    changes::the_ca_rotates,
    changes::the_node_is_drained,
    install::the_command_removes_it,
    install::helm_installs_it,
    pods::a_replicas_memory_fits_its_request_and_limit,
    install::helms_hook_removes_it,
];

#[derive(Default)]
struct Report {
    passed: usize,
    failed: usize,
}

impl Report {
    async fn add(&mut self, name: &str, case: impl Future<Output = Result<String>>) -> bool {
        let (name, began, outcome) = (name.replace('_', " "), Instant::now(), case.await);
        let (verdict, count) = if outcome.is_ok() { ("ok", &mut self.passed) } else { ("FAILED", &mut self.failed) };
        *count += 1;
        let note = outcome.as_ref().map_or_else(|error| format!("{error:#}"), String::clone);
        println!(
            "{verdict:<6} {:>4} s  {name}{}{note}",
            began.elapsed().as_secs(),
            if note.is_empty() { "" } else { ": " }
        );
        outcome.is_ok()
    }
}

/// The calling thread must run the whole runtime.
pub async fn run(options: Options, binary: &Path) -> Result<()> {
    let unknown = options.cases.iter().find(|part| CASES.iter().all(|(name, _)| !name.contains(*part)));
    ensure!(unknown.is_none(), "no case has {:?} in its name", unknown.cloned().unwrap_or_default());
    let (began, machine, mut report) = (Instant::now(), Machine::read()?, Report::default());
    let site = Site::start(binary, RealNodeOptions::default()).await?;
    if options.stay {
        let namespace = site.namespace("stays", &[]).await?;
        namespace.create(real_pod("pod", "")).await?;
        wait_phase(&namespace, "pod", "Running").await?;
        println!("{}", site.folder().display());
        return std::future::pending().await;
    }
    println!("The node is up after {:.0?}.", began.elapsed());
    let is_chosen = |name: &str| options.cases.is_empty() || options.cases.iter().any(|part| name.contains(part));
    let last = CASES.iter().rposition(|(name, _)| is_chosen(name)).unwrap_or_default();
    let is_needed = |name: &str| name.ends_with("removes_it") || name.contains("installs_it");
    for (name, case) in CASES[..=last].iter().filter(|(name, _)| is_chosen(name) || is_needed(name)) {
        let prepared = async {
            if !name.contains("installs_it") {
                site.wait_whole(&[]).await.context("before it began")?;
            }
            case(&site).await
        };
        if !report.add(name, prepared).await {
            let state =
                "kubectl -n aaq get pods; kubectl -n aaq logs -l app.kubernetes.io/name=tollgate --prefix --tail=15";
            eprintln!("{}", site.shell(state).await.unwrap_or_else(|error| error.to_string()));
        }
    }
    drop(site);
    report.add("the machine is as it was", async { machine.check_unchanged().map(|()| String::new()) }).await;
    report.add("so it is after a run that is killed", kill_a_run(binary, &machine)).await;
    println!("{} passed and {} failed, in {:.0?}.", report.passed, report.failed, began.elapsed());
    ensure!(report.failed == 0, "the run has failed");
    Ok(())
}

async fn kill_a_run(binary: &Path, machine: &Machine) -> Result<String> {
    let mut run = tokio::process::Command::new(std::env::current_exe()?);
    let mut run =
        run.args(["node-test", "--stay", "--binary"]).arg(binary).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let mut said = BufReader::new(run.stdout.take().context("it has no output")?).lines();
    let folder = PathBuf::from(said.next_line().await?.context("it did not boot")?);
    ensure!(folder.exists() && machine.check_unchanged().is_err(), "the check is blind to a node's cgroups");
    run.kill().await?;
    eventually("every trace to go", || async {
        ensure!(!folder.exists(), "its folder is left");
        machine.check_unchanged().map(|()| String::new())
    })
    .await
}
