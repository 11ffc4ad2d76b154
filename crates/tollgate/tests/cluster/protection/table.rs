//! One claim for each way of being held, and for each near miss.

use anyhow::{Result, ensure};
use futures::future::LocalBoxFuture;
use serde_json::{Value, json};
use tollgate_testkit::{Identity, Kind, Named, Objects, PodBuilder, VmBuilder, claim_of};

use super::Cluster;
use crate::storage::{NODE, PIN, Tenant, claim, user_of};

pub enum Held {
    No,
    /// By the pod that it belongs to, for which only Kubernetes keeps it.
    ByOwner(String),
    /// By the holder of this description, until the future has run.
    By(String, LocalBoxFuture<'static, Result<()>>),
}

pub struct Row {
    pub claim: String,
    pub held: Held,
}

fn row(claim: &str, held: Held) -> Row {
    Row { claim: claim.into(), held }
}

fn until_deleted(holder: &str, objects: Objects, name: &str) -> Held {
    let name = name.to_owned();
    let delete = async move { objects.delete_with(&name, json!({"gracePeriodSeconds": 0})).await.map(drop) };
    Held::By(holder.into(), Box::pin(delete))
}

fn by_pod(team: &Tenant, name: &str) -> Held {
    until_deleted(&format!("pod {name}"), team.own(Kind::POD), name)
}

fn by_vm(team: &Tenant, name: &str) -> Held {
    until_deleted(&format!("VirtualMachine {name}"), team.own(Kind::VM), name)
}

pub async fn pods(cluster: &Cluster, team: &Tenant) -> Result<Vec<Row>> {
    team.add_claim("unused").await?;
    team.add_claim("unscheduled").await?;
    team.wait_released(&team.create(user_of("unscheduled", "unscheduled")).await?).await?;
    team.add_claim("waiting").await?;
    team.queue(user_of("waiting", "waiting")).await?;
    let waiting = until_deleted("pod waiting (waiting at the quota gate)", team.own(Kind::POD), "waiting");
    let mut rows = vec![row("unused", Held::No), row("unscheduled", Held::No), row("waiting", waiting)];

    for name in ["running", "terminating", "succeeded", "failed"] {
        team.add_claim(name).await?;
        let pod = cluster.nodes.run(&team.create(user_of(name, name).node_name(NODE)).await?).await?;
        match name {
            "terminating" => team.own(Kind::POD).delete(name).await?,
            "succeeded" => drop(cluster.nodes.finish(&pod).await?),
            "failed" => drop(cluster.nodes.fail(&pod).await?),
            _ => {}
        }
        rows.push(row(name, by_pod(team, name)));
    }
    Ok(rows)
}

pub async fn ephemeral_volumes(team: &Tenant) -> Result<Vec<Row>> {
    let pod = |name| PodBuilder::named(name).ephemeral("data", &claim(""));
    team.add_claim("namesake-data").await?;
    team.create(pod("namesake").node_name(NODE)).await?;
    team.create(pod("owner").node_name(NODE)).await?;
    team.queue(pod("queued")).await?;
    team.create(pod("ended").node_name(NODE).merge(json!({"metadata": {"finalizers": [PIN]}}))).await?;
    for name in ["owner-data", "queued-data", "ended-data"] {
        team.wait_claim(name).await?;
    }
    team.delete_pod("ended").await?;
    Ok(vec![
        row("namesake-data", Held::No),
        row("owner-data", Held::ByOwner("pod owner".into())),
        row("queued-data", Held::ByOwner("pod queued".into())),
        row("ended-data", Held::No),
    ])
}

pub async fn stopped_vms(team: &Tenant, other: &Tenant) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (name, mut volume) in [
        ("plain", json!({"persistentVolumeClaim": {"claimName": "plain"}})),
        ("imported", json!({"dataVolume": {"name": "imported"}})),
        ("dump", json!({"memoryDump": {"claimName": "dump"}})),
        ("backing", json!({"ephemeral": {"persistentVolumeClaim": {"claimName": "backing"}}})),
    ] {
        volume["name"] = "disk".into();
        team.add_claim(name).await?;
        team.own(Kind::VM).apply(name, VmBuilder::named(name).spec(json!({"volumes": [volume]})).vm("Halted")).await?;
        rows.push(row(name, by_vm(team, name)));
    }

    team.add_claim("detached").await?;
    team.add_vm("edited", "detached").await?;
    let (vms, no_disks) = (team.own(Kind::VM), json!({"spec": {"template": {"spec": {"volumes": null}}}}));
    let detach = Box::pin(async move { vms.patch("edited", no_disks).await.map(drop) });
    rows.push(row("detached", Held::By("VirtualMachine edited".into(), detach)));

    team.own(Kind::VM).apply("secure", VmBuilder::named("secure").vm("Halted")).await?;
    for (vm, held) in [("secure", by_vm(team, "secure")), ("absent", Held::No)] {
        let mut state = claim_of(&format!("persistent-state-for-{vm}-x7k2p"), "10Mi", "");
        state["metadata"]["labels"] = json!({"persistent-state-for": vm});
        rows.push(row(team.objects(Identity::KubeVirt, Kind::CLAIM).create(state).await?.object_name(), held));
    }

    team.add_claim("elsewhere").await?;
    other.add_vm("stranger", "elsewhere").await?;
    rows.push(row("elsewhere", Held::No));
    Ok(rows)
}

pub async fn running_vms(cluster: &Cluster, team: &Tenant) -> Result<Vec<Row>> {
    team.add_claim("starting").await?;
    cluster.kubevirt.create_vmi(team, VmBuilder::named("starting").disk("starting")).await?;
    let starting = until_deleted("VirtualMachineInstance starting", team.own(Kind::VMI), "starting");

    team.add_claim("finished").await?;
    let finished = cluster.kubevirt.create_vmi(team, VmBuilder::named("finished").disk("finished")).await?;
    finished.patch(json!({"status": {"phase": "Succeeded"}})).await?;

    // The guest keeps the disk when the pod that brought it has gone.
    team.add_claim("hotplugged").await?;
    let guest = cluster.kubevirt.start(team, VmBuilder::named("guest")).await?;
    team.delete_pod(&guest.hotplug_volume("hotplugged").await?).await?;
    let unplug = Box::pin(async move { guest.patch(json!({"spec": {"volumes": null}})).await.map(drop) });
    let hotplugged = Held::By("VirtualMachineInstance guest".into(), unplug);
    Ok(vec![row("starting", starting), row("finished", Held::No), row("hotplugged", hotplugged)])
}

/// Has `into` clone a claim of `from`, by a DataVolume named `<source>-copy`.
pub async fn clone(from: &Tenant, source: &str, into: &Tenant) -> Result<Value> {
    let spec = json!({"source": {"pvc": {"namespace": from.name(), "name": source}}, "pvc": claim("")["spec"]});
    into.own(Kind::DATA_VOLUME).apply(&format!("{source}-copy"), json!({"spec": spec})).await
}

pub async fn clones(team: &Tenant, other: &Tenant) -> Result<Vec<Row>> {
    for name in ["golden", "shared", "copied", "original"] {
        team.add_claim(name).await?;
    }
    let data_volumes = team.objects(Identity::Cdi, Kind::DATA_VOLUME);
    clone(team, "copied", team).await?;
    data_volumes.patch_status("copied-copy", json!({"phase": "Succeeded"})).await?;
    clone(team, "golden", team).await?;
    let succeed =
        async move { data_volumes.patch_status("golden-copy", json!({"phase": "Succeeded"})).await.map(drop) };
    clone(team, "shared", other).await?;

    let mut by_driver = claim("duplicate");
    by_driver["spec"]["dataSource"] = json!({"kind": "PersistentVolumeClaim", "name": "original"});
    let by_driver = team.claims().create(by_driver).await?;
    ensure!(by_driver["status"]["phase"] == "Pending", "the clone is complete already");
    let namespace = (**team).clone();
    let bind = Box::pin(async move { namespace.provision("duplicate").await });
    Ok(vec![
        row("golden", Held::By("the clone into golden-copy".into(), Box::pin(succeed))),
        row("shared", until_deleted("a clone into another namespace", other.own(Kind::DATA_VOLUME), "shared-copy")),
        row("copied", Held::No),
        row("original", Held::By("the clone into duplicate".into(), bind)),
    ])
}
