//! Launchers from before Tollgate, or from before their namespace was gated, have no proof.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use tollgate_testkit::{
    Amounts, GATING_LABEL, KubeVirt, Namespace, Nodes, Sandbox, Tollgate, TollgateOptions, VmBuilder, Vmi, launcher_for,
};

use super::edits::check_cannot_grow;
use super::metered::{Metered, guest, plain, sum};
use crate::support::BINARY;

#[derive(Clone, Copy, Debug)]
enum Case {
    Genuine,
    Migrating,
    /// A tenant's pod that looks just like the genuine launcher beside it.
    Twin,
    /// A tenant's large pod that claims a small VMI with no other launcher.
    Oversized,
}

struct Existing {
    case: Case,
    namespace: Namespace,
    vm: Vmi,
    pod: Pod,
    price: Amounts,
}

async fn prepare(sandbox: &Sandbox, kubevirt: &KubeVirt) -> Result<Vec<Existing>> {
    let mut all = Vec::new();
    for case in [Case::Genuine, Case::Migrating, Case::Twin, Case::Oversized] {
        let namespace = sandbox.namespace("earlier", &[]).await?;
        let vm = kubevirt.create_vmi(&namespace, VmBuilder::named("vm").cores(2).memory("4Gi")).await?;
        let mut price = guest("2", "4Gi");
        let lookalike = launcher_for(&vm.get().await?)?;
        let pod = if let Case::Oversized = case {
            namespace.create(lookalike.clone().cpu("64")).await?
        } else {
            vm.create_launcher().await?;
            vm.boot().await?
        };
        match case {
            Case::Genuine => {}
            Case::Migrating => vm.create_migration().await?.create_target().await.map(drop)?,
            Case::Twin => price = sum([&price, &plain(&namespace.create(lookalike).await?)]),
            Case::Oversized => price = sum([&guest("64", "4Gi"), &plain(&pod)]),
        }
        all.push(Existing { case, namespace, vm, pod, price });
    }
    Ok(all)
}

async fn gate_and_check(all: Vec<Existing>) -> Result<()> {
    let check = async |Existing { case, namespace, vm, pod, price }| {
        namespace.set_label(GATING_LABEL, Some("true")).await?;
        namespace.wait_gating().await?;
        let team = Metered::of(namespace).await?;
        team.expect(&price).await?;
        if let Case::Genuine = case {
            check_cannot_grow(&team, &pod).await?;
            team.limit_to(&price).await?;
            vm.migrate().await?;
            team.expect(&price).await?;
        }
        anyhow::Ok(())
    };
    let runs = all.into_iter().map(async |existing| {
        let case = existing.case;
        check(existing).await.with_context(|| format!("{case:?}"))
    });
    futures::future::try_join_all(runs).await.map(drop)
}

pub async fn existing_vms_keep_their_price_and_forgeries_gain_nothing() -> Result<()> {
    let sandbox = crate::support::sandbox().await?;
    let kubevirt = KubeVirt::install(&sandbox, &Nodes::register(&sandbox, 2).await?).await?;
    let existing = prepare(&sandbox, &kubevirt).await?;
    let _tollgate = Tollgate::start(&sandbox, BINARY, TollgateOptions::default()).await?;
    gate_and_check(existing).await.context("from before Tollgate")?;
    gate_and_check(prepare(&sandbox, &kubevirt).await?).await.context("from before gating")
}
