//! One module for each command: its flags, and how it prints.

mod check;
mod completion;
mod convert;
mod dashboard;
mod explain;
mod grant;
mod manifests;
mod operator;
mod preflight;
mod profiles;
mod rescue;
mod resume;
mod run;
mod status;
mod suspend;
mod uninstall;
mod usage;

use anyhow::Result;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each quota, what waits and what is not enforced
    Status(status::Args),
    /// Say what an object costs, and why it waits
    Explain(explain::Args),
    /// Say whether manifests fit their quotas, with no cluster
    Check(check::Args),
    /// Raise a quota's limits for a time
    Grant(grant::Args),
    /// Report resource-hours and peaks, by namespace, quota or label
    Usage(usage::Args),
    /// Print Tollgate's quotas for native ones, or the other way round
    Convert(convert::Args),
    /// Serve a live, read-only page on loopback
    Dashboard(dashboard::Args),
    /// List what a claim of each storage class would get, and where that comes from
    Profiles(profiles::Args),
    /// Print the YAML that installs Tollgate
    Manifests(manifests::Args),
    /// Show what would change if Tollgate took over from AAQ
    Preflight(preflight::Args),
    /// Undo the postponed delete of a claim
    Rescue(rescue::Args),
    /// Stop enforcing, in an emergency
    Suspend(suspend::Args),
    /// Enforce again after suspend
    Resume(resume::Args),
    /// Remove Tollgate, and leave nothing stuck
    Uninstall(uninstall::Args),
    /// Install and keep Tollgate as the AAQ resource describes it
    Operator(operator::Args),
    /// Serve the webhooks and run the controller
    Run(run::Args),
    /// Print a completion script for a shell
    Completion(completion::Args),
}

impl Command {
    pub fn main(self) -> Result<ExitCode> {
        match self {
            Self::Status(args) => status::main(args),
            Self::Explain(args) => explain::main(args),
            Self::Check(args) => check::main(args),
            Self::Grant(args) => grant::main(args),
            Self::Usage(args) => usage::main(args),
            Self::Convert(args) => convert::main(args),
            Self::Dashboard(args) => dashboard::main(args),
            Self::Profiles(args) => profiles::main(args),
            Self::Manifests(args) => manifests::main(args),
            Self::Preflight(args) => preflight::main(args),
            Self::Rescue(args) => rescue::main(args),
            Self::Suspend(args) => suspend::main(args),
            Self::Resume(args) => resume::main(args),
            Self::Uninstall(args) => uninstall::main(args),
            Self::Operator(args) => operator::main(args),
            Self::Run(args) => run::main(args),
            Self::Completion(args) => completion::main(args),
        }
    }
}
