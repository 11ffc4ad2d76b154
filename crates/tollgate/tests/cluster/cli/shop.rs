//! One namespace with something of every kind in it, and snapshots of what is said about it.

use super::Rig;
use super::program::Cli;
use anyhow::Result;
use insta::assert_snapshot;
use serde_json::{Value, json};
use tollgate_testkit::{
    DiskBuilder, GATING_LABEL, Identity, Kind, Namespace, Objects, PodBuilder, VmBuilder, eventually,
};

const CLASS: Kind = Kind::new("storage.k8s.io/v1", "StorageClass", "storageclasses");
const DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment", "deployments");
const JOB: Kind = Kind::new("batch/v1", "Job", "jobs");

fn workload(name: &str, replicas: u32, resources: Value) -> Value {
    let container = json!({"name": "main", "image": "example.invalid/app", "resources": resources});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    json!({"spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}})
}

async fn rendered_claim(rig: &Rig, shop: &Namespace) -> Result<()> {
    let modes = json!({"accessModes": ["ReadWriteOnce"], "volumeMode": "Filesystem"});
    rig.sandbox.objects(CLASS).apply("fast", json!({"provisioner": "example.com/fast"})).await?;
    let profile = json!({"spec": {}, "status": {"claimPropertySets": [modes]}});
    rig.sandbox.objects(Kind::STORAGE_PROFILE).apply("fast", profile).await?;
    let claim = json!({
        "metadata": {"name": "logs", "labels": {"cdi.kubevirt.io/applyStorageProfile": "true"}},
        "spec": {"storageClassName": "fast", "resources": {"requests": {"storage": "5Gi"}}},
    });
    let claims = shop.objects(Identity::Tenant, Kind::CLAIM);
    eventually("a claim with no access mode to be rendered", || claims.create(claim.clone())).await.map(drop)
}

pub async fn open(rig: &Rig) -> Result<()> {
    let (sandbox, admin) = (&rig.sandbox, Cli(&rig.sandbox, Identity::Admin));
    let shop = sandbox.namespace_named("shop", &[(GATING_LABEL, "true")]).await?;
    shop.wait_gating().await?;
    let compute = [("requests.cpu", "2"), ("requests.memory", "4Gi"), ("cpu/vmi", "4"), ("memory/vmi", "8Gi")];
    shop.quota("compute", &compute).await?.wait_status().await?;
    let disks = shop.quota("disks", &[("requests.storage", "20Gi")]).await?;
    disks.wait_status().await?;
    let own = |kind| -> Objects { shop.objects(Identity::Tenant, kind) };
    let vm = |name: &str, cores, memory: &str| VmBuilder::named(name).cores(cores).memory(memory);

    own(Kind::VM).apply("db", vm("db", 2, "4Gi").vm("Always")).await?;
    let migration = rig.kubevirt.start(&shop, vm("db", 2, "4Gi")).await?.create_migration().await?;
    migration.create_target().await?;
    migration.run_target().await?;
    rig.cdi.for_vm(&shop, "archive", DiskBuilder::named("image").size("4Gi").scratch()).await?.start().await?;
    rendered_claim(rig, &shop).await?;
    own(Kind::VM).apply("spare", vm("spare", 4, "2Gi").vm("Halted")).await?;
    rig.cdi.standalone(&shop, DiskBuilder::named("huge").size("30Gi")).await?;

    // One after another, so that the order of the queue is known.
    own(Kind::VM).apply("web", vm("web", 2, "6Gi").vm("Always")).await?;
    rig.kubevirt.create(&shop, vm("web", 2, "6Gi")).await?;
    let api = json!({"requests": {"cpu": "750m", "memory": "768Mi"}});
    own(DEPLOYMENT).apply("api", workload("api", 3, api)).await?;
    own(DEPLOYMENT).apply("paused", workload("paused", 0, json!({"limits": {"cpu": "250m"}}))).await?;
    admin.settled("shop", 2).await?;
    let mut job = workload("report", 1, json!({"requests": {"cpu": "3"}}))["spec"]["template"].take();
    job["spec"]["restartPolicy"] = "Never".into();
    own(JOB).apply("report", json!({"spec": {"template": job}})).await?;
    admin.settled("shop", 3).await?;
    let setup = json!({"requests": {"cpu": "1"}});
    shop.create(PodBuilder::named("shipper").cpu("100m").init_container("setup", setup).claim("logs", "logs")).await?;
    shop.create(PodBuilder::named("orphan").claim("data", "lost")).await?;

    let lab = sandbox.namespace_named("lab", &[]).await?;
    lab.quota("trial", &[("pods", "5"), ("memory/vm", "1Gi")]).await?.wait_condition("Enforced", "False").await?;
    disks.wait_used(&[("requests.storage", "9985798964")]).await?;
    eventually("the scratch claim to be published as waived", || async {
        anyhow::ensure!(disks.get().await?["status"]["waived"].is_object(), "it is not");
        Ok(())
    })
    .await?;
    admin.settled("shop", 5).await.map(drop)
}

pub async fn status_shows_it_all(rig: &Rig) -> Result<()> {
    let (admin, viewer) = (Cli(&rig.sandbox, Identity::Admin), Cli(&rig.sandbox, Identity::Viewer));
    assert_snapshot!("status", admin.steady("status -n shop").await?);
    assert_snapshot!("status-all", admin.steady("status -A").await?);
    assert_snapshot!("status-as-viewer", viewer.steady("status -n shop").await?);
    assert_snapshot!("status-json", admin.steady("status -n lab -o json").await?);

    let json = admin.json("status -n lab").await?;
    let yaml: Value = serde_saphyr::from_str(&admin.text("status -n lab -o yaml").await?)?;
    assert_eq!(yaml["quotas"][0]["problems"], json["quotas"][0]["problems"]);
    assert_eq!(yaml["quotas"][0]["limits"][1]["hard"]["exact"], "5");
    Ok(())
}

pub async fn every_kind_is_explained(rig: &Rig) -> Result<()> {
    let admin = Cli(&rig.sandbox, Identity::Admin);
    for (name, objects) in [
        ("pods", &["pod/shipper", "po orphan", "pod/importer-image"][..]),
        ("vms", &["vm/web", "vmi/db", "virtualmachines.kubevirt.io/spare"]),
        ("disks", &["pvc/logs", "dv/image", "dv/huge"]),
        ("workloads", &["deploy/api", "deploy/paused", "job/report"]),
        ("quota", &["quota/compute"]),
    ] {
        let mut all = Vec::new();
        for object in objects {
            all.push(admin.steady(&format!("explain {object} -n shop")).await?);
            all.push(admin.steady(&format!("explain {object} -n shop --verbose")).await?);
        }
        assert_snapshot!(format!("explain-{name}"), all.join("\n"));
    }

    let mut json = admin.json("explain pod/shipper -n shop").await?;
    let wait = json["waiting"][0].as_object_mut().expect("it waits");
    assert!(wait.remove("since").is_some() && wait.remove("waitedSeconds").is_some());
    // Those are in other snapshots, or have generated names.
    let rest = json.as_object_mut().expect("an object");
    assert!(rest.remove("quotas").is_some() && rest.remove("consumers").is_some() && rest.remove("remedies").is_some());
    assert_snapshot!("explain-json", format!("{json:#}"));
    Ok(())
}
