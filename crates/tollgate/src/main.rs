//! The `tollgate` command.

mod commands;
mod connection;
mod flags;
mod logs;
mod terminal;

use clap::Parser;
use std::process::ExitCode;

/// VM-aware quota for Kubernetes: work that does not fit waits, and says why.
#[derive(Parser)]
#[command(name = "tollgate", version = env!("TOLLGATE_VERSION"))]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    Cli::parse().command.main().unwrap_or_else(|error| {
        eprintln!("error: {}", terminal::clean(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}
