//! `tollgate rescue`: undoes a postponed delete.

use crate::connection::{Connection, block_on};
use crate::terminal::{clean, print};
use anyhow::{Context, Result};
use std::process::ExitCode;
use tollgate_install::rescue::Rescue;
use tollgate_kube::Cluster;

#[derive(clap::Args)]
pub struct Args {
    /// The claim, as pvc/NAME
    #[arg(value_name = "pvc/NAME", value_parser = claim_name)]
    claim: String,
    /// The namespace [default: that of the kubeconfig's context]
    #[arg(long, short, value_name = "NAME", value_parser = crate::flags::namespace)]
    namespace: Option<String>,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Delete a claim that has taken the name since, and keep its volume
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    connection: Connection,
}

fn claim_name(text: &str) -> Result<String, &'static str> {
    let is_claim = |kind: &str| ["pvc", "persistentvolumeclaim", "persistentvolumeclaims"].contains(&kind);
    let name = text.split_once('/').filter(|(kind, name)| is_claim(&kind.to_lowercase()) && !name.is_empty());
    name.map(|(_, name)| name.into()).ok_or("write pvc/NAME; a DataVolume's claim has the DataVolume's name")
}

pub fn main(args: Args) -> Result<ExitCode> {
    block_on(async {
        let cluster = Cluster::connect(&args.connection.into()).await?;
        let namespace = args.namespace.unwrap_or_else(|| cluster.default_namespace.clone());
        let claim = clean(&format!("{namespace}/{}", args.claim));
        let Some(rescue) = Rescue::plan(&cluster, &namespace, &args.claim, args.replace).await? else {
            print(&format!("Claim {claim} is not being deleted, so there is nothing to rescue."))?;
            return Ok(ExitCode::SUCCESS);
        };
        let (volume, policy) = (clean(&rescue.volume()), clean(rescue.reclaim_policy()));
        let doing = if rescue.resumed { "Going on with the rescue of" } else { "Rescuing" };
        print(&format!(
            "{doing} claim {claim} will:\n  set volume {volume} to Retain\n  keep others from the claim's name\n  \
             let the deleted claim go, and bind a new one like it to the volume\n  set the volume back to {policy}"
        ))?;
        if let Some(volume) = rescue.rival() {
            let kept = volume.map(|volume| format!(" Its volume {} is set to Retain.", clean(volume)));
            print(&format!("The claim that has the name now is deleted first.{}", kept.unwrap_or_default()))?;
        }
        if args.dry_run {
            print("This was a dry run. Nothing was changed.")?;
            return Ok(ExitCode::SUCCESS);
        }
        rescue.carry_out(&cluster).await.context("the rescue has stopped, and goes on if you run it again")?;
        print(&format!("Claim {claim} is bound to volume {volume} again."))?;
        Ok(ExitCode::SUCCESS)
    })
}
