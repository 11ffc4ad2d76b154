//! `tollgate completion`: a script that completes commands, flags and kinds.

use crate::terminal::print;
use anyhow::Result;
use clap::CommandFactory;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "To use it in bash: source <(tollgate completion bash)")]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "tollgate", &mut script);
    print(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
}
