//! What most tests begin with.

use anyhow::Result;
use tollgate_sandbox::{Sandbox, Tollgate, TollgateOptions};

pub const BINARY: &str = env!("CARGO_BIN_EXE_tollgate");

/// A control plane with one Tollgate, which leads.
pub async fn start() -> Result<(Sandbox, Tollgate)> {
    let sandbox = Sandbox::start().await?;
    let tollgate = Tollgate::start(&sandbox, BINARY, TollgateOptions::default()).await?;
    Ok((sandbox, tollgate))
}
