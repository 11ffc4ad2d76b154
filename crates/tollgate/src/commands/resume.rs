//! `tollgate resume`: enforces again, and says which limits were passed meanwhile.

pub use super::suspend::Args;

use super::suspend::place;
use crate::connection::block_on;
use crate::terminal::{print, table};
use anyhow::Result;
use std::process::ExitCode;
use tollgate_core::settings::Suspension;
use tollgate_install::suspend::{Overdraft, Resumed, resume};
use tollgate_kube::Cluster;

fn row(Overdraft { namespace, quota, resource, used, hard }: Overdraft) -> [String; 5] {
    [if namespace.is_empty() { "-".into() } else { namespace.into() }, quota.into(), resource, used, hard]
}

pub fn main(args: Args) -> Result<ExitCode> {
    let scope = args.scope();
    let Resumed { before, after, overdrafts } =
        block_on(async { resume(&Cluster::connect(&args.connection.into()).await?, &scope).await })?;
    print(&match (before == after, &scope) {
        (true, Suspension::Everywhere) => "Nothing was suspended.".into(),
        (true, _) => format!("Nothing was suspended {}.", place(&scope)),
        (false, _) => format!("Resumed {}.", place(&scope)),
    })?;
    if after != Suspension::default() {
        print(&format!("Still suspended {}.", place(&after)))?;
    }
    match overdrafts {
        None => eprintln!("warning: no Tollgate replica is leading; quotas are counted and enforced again once one is"),
        Some(overdrafts) if overdrafts.is_empty() => {}
        Some(overdrafts) => {
            print("These limits are exceeded. Nothing is stopped; new work waits until usage falls.\n")?;
            print(&table(["NAMESPACE", "QUOTA", "RESOURCE", "USED", "LIMIT"], overdrafts.into_iter().map(row)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
