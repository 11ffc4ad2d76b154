//! Development commands that need the product's own code.

mod replay;

use clap::Parser;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Parser)]
enum Command {
    /// Feed recorded writes through the decoders and the engine, under quotas that are exactly full
    Replay {
        /// Files of JSON lines, or folders of them
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Print only faults and the summary
        #[arg(short, long)]
        quiet: bool,
    },
}

fn main() -> anyhow::Result<ExitCode> {
    let Command::Replay { paths, quiet } = Command::parse();
    let passed = replay::run(&paths, quiet, &mut std::io::stdout().lock())?;
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
