//! `tollgate status`: each quota, what waits, what was waived and what is not enforced.

mod watch;

use crate::connection::{Selection, block_on};
use crate::terminal::Output;
use crate::terminal::sections::Sheet;
use anyhow::{Result, ensure};
use std::process::ExitCode;
use tollgate_api::kind::Kind;
use tollgate_insight::live::{Cause, Live, Snapshot};
use tollgate_insight::report::{Overview, overview};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Keep it live, until Ctrl-C
    #[arg(long, short)]
    watch: bool,
    /// The form of the output
    #[arg(long, short, value_enum, default_value = "table")]
    output: Output,
}

fn text(overview: &Overview) -> String {
    let mut sheet = Sheet::new(overview.namespace.is_none());
    sheet.notes(&overview.notes);
    sheet.page.gap();
    sheet.quotas(&overview.quotas);
    let seen = |kind| overview.unseen.iter().all(|gap| gap.kind != kind);
    if overview.quotas.is_empty() && seen(Kind::QUOTA) {
        let place = overview.namespace.as_ref().map(|name| format!(" in namespace {name}")).unwrap_or_default();
        sheet.page.sentence("", format!("No quotas found{place}."));
    }
    sheet.trees(&overview.trees);
    sheet.grants(&overview.quotas);
    sheet.problems(&overview.quotas);
    sheet.idle_room(&overview.quotas);
    sheet.waiting(&overview.waiting, overview.waiting.len());
    if overview.waiting.is_empty() && !overview.quotas.is_empty() && seen(Kind::POD) {
        sheet.page.gap();
        sheet.page.sentence("", "Nothing is waiting.");
    }
    sheet.audit(&overview.audit);
    sheet.waived(&overview.waived);
    sheet.finish(&overview.vm_pricing, &overview.unseen)
}

fn check_installed(snapshot: &Snapshot) -> Result<()> {
    let served = snapshot.lacks(Kind::QUOTA) != Some(&Cause::Absent);
    ensure!(served, "Tollgate is not installed in this cluster: it does not serve {}", Kind::QUOTA.plural);
    Ok(())
}

pub fn main(args: Args) -> Result<ExitCode> {
    block_on(async {
        let (cluster, scope) = args.selection.connect().await?;
        if args.watch {
            let live = Live::open(&cluster, &scope).await?;
            live.read(check_installed)?;
            return watch::run(&live, args.output).await;
        }
        let snapshot = Snapshot::load(&cluster, &scope).await?;
        check_installed(&snapshot)?;
        let overview = overview(&snapshot);
        args.output.print(&overview, || text(&overview))
    })?;
    Ok(ExitCode::SUCCESS)
}
