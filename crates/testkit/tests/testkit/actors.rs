//! The node, KubeVirt and CDI actors.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;
use tollgate_testkit::{
    Amounts, Cdi, GPU, Identity, Kind, KubeVirt, Named, Nodes, PodBuilder, Sandbox, UNIT, VmBuilder, amounts,
    eventually, nanos, node_of, phase,
};

fn requests(pod: &Pod) -> Result<Amounts> {
    amounts(&json!(pod)["spec"]["containers"][0]["resources"]["requests"])
}

fn reported_cpu(pod: &Pod) -> serde_json::Value {
    json!(pod)["status"]["containerStatuses"][0]["resources"]["requests"]["cpu"].take()
}

pub async fn actors_take_pods_vms_and_imports_through_their_steps(sandbox: &Sandbox) -> Result<()> {
    let nodes = Nodes::register(sandbox, 2).await?;
    let team = sandbox.namespace("team", &[]).await?;
    let pods = team.objects(Identity::Tenant, Kind::POD);

    let pod = team
        .create(PodBuilder::named("app").cpu("1").init_container("first", json!({})).sidecar("side", json!({})))
        .await?;
    assert_eq!(phase(&nodes.run(&pod).await?), "Running");
    assert_eq!(reported_cpu(&team.resize(&pod, "main", json!({"requests": {"cpu": "2"}})).await?), "1");
    assert_eq!(reported_cpu(&nodes.apply_resize(&pod).await?), "2");
    pods.delete("app").await?;
    assert!(pods.get_opt("app").await?.is_some());
    nodes.complete_deletion(&pod).await?;
    assert!(pods.get_opt("app").await?.is_none());

    let cdi = Cdi::install(sandbox, &nodes).await?;
    cdi.import(&team, "disk", "1Gi").await?.complete().await?;
    assert_eq!(team.objects(Identity::Viewer, Kind::DATA_VOLUME).get("disk").await?["status"]["phase"], "Succeeded");

    let kubevirt = KubeVirt::install(sandbox, &nodes).await?;
    let vm = kubevirt.start(&team, VmBuilder::named("db").cores(2).memory("4Gi").disk("disk")).await?;
    let source = vm.launcher().await?;
    assert_eq!(requests(&source)?["cpu"], nanos("200m")?);
    assert_eq!(requests(&source)?["memory"], nanos("4Gi")? + nanos("276Mi")?);

    let failed = vm.create_migration().await?;
    failed.create_target().await?;
    failed.run_target().await?;
    failed.fail().await?;
    assert_eq!(vm.launcher().await?.uid(), source.uid());
    failed.remove_target().await?;

    vm.hotplug_volume("extra").await?;
    vm.hotplug_cpu(2).await?;
    vm.hotplug_memory("6Gi").await?;
    let migration = vm.create_migration().await?;
    migration.create_target().await?;
    let target = migration.run_target().await?;
    assert_ne!(node_of(&target), node_of(&source));
    assert_eq!(requests(&target)?["cpu"], nanos("400m")?);
    assert_eq!(target.annotations()["kubevirt.io/migrationJobName"], migration.object_name());
    assert_eq!(migration.attachment().await?.unwrap().owner_references()[0].name, target.object_name());
    assert_eq!(vm.get().await?["status"]["memory"]["guestRequested"], "4Gi");
    migration.hand_over().await?;
    assert_eq!(vm.launcher().await?.uid(), target.uid());
    let status = vm.get().await?["status"].take();
    assert_eq!(status["memory"]["guestRequested"], "6Gi");
    assert_eq!(status["currentCPUTopology"]["sockets"], 2);
    migration.remove_source().await?;
    assert_eq!(node_of(&vm.migrate().await?), node_of(&source));
    let left = team.pods(Identity::Viewer).list(&Default::default()).await?;
    let (lingering, running): (Vec<_>, Vec<_>) = left.iter().partition(|pod| tollgate_testkit::is_finished(pod));
    assert_eq!((lingering.len(), running.len()), (1, 2));
    vm.stop().await?;
    assert!(pods.list().await?.is_empty());

    let big = kubevirt.start(&team, VmBuilder::named("big").gpus(2).hugepages("2Mi")).await?;
    let asked = requests(&big.launcher().await?)?;
    assert_eq!((asked[GPU], asked["hugepages-2Mi"]), (2 * UNIT, nanos("1Gi")?));

    kubevirt.remove().await?;
    assert!(sandbox.objects(Kind::VMI).list().await.is_err());
    Ok(())
}

pub async fn left_to_themselves_actors_run_migrate_and_stop_a_vm(sandbox: &Sandbox) -> Result<()> {
    let nodes = Nodes::register(sandbox, 2).await?;
    let kubevirt = KubeVirt::install(sandbox, &nodes).await?;
    let _actors = (nodes.run_all(), kubevirt.run_all());
    let team = sandbox.namespace("team", &[]).await?;
    let objects = |kind| team.objects(Identity::Tenant, kind);
    let reaches = async |kind, name, phase: &str| {
        let status = objects(kind).get(name).await?["status"].take();
        ensure!(status["phase"] == phase, "{status}");
        Ok(status)
    };

    objects(Kind::VMI).apply("broken", json!({"spec": {"domain": 7}})).await?;
    objects(Kind::VM).apply("web", VmBuilder::named("web").vm("Always")).await?;
    let before = eventually("the VM to run", || reaches(Kind::VMI, "web", "Running")).await?;
    objects(Kind::MIGRATION).apply("move", json!({"spec": {"vmiName": "web"}})).await?;
    eventually("the migration", || reaches(Kind::MIGRATION, "move", "Succeeded")).await?;
    assert_ne!(reaches(Kind::VMI, "web", "Running").await?["nodeName"], before["nodeName"]);

    objects(Kind::VM).apply("web", VmBuilder::named("web").vm("Halted")).await?;
    eventually("the launchers to go", || async {
        let pods = team.released().await?;
        ensure!(pods.is_empty(), "{pods:?}");
        Ok(())
    })
    .await?;

    let pod = team.create(PodBuilder::named("app").cpu("1")).await?;
    eventually("the pod to run", || reaches(Kind::POD, "app", "Running")).await?;
    team.resize(&pod, "main", json!({"requests": {"cpu": "2"}})).await?;
    eventually("the resize", || async {
        ensure!(reported_cpu(&team.pod(&pod).await?) == "2", "the old size");
        Ok(())
    })
    .await
}
