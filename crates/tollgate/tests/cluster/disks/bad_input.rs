//! A chain that does not hold ends in the plain price and an event.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tollgate_testkit::{
    Disk, DiskBuilder, DiskSource, Identity, Kind, Named, Origin, VmBuilder, claim_of, controlled_by,
};

use super::Cluster;
use super::tenant::{CLAIMS, CPU, Tenant, create_claim, each, exceeded, renamed, worker_of};

const NO_SUCH_UID: &str = "7b0c6f0e-1111-4222-8333-444455556666";

/// A VM's clone of a claim in the same namespace.
async fn clone(cluster: &Cluster) -> Result<(Tenant, Disk)> {
    let team = Tenant::full(cluster).await?;
    create_claim(&team, Identity::Tenant, claim_of("golden", "1Gi", "")).await?;
    let source = DiskSource::HostClone(Origin { namespace: (*team).clone(), name: "golden".into() });
    let disk = team.vm_disk(cluster, DiskBuilder::named("disk").source(source)).await?;
    Ok((team, disk))
}

pub async fn a_broken_link_from_a_pod(cluster: &Cluster) -> Result<()> {
    let long = format!("HERE/{}", "é".repeat(50_000));
    let links = [
        ("empty", ""),
        ("no namespace", "disk"),
        ("dangling", "HERE/absent"),
        ("its source", "HERE/golden"),
        ("over-long", &long),
    ];
    each(links, async |link: &str| {
        let (team, disk) = clone(cluster).await?;
        let reader = disk.workers().await?.remove(1).pod;
        let reader = reader.annotation("cdi.kubevirt.io/storage.ownerRef", &link.replace("HERE", team.name()));
        team.check_charged(&team.create_as(Identity::Cdi, reader).await?, "").await
    })
    .await?;

    each([("a DataVolume's wrong uid", "disk"), ("no such DataVolume", "absent")], async |name| {
        let (team, disk) = clone(cluster).await?;
        let detector = disk.size_detector().await?.pod.merge(json!({"metadata": {"ownerReferences": null}}));
        let detector = detector
            .annotation("cdi.kubevirt.io/ownedByDataVolume", &format!("{}/{name}", team.name()))
            .annotation("cdi.kubevirt.io/ownerUID", NO_SUCH_UID);
        team.check_charged(&team.create_as(Identity::Cdi, detector).await?, "DataVolume").await
    })
    .await
}

pub async fn a_broken_link_from_a_claim(cluster: &Cluster) -> Result<()> {
    let team = Tenant::one_disk(cluster, "1Gi").await?;
    let disk = cluster.cdi.for_vm(&team, "vm", DiskBuilder::named("disk").populator()).await?;
    let target = disk.create_target().await?;
    let changed = |field: &str, value: &str| {
        let mut target = target.clone();
        target["metadata"][field] = value.into();
        target
    };
    let mut wrong_owner = disk.stand_in(&target);
    wrong_owner["metadata"]["ownerReferences"] = json!([controlled_by(&changed("uid", NO_SUCH_UID))]);
    let mut no_owner = disk.stand_in(&target);
    no_owner["metadata"]["ownerReferences"] = Value::Null;
    let mut dangling_tmp = claim_of(&format!("tmp-pvc-{NO_SUCH_UID}"), "1Gi", "");
    dangling_tmp["metadata"]["labels"] = json!({"cdi.kubevirt.io/OwnedByUID": NO_SUCH_UID});
    let claims = [
        ("another claim's uid", disk.stand_in(&changed("uid", NO_SUCH_UID))),
        ("an owner with the wrong uid", wrong_owner),
        ("no owner", no_owner),
        ("a tmp claim of nothing", dangling_tmp.clone()),
    ];
    each(claims, async |claim| exceeded(create_claim(&team, Identity::Cdi, claim).await).map(drop)).await?;

    team.set_hard(&[(CLAIMS, "2"), ("requests.storage", "2Gi")]).await?;
    team.wait_reason(&create_claim(&team, Identity::Cdi, dangling_tmp).await?, "HelperCharged", "does not exist")
        .await?;
    team.quota.wait_used(&[(CLAIMS, "2")]).await
}

pub async fn an_owner_cycle(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let disk = cluster.cdi.bare(&team, DiskBuilder::named("disk").populator());
    disk.create_claims().await?;
    let cycle = json!({"metadata": {"ownerReferences": [controlled_by(&disk.written().await?)]}});
    team.objects(Identity::Tenant, Kind::CLAIM).patch("disk", cycle).await?;
    team.check_charged(&disk.create_worker().await?, "no VM or VMI").await
}

pub async fn a_name_reused_by_a_new_claim(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    team.create_vm(VmBuilder::named("vm").disk("disk")).await?;
    let disk = cluster.cdi.bare(&team, DiskBuilder::named("disk"));
    disk.create_claims().await?;
    // The garbage collector would otherwise remove the worker along with its claim.
    let kept = worker_of(&disk).await?.merge(json!({"metadata": {"finalizers": ["sandbox.tollgate.dev/keep"]}}));
    team.wait_released(&team.create_as(Identity::Cdi, kept.node_name("node-1")).await?).await?;
    team.wait_waived(&[("pods", "1"), (CPU, "100m")]).await?;

    team.remove_claim("disk").await?;
    disk.create_claims().await?;
    create_claim(&team, Identity::Tenant, claim_of("later", "1Gi", "")).await?;
    team.quota.wait_used(&[(CLAIMS, "2"), ("pods", "0")]).await?;
    // The old worker has no claim on the new disk's place.
    let next = team.create_as(Identity::Cdi, renamed(worker_of(&disk).await?, "importer-next")).await?;
    team.wait_released(&next).await.map(drop)
}

pub async fn the_longest_names(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let name = "d".repeat(253);
    let disk = cluster.cdi.standalone(&team, DiskBuilder::named(&name)).await?;
    let worker = disk.start().await?;
    team.check_charged(&worker, "no VM or VMI").await?;
    let volumes = json!({"volumes": [{"name": "root", "dataVolume": {"name": name}}]});
    team.create_vm(VmBuilder::named("vm").spec(volumes)).await?;
    team.wait_released(&worker).await.map(drop)
}

pub async fn malformed_data_volumes_and_vms(cluster: &Cluster) -> Result<()> {
    let specs = [
        ("a number", json!(7)),
        ("a source that is text", json!({"source": "golden", "pvc": []})),
        ("a source with the wrong types", json!({"source": {"pvc": {"namespace": 1, "name": ["golden"]}}})),
    ];
    each(specs, async |spec| {
        let (team, disk) = clone(cluster).await?;
        team.objects(Identity::Tenant, Kind::DATA_VOLUME).patch("disk", json!({"spec": spec})).await?;
        for worker in disk.workers().await? {
            team.wait_reason(&worker.create().await?, "WorkerCharged", "malformed").await?;
        }
        Ok(())
    })
    .await?;

    let team = Tenant::full(cluster).await?;
    let volumes =
        json!({"template": {"spec": {"volumes": {"dataVolume": {"name": "disk"}}}}, "dataVolumeTemplates": 7});
    team.objects(Identity::Tenant, Kind::VM).apply("broken", json!({"spec": volumes})).await?;
    let import = cluster.cdi.import(&team, "disk", "1Gi").await?;
    team.check_charged(&import.importer, "no VM or VMI").await.context("a malformed VM")?;
    team.create_vm(VmBuilder::named("sound").disk(import.claim.object_name())).await?;
    team.wait_released(&import.importer).await.map(drop)
}
