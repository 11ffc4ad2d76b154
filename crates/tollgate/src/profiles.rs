//! `tollgate profiles`: what a claim of each storage class would get, and where that comes from.

use crate::connection::{Connection, block_on};
use anyhow::Result;
use std::io::Write;
use tollgate_service::ClassProfile;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
    /// The form of the output
    #[arg(long, short, value_enum, default_value = "table")]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Table,
    Json,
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

fn table(profiles: &[ClassProfile]) -> String {
    let head =
        ["CLASS", "PROVISIONER", "ACCESS MODES", "VOLUME MODE", "FS OVERHEAD", "MINIMUM", "SOURCE"].map(String::from);
    let rows: Vec<_> = [head].into_iter().chain(profiles.iter().map(row)).collect();
    let widths: [usize; 7] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line =
        |row: &[String; 7]| row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}   ")).collect::<String>();
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

pub fn main(args: Args) -> Result<()> {
    let found = block_on(tollgate_service::profiles(&args.connection.into()))?;
    for kind in &found.unreadable {
        eprintln!("warning: you may not list {kind}, so what claims get may differ from this");
    }
    let text = match args.output {
        Output::Json => serde_json::to_string_pretty(&found)?,
        Output::Table if found.profiles.is_empty() => "No storage classes found.".into(),
        Output::Table => table(&found.profiles),
    };
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
