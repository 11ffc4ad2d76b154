//! `tollgate suspend`: stops enforcing, with or without a running Tollgate.

use crate::connection::{Connection, block_on};
use crate::terminal::print;
use anyhow::Result;
use std::process::ExitCode;
use tollgate_core::settings::Suspension;
use tollgate_install::suspend::{Suspended, suspend};
use tollgate_kube::Cluster;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub connection: Connection,
    /// Only this namespace; may be repeated [default: everywhere]
    #[arg(long, short, value_name = "NAME", value_parser = crate::flags::namespace)]
    namespace: Vec<String>,
}

impl Args {
    pub fn scope(&self) -> Suspension {
        match &self.namespace[..] {
            [] => Suspension::Everywhere,
            names => Suspension::In(names.iter().map(Into::into).collect()),
        }
    }
}

pub fn place(suspension: &Suspension) -> String {
    match suspension {
        Suspension::Everywhere => "everywhere".into(),
        Suspension::In(names) => format!("in {}", Vec::from_iter(names.iter().cloned()).join(", ")),
    }
}

/// A number with its noun.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn main(args: Args) -> Result<ExitCode> {
    let scope = args.scope();
    let Suspended { recorded, pods_ungated, claims_freed, quotas } =
        block_on(async { suspend(&Cluster::connect(&args.connection.into()).await?, &scope).await })?;
    if recorded.is_none() {
        eprintln!("warning: there is no AAQ resource to record this on, so a Tollgate that starts will enforce again");
    }
    print(&format!(
        "Suspended {}: the webhooks are open, and no pod waits at Tollgate's gate.\n\
         Lifted {} and marked {} as not enforced. To enforce again, run `tollgate resume`.",
        place(recorded.as_ref().unwrap_or(&scope)),
        count(pods_ungated, "gate"),
        count(quotas, "quota"),
    ))?;
    if claims_freed > 0 {
        print(&format!("Let go of {} that nothing holds any more.", count(claims_freed, "claim")))?;
    }
    Ok(ExitCode::SUCCESS)
}
