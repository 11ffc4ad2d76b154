//! `tollgate operator`.

use anyhow::Result;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {}

pub fn main(_: Args) -> Result<ExitCode> {
    anyhow::bail!("`operator` is not built yet")
}
