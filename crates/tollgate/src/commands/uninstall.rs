//! `tollgate uninstall`: says what would go, asks, and removes it.

use super::suspend::count;
use crate::connection::{Connection, block_on};
use crate::terminal::{clean, print};
use anyhow::{Result, ensure};
use std::io::IsTerminal;
use std::process::ExitCode;
use tollgate_install::exit::{Fate, Plan, Retained};
use tollgate_kube::Cluster;

/// The most claims that are named.
const MAX_NAMED: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
    /// The namespace that Tollgate is installed in [default: found from the cluster]
    #[arg(long, value_name = "NAME", value_parser = crate::flags::namespace)]
    namespace: Option<String>,
    /// Also delete every quota and usage record, the settings, the CRDs, the key, and the namespace if it holds nothing else
    #[arg(long)]
    delete_quotas: bool,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

fn describe(plan: &Plan) -> Vec<String> {
    let mut steps = vec![
        format!("lift its gate from {}", count(plan.waiting_pods, "pod")),
        format!("remove its finalizer from {}", count(plan.protected_claims, "claim")),
    ];
    let postponed = &plan.postponed_claims;
    steps.extend(
        postponed
            .iter()
            .take(MAX_NAMED)
            .map(|claim| format!("let go of {claim}, whose deletion it postponed, and set its volume to Retain")),
    );
    if postponed.len() > MAX_NAMED {
        steps.push(format!(
            "let go of {} whose deletion it postponed, and set their volumes to Retain",
            count(postponed.len() - MAX_NAMED, "more claim")
        ));
    }
    steps.push(format!("delete {} that it derived from quotas", count(plan.derived, "object")));
    steps.extend(plan.deleted.iter().map(|part| format!("delete {part}")));
    steps.push(match plan.fate {
        Fate::Keep => format!("keep {}, marked as not enforced", count(plan.quotas, "quota")),
        Fate::Delete => format!("delete {} and all usage records, which cannot be undone", count(plan.quotas, "quota")),
    });
    steps.extend(plan.kept.iter().map(|(part, why)| format!("keep {part}: {why}")));
    steps
}

fn is_confirmed() -> Result<bool> {
    ensure!(std::io::stdin().is_terminal(), "standard input is not a terminal, so nobody can be asked; pass --yes");
    eprint!("Go ahead? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub fn main(args: Args) -> Result<ExitCode> {
    block_on(async {
        let cluster = Cluster::connect(&args.connection.into()).await?;
        let fate = if args.delete_quotas { Fate::Delete } else { Fate::Keep };
        let plan = Plan::read(&cluster, args.namespace, fate).await?;
        if plan.is_empty() {
            print("Tollgate is not installed, and holds nothing.")?;
            return Ok(ExitCode::SUCCESS);
        }
        let steps: String = describe(&plan).iter().map(|step| format!("\n  {}", clean(step))).collect();
        print(&format!("Uninstalling Tollgate from {} will:{steps}", cluster.url))?;
        if plan.quotas > 0 {
            print(
                "No team is limited by those quotas afterwards. To keep the limits, first apply what `tollgate convert --to-native -A` prints.",
            )?;
        }
        plan.warnings.iter().for_each(|warning| eprintln!("warning: {}", clean(warning)));
        if args.dry_run {
            print("This was a dry run. Nothing was changed.")?;
            return Ok(ExitCode::SUCCESS);
        }
        ensure!(args.yes || is_confirmed()?, "not confirmed; nothing was changed");
        for Retained { namespace, claim, volume } in plan.carry_out(&cluster).await? {
            let way_back = format!("tollgate rescue pvc/{claim} -n {namespace}");
            print(&clean(&format!("Kept volume {volume}. To bring its claim back, run `{way_back}`.")))?;
        }
        print("Tollgate is uninstalled.")?;
        Ok(ExitCode::SUCCESS)
    })
}
