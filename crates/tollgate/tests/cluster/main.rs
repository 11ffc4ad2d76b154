//! Tests of the `tollgate` binary against a real control plane.
//!
//! Each folder lists its tests in `add`, on the cheapest cluster that will do. See [`tollgate_testkit::harness`].

mod admission;
mod advice;
mod audit;
mod check;
mod cli;
mod cluster_quotas;
#[path = "../common/mod.rs"]
mod common;
mod convert;
mod counts;
mod dashboard;
mod devices;
mod disks;
mod exit;
mod failover;
mod fairness;
mod faults;
mod fixtures;
mod helm;
mod hyperconverged;
mod metrics;
mod operator;
mod protection;
mod queue;
mod quotas;
mod released;
mod rendering;
mod service;
mod sharing;
mod sidecars;
mod storage;
mod support;
mod takeover;
mod usage;
mod vms;
mod volumes;
mod workloads;

use std::process::ExitCode;

use tollgate_testkit::harness::{self, Plan, Suite};
use tollgate_testkit::{Sandbox, SandboxOptions};

use crate::fixtures::{Cluster, Options, Plain};

/// The clusters that tests share, and the suites that have their own.
pub struct Plans {
    /// With no Tollgate.
    bare: Plan<Sandbox>,
    /// With neither KubeVirt nor CDI.
    plain: Plan<Plain>,
    /// The same with no scheduler to touch the pods, and with places to stop them during admission.
    admission: Plan<admission::Cluster>,
    /// With both, for tests that change how VMs are priced.
    vms: Plan<Cluster>,
    /// With both, for tests that change the settings for claims.
    claims: Plan<Cluster>,
    /// With both, and no scheduler.
    unscheduled: Plan<Cluster>,
    /// Those that take a minute or more start first.
    long: Vec<Suite>,
    short: Vec<Suite>,
}

fn main() -> anyhow::Result<ExitCode> {
    if let Some(folder) = std::env::var_os(sidecars::SOCKETS) {
        return sidecars::be_the_container(folder.as_ref());
    }
    let mut plans = Plans {
        bare: Plan::new(|| Box::pin(Sandbox::start_with(SandboxOptions { no_scheduler: true, ..Default::default() }))),
        plain: Plan::new(|| Box::pin(Plain::start(Options::default()))),
        admission: Plan::new(|| Box::pin(admission::Cluster::start())),
        vms: Plan::new(|| Box::pin(Cluster::start(Options::default()))),
        claims: Plan::new(|| Box::pin(Cluster::start(Options::default()))),
        unscheduled: Plan::new(|| Box::pin(Cluster::start(Options { no_scheduler: true, ..Options::default() }))),
        long: Vec::new(),
        short: Vec::new(),
    };
    let folders = [
        failover::add,
        exit::add,
        operator::add,
        admission::add,
        advice::add,
        audit::add,
        check::add,
        cli::add,
        cluster_quotas::add,
        convert::add,
        counts::add,
        dashboard::add,
        devices::add,
        disks::add,
        fairness::add,
        faults::add,
        helm::add,
        hyperconverged::add,
        metrics::add,
        protection::add,
        queue::add,
        quotas::add,
        released::add,
        rendering::add,
        service::add,
        sharing::add,
        sidecars::add,
        takeover::add,
        usage::add,
        vms::add,
        volumes::add,
        workloads::add,
    ];
    folders.into_iter().for_each(|add| add(&mut plans));
    let Plans { bare, plain, admission, vms, claims, unscheduled, long, short } = plans;
    // A shared cluster keeps the cores busy, while a long suite mostly waits. So they take turns.
    let mut shared = [claims.into(), admission.into(), vms.into(), unscheduled.into(), plain.into()].into_iter();
    let mut suites = Vec::new();
    for (index, suite) in long.into_iter().enumerate() {
        suites.extend(shared.by_ref().take(usize::from(index % 2 == 0)).chain([suite]));
    }
    Ok(harness::main(suites.into_iter().chain(shared).chain(short).chain([bare.into()]).collect()))
}
