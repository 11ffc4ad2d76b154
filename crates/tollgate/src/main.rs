//! The `tollgate` command.

mod connection;
mod profiles;
mod run;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

/// VM-aware quota for Kubernetes: work that does not fit waits, and says why.
#[derive(Parser)]
#[command(name = "tollgate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the webhooks and run the controller
    Run(run::Args),
    /// List what a claim of each storage class would get, and where that comes from
    Profiles(profiles::Args),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Run(args) => run::main(args),
        Command::Profiles(args) => profiles::main(args),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // One line, with nothing in it that a terminal would act on.
    eprintln!("error: {}", format!("{error:#}").replace(char::is_control, " "));
    ExitCode::FAILURE
}
