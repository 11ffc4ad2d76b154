//! The `tollgate` command.

mod commands;
mod connection;
mod flags;
mod logs;
mod plugin;
mod terminal;

use clap::{CommandFactory, FromArgMatches, Parser};
use std::process::ExitCode;

/// VM-aware quota for Kubernetes: work that does not fit waits, and says why.
#[derive(Parser)]
#[command(name = "tollgate", version = env!("TOLLGATE_VERSION"))]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn run() -> anyhow::Result<ExitCode> {
    let mut args: Vec<_> = std::env::args_os().collect();
    let cli = match plugin::Role::of(&args) {
        plugin::Role::Completer => return plugin::complete(Cli::command(), &args),
        plugin::Role::Plugin => Cli::command().bin_name("kubectl tollgate"),
        plugin::Role::Itself => Cli::command(),
    };
    plugin::put_command_first(&cli, &mut args);
    Cli::from_arg_matches(&cli.get_matches_from(args)).unwrap_or_else(|error| error.exit()).command.main()
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: {}", terminal::clean(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}
