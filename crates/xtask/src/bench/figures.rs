//! What has been measured: one value for each figure, set-up and round.

use std::collections::{BTreeMap, BTreeSet};

use super::rig::Setup;

/// A way to make many pods schedulable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Burst {
    Production,
    Storm,
    One,
    Many,
    Cluster,
    Tree,
    Gated,
    Raise,
}

impl Burst {
    pub fn label(self) -> &'static str {
        match self {
            Self::Production => "Production",
            Self::Storm => "Boot storm",
            Self::One => "One namespace",
            Self::Many => "50 namespaces",
            Self::Cluster => "50 namespaces under one cluster quota",
            Self::Tree => "50 namespaces under a tree three deep",
            Self::Gated => "Every pod gated",
            Self::Raise => "A backlog whose limit is raised",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    Rate(Burst),
    Failed(Burst),
    Writes(Burst),
    ServerCpu(Burst),
    Cpu(Burst),
    Latency,
    Resident,
    Peak,
    ShortBacklog,
    LongBacklog,
    Status,
    InUseWhenFixed,
    InUseWhenShared,
    UntilEviction,
    UntilReturn,
    SteadyEvictions,
    AfterStop,
    AfterKill,
    ForReservedRoom,
}

impl Figure {
    /// `pods` is the size of a burst.
    pub fn label(self, pods: usize) -> String {
        match self {
            Self::Rate(burst) => format!("{}, pods/s", burst.label()),
            Self::Failed(burst) => format!("{}, failed creates", burst.label()),
            Self::Writes(burst) => format!("{}, etcd writes for each pod", burst.label()),
            Self::ServerCpu(burst) => format!("{}, the API servers' CPU for each pod, ms", burst.label()),
            Self::Cpu(burst) => format!("{}, Tollgate's CPU for each pod, ms", burst.label()),
            Self::Latency => "Create to schedulable, ms".into(),
            Self::Resident => format!("Resident memory at {} pods, MiB", 5 * pods),
            Self::Peak => format!("Peak memory at {} pods, MiB", 5 * pods),
            Self::ShortBacklog => format!("Delete to next release, {pods} waiting, ms"),
            Self::LongBacklog => format!("Delete to next release, {} waiting, ms", 10 * pods),
            Self::Status => format!("`status -A` at {} quotas and {pods} pods, ms", pods.div_ceil(2)),
            Self::InUseWhenFixed => "Quota in use by two teams with fixed limits, %".into(),
            Self::InUseWhenShared => "The same with guarantees, %".into(),
            Self::UntilEviction => "From the owner's create to the first eviction, ms".into(),
            Self::UntilReturn => "From the last victim's end to the owner's release, ms".into(),
            Self::SteadyEvictions => "Evictions while both teams stay busy".into(),
            Self::AfterStop => "Releases resume after SIGTERM, s".into(),
            Self::AfterKill => "Releases resume after a kill, s".into(),
            Self::ForReservedRoom => "The same, for reserved room, s".into(),
        }
    }

    pub fn decimals(self) -> usize {
        match self {
            Self::Rate(_) | Self::Failed(_) | Self::Status | Self::SteadyEvictions => 0,
            Self::Writes(_) | Self::ServerCpu(_) | Self::Cpu(_) => 2,
            _ => 1,
        }
    }
}

/// Over the rounds.
#[derive(Clone, Copy)]
pub struct Summary {
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

#[derive(Default)]
pub struct Figures(BTreeMap<(Figure, Setup), Vec<f64>>);

impl Figures {
    pub fn record(&mut self, figure: Figure, setup: Setup, value: f64) {
        self.0.entry((figure, setup)).or_default().push(value);
    }

    pub fn get(&self, figure: Figure, setup: Setup) -> Option<Summary> {
        let values = self.0.get(&(figure, setup))?;
        let extreme = |pick: fn(f64, f64) -> f64| values.iter().copied().reduce(pick);
        Some(Summary { median: median(values), least: extreme(f64::min)?, most: extreme(f64::max)? })
    }

    pub fn rounds(&self, figure: Figure, setup: Setup) -> usize {
        self.0.get(&(figure, setup)).map_or(0, Vec::len)
    }

    pub fn figures(&self) -> BTreeSet<Figure> {
        self.0.keys().map(|(figure, _)| *figure).collect()
    }

    pub fn setups(&self) -> BTreeSet<Setup> {
        self.0.keys().map(|(_, setup)| *setup).collect()
    }
}

/// Of at least one value.
pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}
