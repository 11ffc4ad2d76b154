//! The example as a container that the `AAQ` names.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::net::{TcpListener, UnixListener};
use tollgate_testkit::{Kind, Program, eventually};

use super::example;
use super::rig::*;
use crate::operator::{CONTROLLER, Installed, release};
use crate::support::limited;

/// With this set, the test binary is the container. `cargo test --test cluster` alone builds no examples.
pub const SOCKETS: &str = "EXAMPLE_SIDECAR_SOCKETS";
/// While the file that this names exists, the container starts and never gets ready.
const BROKEN: &str = "EXAMPLE_SIDECAR_BROKEN";
const PROBED_PORT: u16 = 9555;

#[tokio::main(flavor = "current_thread")]
pub async fn be_the_container(folder: &Path) -> Result<ExitCode> {
    if Path::new(&std::env::var(BROKEN)?).exists() {
        std::future::pending::<()>().await;
    }
    let _probed = TcpListener::bind((std::env::var("POD_IP")?, PROBED_PORT)).await?;
    example::serve(UnixListener::bind(example::socket_in(folder))?, Arc::new(example::price)).await?;
    Ok(ExitCode::SUCCESS)
}

pub async fn the_operator_runs_the_calculators_that_the_aaq_names() -> Result<()> {
    let program = Program::new(IMAGE, std::env::current_exe()?);
    let folder = tempfile::tempdir()?;
    let broken = folder.path().join("broken");
    let program = program.env(SOCKETS, "/var/run/aaq-sockets").env(BROKEN, &broken.to_string_lossy());
    let installed = Installed::empty([program]).await?;
    let (sandbox, kubelet, release) = (&installed.sandbox, &installed.kubelet, release(0));
    installed.apply(&release).await?;
    installed.wait_deployed(&release.version).await?;
    let (team, quota) = limited(sandbox, "operated", &[(SEATS, "3")]).await?;
    run(&team, licensed("early", "2")).await?;

    let container = json!({
        "name": "seats",
        "image": IMAGE,
        "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "readinessProbe": {"tcpSocket": {"port": PROBED_PORT}},
    });
    sandbox.patch_aaq(json!({"configuration": {"sidecarEvaluators": [container]}})).await?;
    installed.wait_deployed(&release.version).await?;
    kubelet.wait_ready(CONTROLLER, 2).await?;
    quota.wait_used(&[(SEATS, "2")]).await?;
    team.wait_held(&team.create(licensed("large", "2")).await?).await?;

    // With no pod ready, the webhooks still answer, new pods wait, and the platform is not marked as degraded.
    std::fs::write(&broken, "")?;
    kubelet.kill_container(CONTROLLER, "seats")?;
    let sends_to_all = async |wanted: bool| {
        let service = installed.own(Kind::SERVICE).get("aaq-server").await?;
        ensure!((service["spec"]["publishNotReadyAddresses"] == true) == wanted, "{}", service["spec"]);
        Ok(())
    };
    eventually("the Service to send to pods that are not ready", || sends_to_all(true)).await?;
    let meanwhile = eventually("a pod to be created", || team.create(licensed("meanwhile", "0"))).await?;
    team.wait_event(&meanwhile, "calculator").await?;
    installed.wait_deployed(&release.version).await?;

    // It comes back beside the socket that it has left behind.
    let runs_again = || async {
        let pods = kubelet.pods(CONTROLLER);
        ensure!(pods.iter().all(|pod| pod.pids.len() == 2), "{pods:?}");
        Ok(())
    };
    eventually("the containers to have restarted", runs_again).await?;
    std::fs::remove_file(&broken)?;
    kubelet.kill_container(CONTROLLER, "seats")?;
    kubelet.wait_ready(CONTROLLER, 2).await?;
    eventually("the Service to send only to ready pods", || sends_to_all(false)).await?;
    team.wait_released(&meanwhile).await?;
    team.delete_pod("early").await?;
    team.wait_released("large").await?;
    quota.wait_used(&[(SEATS, "2")]).await
}
