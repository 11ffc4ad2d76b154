//! What a tenant may try, to run a pod or keep data for nothing.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tollgate_testkit::{
    DiskBuilder, DiskSource, GATING_LABEL, Identity, Kind, Named, Origin, PodBuilder, VmBuilder, claim_of, eventually,
    refusal,
};

use super::Cluster;
use super::tenant::{CLAIMS, CPU, Tenant, create_claim, create_pod, each, exceeded, marked_like, renamed, worker_of};

pub async fn copied_marks_earn_nothing(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let disk = team.vm_disk(cluster, DiskBuilder::named("disk")).await?;
    let (real, manifest) = (team.start_worker(&disk).await?, worker_of(&disk).await?);
    // With the real one gone, no forgery fails merely for being the second.
    team.delete_pod(&real).await?;

    let marks = json!(real.metadata);
    let own = |name: &str, field: &str| {
        PodBuilder::named(name)
            .cpu("100m")
            .claim("cdi-data-vol", "disk")
            .merge(json!({"metadata": {field: marks[field]}}))
    };
    let forgeries = [
        ("labels", own("labels", "labels")),
        ("annotations and proof", own("annotations", "annotations")),
        ("owner references", own("owners", "ownerReferences")),
        ("the manifest", renamed(manifest.clone(), "manifest")),
        ("everything, and the name", marked_like(manifest.clone(), &real)),
    ];
    each(forgeries, async |forgery| team.wait_judged(&team.create(forgery).await?).await).await?;
    let placed = renamed(marked_like(manifest.clone(), &real), "placed").node_name("node-1");
    exceeded(create_pod(&team, Identity::Tenant, placed).await).context("with nodeName")?;

    let later = json!({"metadata": {"annotations": marks["annotations"]}});
    refusal(team.objects(Identity::Tenant, Kind::POD).patch("manifest", later).await).context("a proof added later")?;

    // Nor do they keep the real one from its place.
    team.wait_released(&team.create_as(Identity::Cdi, renamed(manifest, "real")).await?).await?;
    ensure!(team.released().await? == ["real"], "a forgery was released");
    Ok(())
}

/// CDI makes a second worker for a tenant who edits the claim's annotation that names the first.
pub async fn a_second_pod_waits_for_the_first(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let disk = team.vm_disk(cluster, DiskBuilder::named("disk")).await?;
    let (first, manifest) = (team.start_worker(&disk).await?, worker_of(&disk).await?);
    let second = team.create_as(Identity::Cdi, renamed(manifest.clone(), "again")).await?;
    team.check_charged(&second, "another already does").await?;
    exceeded(create_pod(&team, Identity::Cdi, renamed(manifest, "placed").node_name("node-1")).await)?;

    cluster.nodes.fail(&first).await?;
    team.wait_released(&second).await?;
    team.wait_waived(&[("pods", "1"), (CPU, "100m")]).await
}

pub async fn a_free_worker_cannot_be_turned_to_other_work(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let worker = team.start_worker(&team.vm_disk(cluster, DiskBuilder::named("disk")).await?).await?;
    let (pods, name) = (team.objects(Identity::Tenant, Kind::POD), worker.object_name());

    let larger = json!({"requests": {"cpu": "4"}, "limits": {"cpu": "4"}});
    refusal(team.resize(&worker, "importer", larger).await).context("a resize")?;
    let guest = json!({"spec": {"ephemeralContainers": [{"name": "miner", "image": "example.invalid/miner:1"}]}});
    refusal(pods.patch(&format!("{name}/ephemeralcontainers"), guest).await).context("an ephemeral container")?;
    let mut containers = json!(worker)["spec"]["containers"].take();
    containers[0]["image"] = "example.invalid/miner:1".into();
    let swap = json!({"spec": {"containers": containers}});
    refusal(pods.patch(name, swap.clone()).await).context("a swapped image")?;

    // No webhook stops the swap while the namespace is ungated.
    ungate(&team).await?;
    pods.patch(name, swap).await?;
    team.set_label(GATING_LABEL, Some("true")).await?;
    team.quota.wait_used(&[("pods", "1"), (CPU, "100m")]).await.context("an image swapped while ungated")
}

pub async fn a_pod_made_while_ungated_pays(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let disk = team.vm_disk(cluster, DiskBuilder::named("disk")).await?;
    let real = team.start_worker(&disk).await?;
    ungate(&team).await?;
    team.delete_pod(&real).await?;
    let copy = marked_like(worker_of(&disk).await?, &real);
    team.create(copy.first_container(json!({"command": ["/bin/miner"]}))).await?;
    team.create(renamed(worker_of(&disk).await?, "unmarked")).await?;

    team.set_label(GATING_LABEL, Some("true")).await?;
    team.wait_gating().await?;
    team.quota.wait_used(&[("pods", "2"), (CPU, "200m")]).await
}

async fn ungate(team: &Tenant) -> Result<()> {
    team.set_label(GATING_LABEL, None).await?;
    eventually("gating to end", || async {
        ensure!(!team.is_gating().await?, "a dry run was gated");
        Ok(())
    })
    .await
}

pub async fn another_tenants_disk_earns_nothing(cluster: &Cluster) -> Result<()> {
    let (team, other) = tokio::try_join!(Tenant::full(cluster), Tenant::full(cluster))?;
    let golden = create_claim(&other, Identity::Tenant, claim_of("golden", "1Gi", "")).await?;
    let source = DiskSource::HostClone(Origin { namespace: (*other).clone(), name: golden.object_name().into() });
    let theirs = other.vm_disk(cluster, DiskBuilder::named("disk").source(source).populator()).await?;

    let namesake = cluster.cdi.import(&team, "disk", "1Gi").await?;
    team.check_charged(&namesake.importer, "no VM or VMI").await.context("a claim named like theirs")?;

    // CDI starts real workers for any claim with the right annotations, even one that the tenant wrote.
    let borrowed = create_claim(&team, Identity::Tenant, theirs.stand_in(&theirs.claim().await?)).await?;
    let [writer, reader] = <[_; 2]>::try_from(theirs.workers().await?).ok().context("a clone has two workers")?;
    let writer = team.create_as(Identity::Cdi, writer.pod.owner(&borrowed)).await?;
    team.check_charged(&writer, "does not name it in return").await.context("a tmp claim named after their disk")?;

    create_claim(&team, Identity::Tenant, claim_of("golden", "1Gi", "")).await?;
    let reader = team.create_as(Identity::Cdi, reader.pod).await?;
    team.check_charged(&reader, "does not name it in return").await.context("a source pod that names their claim")?;
    team.quota.wait_used(&[(CLAIMS, "3")]).await?;

    for worker in theirs.workers().await? {
        other.wait_released(&worker.create().await?).await.context("their own workers")?;
    }
    Ok(())
}

/// An import from a server that never answers lasts for ever.
pub async fn a_helper_claim_is_no_storage(cluster: &Cluster) -> Result<()> {
    let team = Tenant::one_disk(cluster, "1Gi").await?;
    let disk = team.vm_disk(cluster, DiskBuilder::named("disk").populator().scratch()).await?;
    let (worker, prime) = (team.start_worker(&disk).await?, disk.written().await?);
    let scratch = disk.scratch(&prime, &worker)?;

    each(
        [("prime", ("prime", prime.object_name())), ("scratch", ("scratch", scratch.object_name()))],
        async |(name, claim)| {
            let pod = |suffix: &str| PodBuilder::named(&format!("{name}-{suffix}")).claim("data", claim);
            let launcher = cluster.kubevirt.create(&team, VmBuilder::named(name).disk(claim)).await?.launcher().await?;
            for user in [team.create(pod("user")).await?, launcher] {
                team.wait_reason(&user, "HelperClaimInUse", claim).await?;
            }
            let status = refusal(create_pod(&team, Identity::Tenant, pod("placed").node_name("node-1")).await)?;
            ensure!(status.code == 403 && status.message.contains(claim), "{status:?}");
            Ok(())
        },
    )
    .await?;
    ensure!(team.released().await? == [worker.object_name()], "another pod has a helper claim");

    // It was never given room, so it stays closed once its worker has ended.
    cluster.nodes.fail(&worker).await?;
    let later = team.create(PodBuilder::named("later").claim("data", scratch.object_name())).await?;
    team.wait_reason(&later, "HelperClaimInUse", scratch.object_name()).await?;
    ensure!(team.released().await? == [worker.object_name()], "another pod has a helper claim that is left over");
    Ok(())
}

/// A scratch claim's name is known beforehand, and a pod with `nodeName` waits for its claims on the node.
pub async fn a_helper_claim_that_a_pod_lay_in_wait_for_pays(cluster: &Cluster) -> Result<()> {
    let team = Tenant::one_disk(cluster, "1Gi").await?;
    let disk = team.vm_disk(cluster, DiskBuilder::named("disk").scratch()).await?;
    let early = PodBuilder::named("early").cpu("1").claim("data", "disk-scratch").node_name("node-1");
    create_pod(&team, Identity::Tenant, early).await?;
    team.quota.wait_used(&[(CPU, "1")]).await?;

    let worker = disk.workers().await?[0].create().await?;
    let scratch = disk.scratch(&disk.claim().await?, &worker)?;
    exceeded(create_claim(&team, Identity::Cdi, scratch.clone()).await)?;
    team.delete_pod("early").await?;
    let claims = team.objects(Identity::Cdi, Kind::CLAIM);
    eventually("the scratch claim to be free", || claims.create(scratch.clone())).await.map(drop)
}
