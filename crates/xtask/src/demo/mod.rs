//! The narrated demo. Every figure in it is read from the cluster, and a step that does not happen fails it.

mod node;
mod sharing;
mod workloads;

pub use node::run as run_on_node;

use std::env;
use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;
use tollgate_testkit::ANY_POD;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;
use tollgate_testkit::{
    Cdi, DiskBuilder, GATING_LABEL, Identity, Kind, KubeVirt, Named, Namespace, Nodes, Quota, Sandbox, Tollgate,
    TollgateOptions, UNIT, VmBuilder, eventually, holds_for, nanos, node_of,
};

const CPU: &str = "requests.cpu/vmi";
const MEMORY: &str = "requests.memory/vmi";
const FULL: &[(&str, &str)] = &[(CPU, "4"), (MEMORY, "8Gi")];

pub async fn run(binary: &Path, keep: bool) -> Result<()> {
    heading("Starting a Kubernetes control plane, and Tollgate");
    let sandbox = Sandbox::start().await?;
    let nodes = Nodes::register(&sandbox, 2).await?;
    let kubevirt = KubeVirt::install(&sandbox, &nodes).await?;
    let cdi = Cdi::install(&sandbox, &nodes).await?;
    let tollgate = Tollgate::start(&sandbox, binary, TollgateOptions::default()).await?;
    let version = sandbox.admin().apiserver_version().await?.git_version;
    say(&format!("Kubernetes {version} is at {}. Actors play two nodes, KubeVirt and CDI.", sandbox.url()));

    let told = async {
        story(&sandbox, binary, &kubevirt).await?;
        import(&sandbox, &cdi).await?;
        let _nodes = nodes.run_all();
        workloads::story(&sandbox, binary).await?;
        sharing::story(&sandbox, binary).await
    };
    if let Err(error) = told.await {
        eprintln!("\n{}\n", tollgate.log_tail());
        return Err(error);
    }
    if !keep {
        println!("\nTo try your own manifests: cargo demo --keep");
        return Ok(());
    }

    let _actors = (nodes.run_all(), kubevirt.run_all());
    heading("Your turn, in another terminal");
    print_access(&sandbox);
    println!("    alias tollgate='{}'\n", binary.display());
    println!("    kubectl -n team get arq,vmi,pods");
    println!("    tollgate status -A");
    println!("    tollgate explain -n team vmi/web");
    println!("    tollgate dashboard\n");
    say("Pods, VMs and migrations that you create are reported as running; no container or guest really does.");
    say(&format!("A tenant's kubeconfig: {}", sandbox.kubeconfig(Identity::Tenant).display()));
    say(&format!("Tollgate's log: {}", tollgate.log_file().display()));
    say("Ctrl-C removes everything.");
    std::future::pending().await
}

async fn story(sandbox: &Sandbox, binary: &Path, kubevirt: &KubeVirt) -> Result<()> {
    let team = &sandbox.namespace_named("team", &[(GATING_LABEL, "true"), ANY_POD]).await?;
    heading("1. The administrator gives namespace team a quota for VMs");
    team.wait_gating().await?;
    let quota = team.quota("vms", FULL).await?;
    show_usage(&quota, &[(CPU, "0"), (MEMORY, "0")]).await?;

    heading("2. A VM of 4 CPUs and 8Gi starts, and costs just that");
    let database = kubevirt.start(team, VmBuilder::named("database").cores(4).memory("8Gi")).await?;
    let source = database.launcher().await?;
    say(&format!("{} runs on {}.", source.object_name(), node(&source)));
    say(&format!(
        "The pod asks for {}Mi with its overhead, which a native quota of 8Gi would refuse.",
        memory_in_mi(&source)?
    ));
    show_usage(&quota, FULL).await?;

    heading("3. A second VM does not fit, so it waits and says why");
    let web = kubevirt.create(team, VmBuilder::named("web").cores(2).memory("4Gi")).await?;
    let waiting = web.launcher().await?;
    team.wait_held(&waiting).await?;
    say(&format!("{} is gated. The tenant asks why, with its own rights:\n", waiting.object_name()));
    explain(sandbox, binary, team, "vmi/web").await?;

    heading("4. The first VM migrates, although the quota is full");
    let migration = database.create_migration().await?;
    migration.create_target().await?;
    let target = migration.run_target().await?;
    say(&format!("Its second launcher is let through to {}:\n", node(&target)));
    show(sandbox, team, "pods").await?;
    migration.hand_over().await?;
    migration.remove_source().await?;
    holds_for("the migration has changed nothing", Duration::from_secs(1), || async {
        ensure!(team.is_gated(&waiting).await?, "the second VM was released");
        quota.check_used(FULL).await
    })
    .await?;
    say(&format!(
        "The VM now runs on {}, at the same cost. The second still waits.",
        node(&database.launcher().await?)
    ));
    show_usage(&quota, FULL).await?;

    heading("5. The first VM stops, and the second starts by itself");
    database.stop().await?;
    team.wait_released(&waiting).await?;
    let launcher = web.boot().await?;
    say(&format!("{} is released, and runs on {}.", launcher.object_name(), node(&launcher)));
    quota.wait_used(&[(CPU, "2"), (MEMORY, "4Gi")]).await?;
    println!();
    show(sandbox, team, "arq").await
}

async fn import(sandbox: &Sandbox, cdi: &Cdi) -> Result<()> {
    const ONE_DISK: &[(&str, &str)] =
        &[("requests.storage", "10Gi"), ("persistentvolumeclaims", "1"), ("requests.cpu", "0")];
    heading("6. A disk of 10Gi is imported, with room for just that disk and for no pod's CPU");
    let lab = sandbox.namespace_named("lab", &[(GATING_LABEL, "true"), ANY_POD]).await?;
    lab.wait_gating().await?;
    let quota = lab.quota("disks", ONE_DISK).await?;
    quota.wait_status().await?;
    let disk = cdi.for_vm(&lab, "desktop", DiskBuilder::named("root").size("10Gi").populator().scratch()).await?;
    let importer = disk.start().await?;
    lab.wait_released(&importer).await?;
    say("For a stopped VM, CDI makes the disk's claim, two helper claims, and a pod that is let through:");
    for claim in lab.objects(Identity::Admin, Kind::CLAIM).list().await? {
        let bytes = nanos(claim["spec"]["resources"]["requests"]["storage"].as_str().unwrap_or_default())? / UNIT;
        say(&format!("  {:<52} {:>4.1}Gi", claim.object_name(), bytes as f64 / f64::from(1 << 30)));
    }
    say("The quota counts the disk alone:");
    show_usage(&quota, ONE_DISK).await?;
    let waived = eventually("the status to show what is waived", || async {
        let waived = quota.get().await?["status"]["waived"].take();
        ensure!(waived["persistentvolumeclaims"] == "2", "{waived}");
        Ok(waived)
    })
    .await?;
    say(&format!("Its status shows what is waived: {waived}"));
    disk.complete().await?;
    say("The import ends, and CDI removes its pod and helper claims.");
    Ok(())
}

async fn show_usage(quota: &Quota, expected: &[(&str, &str)]) -> Result<()> {
    quota.wait_used(expected).await?;
    let status = quota.status().await?;
    for (resource, _) in expected {
        let [used, hard] = ["used", "hard"].map(|list| status[list][resource].as_str().unwrap_or("?"));
        say(&format!("  {resource:<22} {used:>4} of {hard}"));
    }
    Ok(())
}

async fn show(sandbox: &Sandbox, team: &Namespace, resource: &str) -> Result<()> {
    let args = ["-n", team.name(), "get", resource];
    let output = sandbox.kubectl(Identity::Admin, &args).await?;
    ensure!(output.status.success(), "kubectl failed: {}", output.stderr);
    quote("kubectl", &args, &output.stdout);
    Ok(())
}

async fn explain(sandbox: &Sandbox, binary: &Path, team: &Namespace, object: &str) -> Result<()> {
    ask(sandbox, binary, Identity::Tenant, &["explain", "-n", team.name(), object]).await
}

async fn ask(sandbox: &Sandbox, binary: &Path, who: Identity, args: &[&str]) -> Result<()> {
    let output = sandbox.command(binary, who).args(args).output().await?;
    ensure!(output.status.success(), "tollgate failed: {}", String::from_utf8_lossy(&output.stderr));
    quote("tollgate", args, &String::from_utf8_lossy(&output.stdout));
    Ok(())
}

fn quote(program: &str, args: &[&str], output: &str) {
    say(&format!("  $ {program} {}", args.join(" ")));
    output.lines().for_each(|line| say(&format!("  {line}")));
    println!();
}

fn memory_in_mi(launcher: &Pod) -> Result<i128> {
    let request = &json!(launcher)["spec"]["containers"][0]["resources"]["requests"]["memory"];
    Ok((nanos(request.as_str().unwrap_or_default())? / UNIT) >> 20)
}

fn node(pod: &Pod) -> &str {
    node_of(pod).unwrap_or("no node")
}

fn heading(text: &str) {
    if std::io::stdout().is_terminal() && env::var_os("NO_COLOR").is_none() {
        println!("\n\x1b[1m{text}\x1b[0m");
    } else {
        println!("\n{text}");
    }
}

fn say(line: &str) {
    println!("   {line}");
}

/// Says how to reach the sandbox with kubectl.
pub fn print_access(sandbox: &Sandbox) {
    println!("    export KUBECONFIG='{}'", sandbox.kubeconfig(Identity::Admin).display());
    println!("    alias kubectl='{}'", sandbox.binaries().kubectl.display());
}
