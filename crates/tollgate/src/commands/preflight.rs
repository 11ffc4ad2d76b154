//! `tollgate preflight`.

use anyhow::Result;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {}

pub fn main(_: Args) -> Result<ExitCode> {
    anyhow::bail!("`preflight` is not built yet")
}
