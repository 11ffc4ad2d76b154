//! The benchmarks.
//!
//! Each set-up gets a fresh sandbox in each round, with no scheduler, and set-ups take turns so that
//! a drift in the machine's speed falls on all alike.

mod backlog;
mod chart;
mod cost;
mod failover;
mod figures;
mod load;
mod report;
mod rig;
mod round;
mod sharing;
mod status;
mod storm;

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;

use self::figures::Figures;
use self::rig::{Rig, Setup};
use crate::cargo::{self, Profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Measure {
    /// The rate of creates in one namespace, with three API servers and etcd on disk
    Production,
    /// The rate of launchers, for half as many VMIs as --pods
    Storm,
    /// The rate of releases when --pods wait and their limit is raised
    Raise,
    /// The rate of creates in one namespace
    One,
    /// The time from create to schedulable
    Latency,
    /// The rate in 50 namespaces
    Many,
    /// The rate in 50 namespaces under one cluster quota
    Cluster,
    /// The same under a tree of SharedQuotas, three deep
    Tree,
    /// Two teams that lend each other room: how much is in use, and how soon it comes back
    Sharing,
    /// The rate when every pod is gated and then released
    Gated,
    /// Memory, at five times --pods
    Memory,
    /// The time from a delete to the next release, with --pods and ten times as many waiting
    Backlog,
    /// The pause in releases when the leader of two replicas stops or is killed
    Failover,
    /// The time that `status -A` takes, with --pods in half as many namespaces, each with a quota
    Status,
    /// 75 times --pods, fed to the decoder and the ledger with no API server
    Scale,
    /// The time to render a claim, beside five times --pods volumes, with no API server
    Rendering,
    /// The time to price a CDI worker, beside five times --pods claims, with no API server
    Workers,
}

/// The measures that are Cargo benchmarks: their names, and their sizes as multiples of `--pods`.
const IN_PROCESS: [(Measure, &str, usize); 3] =
    [(Measure::Scale, "scale", 75), (Measure::Rendering, "rendering", 5), (Measure::Workers, "workers", 5)];

#[derive(clap::Args)]
pub struct Options {
    /// How often to measure each figure
    #[arg(long, default_value_t = 5, value_parser = positive())]
    rounds: usize,
    /// Pods in each burst. The targets are for the default
    #[arg(long, default_value_t = 2000, value_parser = positive())]
    pods: usize,
    /// What to measure, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    measures: Vec<Measure>,
    /// What to compare, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "no-quota,webhooks,native,tollgate,two-replicas")]
    setups: Vec<Setup>,
    /// The Tollgate to measure [default: build it]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Draw the rates into this SVG file
    #[arg(long, value_name = "PATH")]
    chart: Option<PathBuf>,
}

fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=1_000_000)
}

impl Options {
    fn wants(&self, measure: Measure) -> bool {
        self.measures.is_empty() || self.measures.contains(&measure)
    }

    fn wants_a_cluster(&self) -> bool {
        let is_in_process = |measure: &Measure| IN_PROCESS.iter().any(|(other, ..)| other == measure);
        self.measures.is_empty() || !self.measures.iter().all(is_in_process)
    }

    fn wants_of(&self, setup: Setup, measure: Measure) -> bool {
        let is_shared = matches!(measure, Measure::One | Measure::Latency | Measure::Many)
            || (matches!(measure, Measure::Production | Measure::Storm) && setup != Setup::TwoReplicas);
        self.wants(measure) && self.setups.contains(&setup) && (is_shared || setup == Setup::Tollgate)
    }
}

pub struct Plan {
    options: Options,
    /// Each program with its size.
    in_process: Vec<(PathBuf, usize)>,
}

impl Plan {
    /// Builds what is needed, and finds what would otherwise fail only after minutes of measuring.
    pub fn prepare(mut options: Options) -> Result<Self> {
        if let Some(binary) = &options.binary {
            ensure!(binary.is_file(), "--binary: {} is not a file", binary.display());
        } else if options.setups.iter().any(|setup| setup.replicas() > 0) && options.wants_a_cluster() {
            options.binary = Some(cargo::build("--bin", "tollgate", Profile::Release)?);
        }
        if let Some(folder) = options.chart.as_ref().and_then(|chart| chart.parent()) {
            ensure!(folder.as_os_str().is_empty() || folder.is_dir(), "--chart: {} is not a folder", folder.display());
        }
        let wanted = IN_PROCESS.into_iter().filter(|(measure, ..)| options.wants(*measure));
        let built = wanted
            .map(|(_, name, factor)| Ok((cargo::build("--bench", name, Profile::Release)?, factor * options.pods)));
        Ok(Self { in_process: built.collect::<Result<_>>()?, options })
    }

    pub async fn run(self) -> Result<()> {
        let (options, mut figures) = (&self.options, Figures::default());
        let outcome = measure(options, &mut figures).await;
        // What was measured before a failure is still worth having.
        print!("{}", report::markdown(&figures, options));
        outcome.context("the run ended early, so the figures above have fewer rounds than they say")?;
        if let Some(path) = &options.chart {
            std::fs::write(path, chart::svg(&figures)).with_context(|| format!("cannot write {}", path.display()))?;
        }
        for (program, size) in &self.in_process {
            let sizes = [*size, options.rounds].map(|size| size.to_string());
            ensure!(
                Command::new(program).arg("--bench").args(sizes).status()?.success(),
                "{} failed",
                program.display()
            );
            println!();
        }
        Ok(())
    }
}

async fn measure(options: &Options, figures: &mut Figures) -> Result<()> {
    let start = Instant::now();
    let has_work = |setup: &&Setup| round::MEASURES.iter().any(|measure| options.wants_of(**setup, *measure));
    let mut setups = options.setups.clone();
    for number in 1..=options.rounds {
        let tell =
            |what: &str| eprintln!("[{:>4} s] round {number} of {}: {what}", start.elapsed().as_secs(), options.rounds);
        for setup in setups.iter().filter(has_work) {
            tell(setup.label());
            let rig = Rig::start(*setup, options.binary.as_deref()).await?;
            round::run(&rig, options, figures).await.map_err(|error| rig.explain(error))?;
        }
        for setup in setups.iter().filter(|setup| options.wants_of(**setup, Measure::Storm)) {
            tell(&format!("{}, a boot storm", setup.label()));
            let rig = Rig::start(*setup, options.binary.as_deref()).await?;
            storm::run(&rig, options.pods.div_ceil(2), figures).await.map_err(|error| rig.explain(error))?;
        }
        for setup in setups.iter().filter(|setup| options.wants_of(**setup, Measure::Production)) {
            tell(&format!("{}, as in production", setup.label()));
            let rig = Rig::start_as_in_production(*setup, options.binary.as_deref()).await?;
            round::run_in_production(&rig, options, figures).await.map_err(|error| rig.explain(error))?;
        }
        // So that none always runs first, or always after the same other.
        setups.reverse();
    }
    if options.wants_of(Setup::Tollgate, Measure::Backlog) {
        eprintln!("[{:>4} s] the backlog", start.elapsed().as_secs());
        let rig = Rig::start(Setup::Tollgate, options.binary.as_deref()).await?;
        backlog::run(&rig, options, figures).await.map_err(|error| rig.explain(error))?;
    }
    if options.wants_of(Setup::Tollgate, Measure::Status) {
        eprintln!("[{:>4} s] status", start.elapsed().as_secs());
        let rig = Rig::start(Setup::Tollgate, options.binary.as_deref()).await?;
        status::run(&rig, options, figures).await.map_err(|error| rig.explain(error))?;
    }
    if options.wants_of(Setup::Tollgate, Measure::Sharing) {
        eprintln!("[{:>4} s] sharing", start.elapsed().as_secs());
        let rig = Rig::start(Setup::Tollgate, options.binary.as_deref()).await?;
        sharing::run(&rig, options, figures).await.map_err(|error| rig.explain(error))?;
    }
    if options.wants(Measure::Failover) && options.setups.contains(&Setup::TwoReplicas) {
        eprintln!("[{:>4} s] failover", start.elapsed().as_secs());
        let rig = Rig::start(Setup::TwoReplicas, options.binary.as_deref()).await?;
        failover::run(&rig, options, figures).await.map_err(|error| rig.explain(error))?;
    }
    eprintln!("[{:>4} s] done with the cluster\n", start.elapsed().as_secs());
    Ok(())
}
