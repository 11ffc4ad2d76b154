//! How large free workers may be, how many, and under which settings.

use anyhow::{Context, Result, ensure};
use futures::future::{join_all, try_join_all};
use serde_json::{Value, json};
use tollgate_testkit::{DiskBuilder, DiskSource, GPU, Identity, Kind, Named, PodBuilder, eventually, refusal};

use super::Cluster;
use super::tenant::{CPU, Tenant, create_pod, exceeded, worker_of};

async fn configure(cluster: &Cluster, spec: Value) -> Result<()> {
    cluster.sandbox.objects(Kind::TOLLGATE_CONFIG).apply("tollgate", json!({"spec": spec})).await.map(drop)
}

async fn unconfigure(cluster: &Cluster) -> Result<()> {
    cluster.sandbox.objects(Kind::TOLLGATE_CONFIG).delete("tollgate").await
}

/// Waits until a pod that cannot wait would be refused, which shows that a new setting is known.
async fn wait_refused(team: &Tenant, creator: Identity, pod: PodBuilder) -> Result<()> {
    let (pods, pod) = (team.objects(creator, Kind::POD), pod.node_name("node-1").json());
    eventually("the worker to be refused", || async { exceeded(pods.dry_run(pod.clone()).await) }).await.map(drop)
}

pub async fn resources_follow_cdis_config_and_ours(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let sized = async |name: &str, cpu: &str| {
        let worker = worker_of(&team.listed_disk(cluster, name).await?).await?;
        team.create_as(Identity::Cdi, worker.cpu(cpu).limits(&[("cpu", cpu)])).await
    };
    let resources =
        |cpu: &str| json!({"requests": {"cpu": cpu, "memory": "60M"}, "limits": {"cpu": cpu, "memory": "600M"}});
    let (large, huge) = (sized("large", "2").await?, sized("huge", "8").await?);
    team.check_charged(&large, "cpu").await?;
    let with_gpu = worker_of(&team.listed_disk(cluster, "gpu").await?).await?.limits(&[(GPU, "1")]);
    let with_gpu = team.create_as(Identity::Cdi, with_gpu).await?;
    team.check_charged(&with_gpu, GPU).await.context("a resource that workers are not given")?;
    team.delete_pod(&with_gpu).await?;

    let configs = cluster.sandbox.objects(Kind::CDI_CONFIG);
    let original = configs.get("config").await?;
    configs.patch("config", json!({"status": {"defaultPodResourceRequirements": resources("2")}})).await?;
    team.wait_released(&large).await.context("once CDI gives its workers more")?;
    team.wait_held(&huge).await?;

    configure(cluster, json!({"workers": {"resources": resources("8")}})).await?;
    team.wait_released(&huge).await.context("once our setting allows more")?;
    team.wait_waived(&[("pods", "2"), (CPU, "10")]).await?;

    unconfigure(cluster).await?;
    configs.delete("config").await?;
    team.quota.wait_used(&[("pods", "2"), (CPU, "10")]).await.context("with neither")?;
    team.start_worker(&team.listed_disk(cluster, "usual").await?).await.context("CDI's defaults")?;
    configs.apply("config", json!({"spec": {}, "status": original["status"]})).await.map(drop)
}

/// Such an importer has two containers, one of them from the tenant's image.
pub async fn a_pull_by_the_node_needs_a_larger_bound(cluster: &Cluster) -> Result<()> {
    let (team, mut importers) = (Tenant::full(cluster).await?, Vec::new());
    for (name, source) in [("registry", DiskSource::Registry), ("stream", DiskSource::ImageStream)] {
        let importer = team.vm_disk(cluster, DiskBuilder::named(name).source(source)).await?.create_worker().await?;
        team.check_charged(&importer, "more than a worker is given").await?;
        importers.push(importer);
    }
    let double = json!({"requests": {"cpu": "200m", "memory": "120M"}, "limits": {"cpu": "1500m", "memory": "1200M"}});
    configure(cluster, json!({"workers": {"resources": double}})).await?;
    try_join_all(importers.iter().map(|importer| team.wait_released(importer))).await.map(drop)
}

pub async fn the_cap_stops_a_pile_of_workers(cluster: &Cluster) -> Result<()> {
    configure(cluster, json!({"workers": {"maxPerNamespace": 2}})).await?;
    let team = Tenant::full(cluster).await?;
    let mut pile = Vec::new();
    for name in ["a", "b"] {
        pile.push(team.start_worker(&team.listed_disk(cluster, name).await?).await?);
        team.delete_vm(name).await?;
    }
    let unmark = json!({"metadata": {"annotations": {"tollgate.dev/waived": null}}});
    refusal(team.objects(Identity::Tenant, Kind::POD).patch(pile[0].object_name(), unmark).await)?;
    let third = team.listed_disk(cluster, "c").await?.create_worker().await?;
    team.check_charged(&third, "cap of 2").await?;

    cluster.tollgate.stop().await?;
    cluster.tollgate.restart().await?;
    let fourth = team.listed_disk(cluster, "d").await?.create_worker().await?;
    team.check_charged(&fourth, "cap of 2").await.context("after a restart")?;
    ensure!(team.is_gated(&third).await?, "the restart forgot the pile");

    cluster.nodes.finish(&pile[0]).await?;
    team.wait_released(&third).await?;
    team.wait_waived(&[("pods", "2"), (CPU, "200m")]).await?;
    ensure!(team.is_gated(&fourth).await?, "one place went to two workers");

    // The cap bounds what is free, not what is paid for.
    team.set_hard(&[("pods", "1"), (CPU, "100m")]).await?;
    team.wait_released(&fourth).await?;
    team.quota.wait_used(&[("pods", "1")]).await
}

pub async fn a_burst_stays_within_the_cap(cluster: &Cluster) -> Result<()> {
    configure(cluster, json!({"workers": {"maxPerNamespace": 2}})).await?;
    cluster.wait_settings().await?;
    let team = Tenant::full(cluster).await?;
    let prepare = async |index| worker_of(&team.listed_disk(cluster, &format!("disk-{index}")).await?).await;
    let workers = try_join_all((0..12).map(prepare)).await?;
    team.quota.wait_used(&[("persistentvolumeclaims", "12")]).await?;
    let creates = workers.into_iter().enumerate().map(|(index, worker)| {
        create_pod(&team, Identity::Cdi, if index % 2 == 0 { worker.node_name("node-1") } else { worker })
    });
    for outcome in join_all(creates).await.into_iter().filter(Result::is_err) {
        exceeded(outcome)?;
    }
    let last = team.listed_disk(cluster, "last").await?.create_worker().await?;
    team.check_charged(&last, "cap of 2").await?;
    team.wait_waived(&[("pods", "2"), (CPU, "200m")]).await?;
    let released = team.released().await?;
    ensure!(released.len() == 2, "{released:?} started under a cap of 2");
    Ok(())
}

pub async fn only_the_trusted_identity_earns_it(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let worker = worker_of(&team.vm_disk(cluster, DiskBuilder::named("disk")).await?).await?;
    let by_kubevirt = team.create_as(Identity::KubeVirt, worker.clone()).await?;
    team.wait_judged(&by_kubevirt).await?;
    team.delete_pod(&by_kubevirt).await?;

    configure(cluster, json!({"trusted": {"cdi": [Identity::KubeVirt.user()]}})).await?;
    wait_refused(&team, Identity::Cdi, worker.clone()).await?;
    team.wait_released(&team.create_as(Identity::KubeVirt, worker).await?).await?;
    unconfigure(cluster).await
}

pub async fn only_two_modes_waive_anything(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    team.start_worker(&team.listed_disk(cluster, "disk").await?).await?;
    let modes = [
        ("VmiPodUsage", "1"),
        ("VirtualResources", "0"),
        ("IgnoreVmiCalculator", "1"),
        ("DedicatedVirtualResources", "0"),
    ];
    for (mode, pods) in modes {
        cluster.sandbox.set_vm_mode(mode).await?;
        team.quota.wait_used(&[("pods", pods)]).await.context(mode)?;
    }
    Ok(())
}

pub async fn a_free_worker_takes_no_gate_and_comes_with_its_mark(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let worker = worker_of(&team.listed_disk(cluster, "disk").await?).await?;
    let pods = team.objects(Identity::Cdi, Kind::POD);
    eventually("its disk to be seen", || async {
        let pod = pods.dry_run(worker.clone().json()).await?;
        anyhow::ensure!(pod["spec"]["schedulingGates"].is_null(), "it would be gated");
        Ok(())
    })
    .await?;
    let pod = pods.create(worker.json()).await?;
    let is_marked = pod["metadata"]["annotations"]["tollgate.dev/waived"] == "true";
    anyhow::ensure!(pod["spec"]["schedulingGates"].is_null() && is_marked, "{pod}");
    Ok(())
}
