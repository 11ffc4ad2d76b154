//! KubeVirt's CRDs may be absent, appear later or go away, and its objects may be seen late.

use anyhow::{Context, Result, ensure};
use tollgate_testkit::{
    Fault, FaultProxy, Identity, KubeVirt, Nodes, PodBuilder, Requests, Sandbox, Tollgate, TollgateOptions, VmBuilder,
    launcher_for,
};

use super::metered::{Metered, guest, plain, sum};
use crate::support::BINARY;

pub async fn kubevirt_may_come_and_go() -> Result<()> {
    let sandbox = crate::support::sandbox().await?;
    let proxy = FaultProxy::start(&sandbox).await?;
    let options = TollgateOptions { api_server_url: Some(proxy.url()), ..Default::default() };
    let _tollgate = Tollgate::start(&sandbox, BINARY, options).await?;
    a_launcher_with_no_vmi_is_not_free(&sandbox).await.context("without KubeVirt")?;

    let kubevirt = KubeVirt::install(&sandbox, &Nodes::register(&sandbox, 2).await?).await?;
    let team = Metered::gated(&sandbox, "team").await?;
    let launcher = kubevirt.start(&team, VmBuilder::named("vm").cores(2)).await?.launcher().await?;
    team.expect(&guest("2", "1Gi")).await.context("once KubeVirt has appeared")?;
    a_launcher_waits_for_a_late_vmi(&sandbox, &kubevirt, &proxy).await?;

    kubevirt.remove().await?;
    let pod = team.create(PodBuilder::named("pod").cpu("1")).await?;
    let both_prices = sum([&guest("2", "1Gi"), &plain(&launcher), &plain(&pod)]);
    team.expect(&both_prices).await.context("once KubeVirt has gone")
}

async fn a_launcher_with_no_vmi_is_not_free(sandbox: &Sandbox) -> Result<()> {
    let team = Metered::gated(sandbox, "absent").await?;
    let mut vmi = VmBuilder::named("vm").domain(serde_json::json!({"devices": {"logSerialConsole": false}})).vmi();
    vmi["metadata"]["uid"] = "7b0c6f0e-1111-4222-8333-444455556666".into();
    let launcher = team.create_as(Identity::KubeVirt, launcher_for(&vmi)?.memory("2Gi")).await?;
    team.wait_released(&launcher).await?;
    // It pays as a pod, and as a guest that would fill that pod.
    team.expect(&sum([&plain(&launcher), &guest("1", "2Gi")])).await?;
    team.delete_pod(&launcher).await
}

async fn a_launcher_waits_for_a_late_vmi(sandbox: &Sandbox, kubevirt: &KubeVirt, proxy: &FaultProxy) -> Result<()> {
    let team = Metered::gated(sandbox, "late").await?;
    let stall = proxy.inject(Requests::watches().of("virtualmachineinstances"), Fault::Stall);
    let launcher = kubevirt.create(&team, VmBuilder::named("vm").cores(4)).await?.launcher().await?;
    let event = team.wait_event(&launcher, "VirtualMachineInstance").await?;
    assert_eq!(event.reason.as_deref(), Some("WaitingForVMI"));
    ensure!(team.is_gated(&launcher).await?, "the launcher did not wait for its VMI");
    stall.ungate();
    team.wait_released(&launcher).await?;
    team.expect(&guest("4", "1Gi")).await
}
