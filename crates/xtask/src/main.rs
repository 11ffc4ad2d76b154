//! The command line of the development commands.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;
use tollgate_testkit::Machine;
use tollgate_xtask::neighbours;
use tollgate_xtask::node;

use anyhow::{Context, Result};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tollgate_testkit::{Binaries, Nodes, Sandbox, tool};
use tollgate_xtask::faults::FaultRun;
use tollgate_xtask::image::{self, Image};
use tollgate_xtask::{bench, cargo, chart, demo, release, replay};

/// Tollgate's development commands.
#[derive(Parser)]
enum Command {
    /// Build Tollgate and show it at work
    Demo {
        /// Stay up afterwards, for your own manifests
        #[arg(long)]
        keep: bool,
        /// Run it on a real node, which needs root and cgroup v1
        #[arg(long)]
        node: bool,
        /// The `tollgate` to run [default: build it]
        #[arg(long)]
        binary: Option<PathBuf>,
    },
    /// Run the image on a real node, which needs root and cgroup v1
    NodeTest(node::Options),
    /// Break things at random under three replicas, and check that every limit held
    Faults {
        /// How many faults; each takes about 4 s
        #[arg(long, default_value_t = 200)]
        faults: usize,
        #[arg(long, default_value_t = 1)]
        seed: u64,
        /// The `tollgate` to run [default: build it]
        #[arg(long)]
        binary: Option<PathBuf>,
        /// A folder in which to leave the replicas' logs and the cluster's history
        #[arg(long)]
        logs: Option<PathBuf>,
    },
    /// Measure Tollgate beside native quota, and print the figures as Markdown
    Bench(bench::Options),
    /// Measure what one tenant's trouble costs another
    BenchNeighbours(neighbours::Options),
    /// Feed recorded writes through the decoders and the engine, under quotas that are exactly full
    Replay {
        /// Files of JSON lines, or folders of them
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Print only faults and the summary
        #[arg(short, long)]
        quiet: bool,
    },
    /// Upgrade from the last release and roll back, under load
    UpgradeTest(release::Options),
    /// Record what the last release stores, sends and prints, for the golden tests
    Golden(release::Options),
    /// Rewrite the Helm chart's generated files
    Chart,
    /// Run the control plane and two nodes, without Tollgate, until Ctrl-C
    Up,
    /// Fetch the Kubernetes binaries and print where they are
    Install,
    /// Fetch a program that tests need, such as helm, and print where it is
    Tool { name: String },
    /// Build the OCI image, with no daemon
    Image {
        /// The `tollgate` to pack [default: build it]
        #[arg(long)]
        binary: Option<PathBuf>,
        /// The OCI archive to write
        #[arg(long, short, default_value = "target/tollgate-image.tar")]
        output: PathBuf,
    },
}

fn main() -> ExitCode {
    run(Command::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    if matches!(command, Command::NodeTest(_) | Command::Demo { node: true, .. }) {
        Machine::check_able()?;
    }
    if !matches!(command, Command::Tool { .. } | Command::Image { .. } | Command::Replay { .. } | Command::Chart) {
        // Before anything is built, so that a failed download does not come after minutes of compiling.
        Binaries::find()?;
    }
    let profile = match command {
        Command::NodeTest(_) | Command::BenchNeighbours(_) | Command::Image { .. } => cargo::Profile::Release,
        _ => cargo::Profile::Dev,
    };
    let given_or_built = |binary| given_or_built(binary, profile);
    match command {
        Command::Demo { keep, node: false, binary } => {
            until_interrupted(demo::run(&given_or_built(binary)?, keep), keep)
        }
        Command::Demo { keep, node: true, binary } => {
            on_one_thread(demo::run_on_node(&given_or_built(binary)?, keep), keep)
        }
        Command::NodeTest(mut options) => {
            let binary = given_or_built(options.binary.take())?;
            on_one_thread(node::run(options, &binary), false)
        }
        Command::Faults { faults, seed, binary, logs } => {
            let binary = given_or_built(binary)?;
            until_interrupted(report_on(FaultRun { binary, faults, seed, logs }), false)
        }
        Command::Bench(options) => until_interrupted(bench::Plan::prepare(options)?.run(), false),
        Command::BenchNeighbours(mut options) => {
            let binary = given_or_built(options.binary.take())?;
            until_interrupted(neighbours::run(options, &binary), false)
        }
        Command::Replay { paths, quiet } => replay::run(&paths, quiet, &mut std::io::stdout().lock()).map(verdict),
        Command::UpgradeTest(options) => release::upgrade_test(options).map(verdict),
        Command::Golden(options) => release::record_golden_files(options).map(verdict),
        Command::Chart => chart::write().map(|()| ExitCode::SUCCESS),
        Command::Up => until_interrupted(up(), true),
        Command::Install => {
            let Binaries { etcd, etcdctl, api_server, controller_manager, scheduler, kubectl } = Binaries::find()?;
            for path in [etcd, etcdctl, api_server, controller_manager, scheduler, kubectl] {
                println!("{}", path.display());
            }
            Ok(ExitCode::SUCCESS)
        }
        Command::Tool { name } => {
            println!("{}", tool(&name)?.display());
            Ok(ExitCode::SUCCESS)
        }
        Command::Image { binary, output } => {
            let Image { name, digest } = image::build(&given_or_built(binary)?, &output)?;
            let output = output.display();
            println!("Wrote {name} to {output}\n{digest}\n");
            println!("    skopeo copy oci-archive:{output} docker://REGISTRY/{name}");
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn verdict(passed: bool) -> ExitCode {
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn given_or_built(binary: Option<PathBuf>, profile: cargo::Profile) -> Result<PathBuf> {
    match binary {
        Some(path) => path.canonicalize().with_context(|| format!("cannot read {}", path.display())),
        None => cargo::build("--bin", "tollgate", profile),
    }
}

#[tokio::main]
async fn until_interrupted(work: impl Future<Output = Result<()>>, is_endless: bool) -> Result<ExitCode> {
    interruptible(work, is_endless).await
}

/// Only one thread enters a real node's network.
#[tokio::main(flavor = "current_thread")]
async fn on_one_thread(work: impl Future<Output = Result<()>>, is_endless: bool) -> Result<ExitCode> {
    interruptible(work, is_endless).await
}

/// Drops `work` on a signal, so that the sandbox has gone by the time the prompt is back.
async fn interruptible(work: impl Future<Output = Result<()>>, is_endless: bool) -> Result<ExitCode> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        outcome = work => return outcome.map(|()| ExitCode::SUCCESS),
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    eprintln!("\nThe sandbox is removed.");
    Ok(if is_endless { ExitCode::SUCCESS } else { ExitCode::from(130) })
}

async fn report_on(run: FaultRun) -> Result<()> {
    let report = run.run().await?;
    println!("{report}");
    anyhow::ensure!(report.passed(), "the run has failed");
    Ok(())
}

async fn up() -> Result<()> {
    let start = Instant::now();
    let sandbox = Sandbox::start().await?;
    let _kubelets = Nodes::register(&sandbox, 2).await?.run_all();
    println!("Up in {:.1?}. Ctrl-C removes it.\n", start.elapsed());
    demo::print_access(&sandbox);
    std::future::pending().await
}
