//! The `tollgate` command.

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
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Run(args) => run::main(args),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // One line, with nothing in it that a terminal would act on.
    eprintln!("error: {}", format!("{error:#}").replace(char::is_control, " "));
    ExitCode::FAILURE
}
