//! The example as a container that the `AAQ` names.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use tokio::net::UnixListener;
use tollgate_sandbox::Program;

use super::example;
use super::rig::*;
use crate::operator::{CONTROLLER, Installed, release};
use crate::support::limited;

/// With this set, the test below is the container. `cargo test --test lifecycle` alone builds no examples.
const SOCKETS: &str = "EXAMPLE_SIDECAR_SOCKETS";
const THIS_TEST: &str = "sidecars::operated::the_operator_runs_the_calculators_that_the_aaq_names";

#[tokio::test]
async fn the_operator_runs_the_calculators_that_the_aaq_names() -> Result<()> {
    if let Some(folder) = std::env::var_os(SOCKETS) {
        let listener = UnixListener::bind(example::socket_in(Path::new(&folder)))?;
        return Ok(example::serve(listener, Arc::new(example::price)).await?);
    }
    let program = Program::new(IMAGE, std::env::current_exe()?).arg("--exact").arg(THIS_TEST);
    let installed = Installed::empty([program.env(SOCKETS, "/var/run/aaq-sockets")]).await?;
    let (sandbox, kubelet, release) = (&installed.sandbox, &installed.kubelet, release(0));
    installed.apply(&release).await?;
    installed.wait_deployed(&release.version).await?;
    let (team, quota) = limited(sandbox, "operated", &[(SEATS, "3")]).await?;
    run(&team, licensed("early", "2")).await?;

    declare(sandbox, &["seats"]).await?;
    installed.wait_deployed(&release.version).await?;
    kubelet.wait_ready(CONTROLLER, 2).await?;
    quota.wait_used(&[(SEATS, "2")]).await?;
    team.wait_held(&team.create(licensed("large", "2")).await?).await?;

    // It comes back beside the socket that it has left behind.
    kubelet.kill_container(CONTROLLER, "seats")?;
    kubelet.wait_ready(CONTROLLER, 2).await?;
    team.delete_pod("early").await?;
    team.wait_released("large").await?;
    quota.wait_used(&[(SEATS, "2")]).await
}
