//! `tollgate profiles`: what a claim of each storage class would get, and where that comes from.

use crate::connection::{Connection, block_on};
use crate::terminal::{Output, table};
use anyhow::Result;
use std::process::ExitCode;
use tollgate_insight::profiles::ClassProfile;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
    /// The form of the output
    #[arg(long, short, value_enum, default_value = "table")]
    output: Output,
}

fn row(profile: &ClassProfile) -> [String; 7] {
    let or_dash = |text: Option<String>| text.filter(|text| !text.is_empty()).unwrap_or_else(|| "-".into());
    let access: Vec<String> = profile.access_modes.iter().map(|mode| format!("{mode:?}")).collect();
    [
        format!("{}{}", profile.storage_class, if profile.default { " (default)" } else { "" }),
        profile.provisioner.escape_debug().to_string(),
        or_dash(Some(access.join(","))),
        or_dash(profile.volume_mode.map(|mode| format!("{mode:?}"))),
        profile.filesystem_overhead.to_string(),
        or_dash(profile.minimum_size.clone()),
        profile.source.clone(),
    ]
}

pub fn main(args: Args) -> Result<ExitCode> {
    let found = block_on(tollgate_insight::profiles::profiles(&args.connection.into()))?;
    for kind in &found.unreadable {
        eprintln!("warning: you may not list {kind}, so what claims get may differ from this");
    }
    let head = ["CLASS", "PROVISIONER", "ACCESS MODES", "VOLUME MODE", "FS OVERHEAD", "MINIMUM", "SOURCE"];
    args.output.print(&found, || match &found.profiles[..] {
        [] => "No storage classes found.".into(),
        profiles => table(head, profiles.iter().map(row)),
    })?;
    Ok(ExitCode::SUCCESS)
}
