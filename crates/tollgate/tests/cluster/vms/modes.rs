//! The five ways to price a VM.

use anyhow::{Context, Result};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;
use tollgate_testkit::{Amounts, VmBuilder, launcher_for};

use super::metered::{Metered, guest, plain, sum, usage};
use super::{Cluster, growth, migration};
use crate::Plans;
use tollgate_testkit::harness::Test;
use tollgate_testkit::tests;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    DedicatedVirtualResources,
    VirtualResources,
    VmiPodUsage,
    GuestEffectiveResources,
    IgnoreVmiCalculator,
}

/// A VM that costs something different in each mode.
pub fn equipped_vm() -> VmBuilder {
    VmBuilder::named("vm").topology(2, 1, 1).memory("4Gi").gpus(1)
}

impl Mode {
    /// What an [`equipped_vm`] of this size costs in `launcher`.
    pub fn price(self, cpus: u32, memory: &str, launcher: &Pod) -> Amounts {
        let (cpu, shares) = (&cpus.to_string(), &format!("{}m", 100 * cpus));
        let price = match self {
            Self::DedicatedVirtualResources => guest(cpu, memory),
            Self::VirtualResources => usage(&[
                ("pods", "1"),
                ("cpu", cpu),
                ("limits.cpu", cpu),
                ("memory", memory),
                ("limits.memory", memory),
            ]),
            Self::GuestEffectiveResources => usage(&[
                ("pods", "1"),
                ("cpu", shares),
                ("limits.cpu", cpu),
                ("memory", memory),
                ("limits.memory", memory),
            ]),
            Self::VmiPodUsage | Self::IgnoreVmiCalculator => {
                // Its `compute` container has no limits.
                let mut price = plain(launcher);
                price.extend(
                    usage(&[("limits.cpu", cpu)]).into_iter().chain([("limits.memory".into(), price["memory"])]),
                );
                return price;
            }
        };
        sum([&price, &usage(&[("requests.nvidia.com/gpu", "1")])])
    }
}

pub fn add(plans: &mut Plans) {
    /// What holds in every mode that prices a VM as a whole.
    macro_rules! whole {
        ($mode:expr) => {
            tests![
                migration::the_total_stands_still_on_a_full_quota($mode),
                migration::failed_and_repeated_migrations_pass_an_overdrawn_quota($mode),
                migration::a_target_in_other_scopes_or_with_more_overhead_is_free($mode),
                growth::it_is_refused_until_there_is_room_and_paid_from_then_on($mode),
                hugepages_are_paid_once($mode),
            ]
        };
    }
    macro_rules! given {
        ($mode:expr, $tests:expr) => {
            plans.vms.given(|cluster| Box::pin(switch_to(cluster, $mode)), $tests)
        };
    }
    given!(Mode::VirtualResources, whole!(Mode::VirtualResources));
    given!(Mode::VmiPodUsage, whole!(Mode::VmiPodUsage));
    let mut effective: Vec<Test<Cluster>> = whole!(Mode::GuestEffectiveResources);
    let own: Vec<Test<Cluster>> = tests![the_overhead_is_reported_or_computed];
    effective.extend(own);
    given!(Mode::GuestEffectiveResources, effective);
    given!(Mode::IgnoreVmiCalculator, tests![migration::a_target_pays_in_full]);
    plans.vms.shared(whole!(Mode::DedicatedVirtualResources));
    plans.vms.alone(tests![a_running_vm_is_priced_anew_in_each_mode]);
}

async fn switch_to(cluster: &Cluster, mode: Mode) -> Result<()> {
    cluster.set_vm_mode(&format!("{mode:?}")).await?;
    cluster.wait_settings().await
}

async fn a_running_vm_is_priced_anew_in_each_mode(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(cluster, "running").await?;
    let launcher = cluster.kubevirt.start(&team, equipped_vm()).await?.launcher().await?;
    // Each gives this VM another price than the one before, which shows that it has taken effect.
    for mode in [
        Mode::DedicatedVirtualResources,
        Mode::VirtualResources,
        Mode::VmiPodUsage,
        Mode::GuestEffectiveResources,
        Mode::IgnoreVmiCalculator,
    ] {
        cluster.set_vm_mode(&format!("{mode:?}")).await?;
        team.expect(&mode.price(2, "4Gi", &launcher)).await.with_context(|| format!("in mode {mode:?}"))?;
    }
    Ok(())
}

async fn hugepages_are_paid_once(cluster: &Cluster, _: Mode) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "hugepages").await?;
    team.quota.set_hard(&[("hugepages-2Mi", "1Gi")]).await?;
    team.quota.wait_status().await?;
    let first = cluster.kubevirt.start(&team, VmBuilder::named("first").hugepages("2Mi")).await?;
    let second = cluster.kubevirt.create(&team, VmBuilder::named("second").hugepages("2Mi")).await?;
    team.wait_held(&second.launcher().await?).await?;
    first.migrate().await?;
    team.quota.wait_used(&[("hugepages-2Mi", "1Gi")]).await
}

async fn the_overhead_is_reported_or_computed(cluster: &Cluster) -> Result<()> {
    /// The figure that AAQ gives for this VM.
    const COMPUTED: &str = "4315938815";
    let cases = [
        (None, None, COMPUTED),
        (Some("209715200"), Some("250Mi"), "4200Mi"),
        (None, Some("250Mi"), "4150Mi"),
        // More than the launcher has to spare, so it is not KubeVirt's figure.
        (None, Some("4Gi"), COMPUTED),
    ];
    let check = async |(on_pod, in_status, memory): (Option<&str>, Option<&str>, &str)| {
        let team = Metered::gated(&cluster.sandbox, "overhead").await?;
        let vm = cluster
            .kubevirt
            .create_vmi(&team, VmBuilder::named("vm").cores(2).memory("4Gi").requests(&[("memory", "4Gi")]))
            .await?;
        let vmi = vm.patch(json!({"status": {"memory": {"memoryOverhead": in_status}}})).await?;
        // This VMI comes later on the same watch, so the status has been seen once it runs.
        cluster.kubevirt.start(&team, VmBuilder::named("later")).await?.stop().await?;
        let marks = json!({"metadata": {"annotations": {"kubevirt.io/memory-overhead-bytes": on_pod}}});
        vm.create_pod(launcher_for(&vmi)?.memory("4400Mi").merge(marks)).await?;
        let mut price =
            usage(&[("pods", "1"), ("cpu", "200m"), ("memory", memory), ("limits.cpu", "2"), ("limits.memory", "4Gi")]);
        price.insert("limits.memory".into(), price["limits.memory"].max(price["memory"]));
        team.expect(&price).await
    };
    try_join_all(cases.into_iter().map(check)).await.map(drop)
}
