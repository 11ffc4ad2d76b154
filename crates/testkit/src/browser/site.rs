//! Runs `tollgate dashboard` against a sandbox.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::Sandbox;
use crate::cluster::process::Process;

/// One `tollgate dashboard`. Dropping it kills the process.
pub struct Site {
    _process: Process,
    link: String,
    address: SocketAddr,
}

impl Site {
    /// Returns once it has printed its link.
    pub async fn start(sandbox: &Sandbox, binary: impl AsRef<Path>, kubeconfig: &Path, args: &[&str]) -> Result<Self> {
        let mut command = Command::new(binary.as_ref());
        command.args(["dashboard", "--listen", "127.0.0.1:0", "--kubeconfig"]).arg(kubeconfig).args(args);
        // The user's proxy cannot reach our loopback.
        command.env_remove("HTTPS_PROXY").env_remove("https_proxy");
        let process = Process::spawn(&sandbox.guardian, &sandbox.unique("dashboard"), command)?;
        let printed = || {
            let logs = process.logs();
            let link = logs.split_whitespace().find(|word| word.starts_with("http://"));
            link.map(String::from).context("it has printed no link")
        };
        process.wait_ready(|| async { printed().map(drop) }).await?;
        let link = printed()?;
        let address = link.split('/').nth(2).context("the link has no address")?.parse()?;
        Ok(Self { _process: process, link, address })
    }

    /// As it was printed, with the key.
    pub fn link(&self) -> &str {
        &self.link
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}
