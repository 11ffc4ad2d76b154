//! The sandbox's command line: the demo, the fault run, the benchmarks, a bare control plane, and the install.

mod bench;
mod cargo;
mod demo;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tollgate_sandbox::{Binaries, FaultRun, Identity, Nodes, Sandbox};

/// A throwaway Kubernetes control plane on loopback.
#[derive(Parser)]
enum Command {
    /// Build Tollgate and show it at work
    Demo {
        /// Stay up afterwards, for your own manifests
        #[arg(long)]
        keep: bool,
    },
    /// Break things at random under three replicas, and check that every limit held
    Faults {
        /// How many faults; each takes about 6 s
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
    /// Run the control plane and two nodes, without Tollgate, until Ctrl-C
    Up,
    /// Fetch the Kubernetes binaries and print where they are
    Install,
}

fn main() -> ExitCode {
    run(Command::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    let binaries = Binaries::find()?;
    match command {
        Command::Demo { keep } => {
            let tollgate = cargo::build("--bin", "tollgate")?;
            until_interrupted(demo::run(&tollgate, keep), keep)
        }
        Command::Faults { faults, seed, binary, logs } => {
            let binary = binary.map_or_else(|| cargo::build("--bin", "tollgate"), Ok)?;
            until_interrupted(report_on(FaultRun { binary, faults, seed, logs }), false)
        }
        Command::Bench(options) => until_interrupted(bench::Plan::prepare(options)?.run(), false),
        Command::Up => until_interrupted(up(), true),
        Command::Install => {
            let Binaries { etcd, api_server, controller_manager, scheduler, kubectl } = binaries;
            for path in [etcd, api_server, controller_manager, scheduler, kubectl] {
                println!("{}", path.display());
            }
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// Drops `work` on a signal, so that the sandbox has gone by the time the prompt is back.
#[tokio::main]
async fn until_interrupted(work: impl Future<Output = Result<()>>, is_endless: bool) -> Result<ExitCode> {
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
    print_access(&sandbox);
    std::future::pending().await
}

fn print_access(sandbox: &Sandbox) {
    println!("    export KUBECONFIG='{}'", sandbox.kubeconfig(Identity::Admin).display());
    println!("    alias kubectl='{}'", sandbox.binaries().kubectl.display());
}
