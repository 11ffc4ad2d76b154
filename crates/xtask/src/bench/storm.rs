//! A boot storm: the VMIs are all there, and KubeVirt creates their launchers.

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use tollgate_testkit::{Identity, Kind, KubeVirt, Nodes, VmBuilder, eventually, is_gated, launcher_for};

use super::cost::Reading;
use super::figures::{Burst, Figures};
use super::load::{CLIENTS, Load};
use super::rig::{AMPLE, AMPLE_CPU, Rig};

/// The median of the launchers that KubeVirt was recorded creating, as JSON.
const LAUNCHER_BYTES: usize = 6400;

pub async fn run(rig: &Rig, count: usize, figures: &mut Figures) -> Result<()> {
    KubeVirt::install(&rig.sandbox, &Nodes::register(&rig.sandbox, 0).await?).await?;
    let for_vms: &[_] = if rig.replicas.is_empty() { &[] } else { &[("requests.cpu/vmi", AMPLE_CPU)] };
    let (namespace, quota) = rig.namespace(&[], &[AMPLE, for_vms].concat()).await?;
    let (vmis, pods) =
        (namespace.objects(Identity::Admin, Kind::VMI), namespace.objects(Identity::KubeVirt, Kind::POD));
    let create = async |serial| {
        let vmi = vmis.create(VmBuilder::named(&format!("vm-{serial}")).vmi()).await?;
        anyhow::Ok(launcher_for(&vmi)?.padded_to(LAUNCHER_BYTES))
    };
    let launchers: Vec<_> = stream::iter(0..count).map(create).buffered(CLIENTS).try_collect().await?;
    eventually("the last VMI to be known", || async {
        let last = pods.dry_run(launchers[count - 1].clone().json()).await?;
        ensure!(!is_gated(&serde_json::from_value(last)?), "its launcher would be gated");
        Ok(())
    })
    .await?;

    let (load, namespaces) = (Load::spread(vec![rig.sandbox.client(Identity::KubeVirt)], launchers), [namespace]);
    let start = Reading::once_quiet(rig).await?;
    let newest = load.fill(&namespaces, count).await?;
    let end = load.until_schedulable(rig, &namespaces, &newest, &[]).await?;
    start.record(&end, (Burst::Storm, count), rig, figures);
    match quota.filter(|_| !for_vms.is_empty()) {
        Some(quota) => quota.wait_used(&[("requests.cpu/vmi", &count.to_string())]).await,
        None => Ok(()),
    }
}
