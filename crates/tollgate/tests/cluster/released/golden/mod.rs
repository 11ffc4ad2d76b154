//! Puts this version through what the last release was put through, and compares. The same code does the recording.

mod output;
mod peer;
mod stored;

use std::path::PathBuf;

use anyhow::Result;
use k8s_openapi::ByteString;
use serde_json::json;
use tollgate_testkit::harness::{Fixture, Plan};
use tollgate_testkit::{
    Disk, DiskBuilder, GATING_LABEL, Identity, Kind, Namespace, Objects, PodBuilder, VmBuilder, Vmi, claim_of,
    eventually, tests,
};

use crate::Plans;
use crate::common::golden::{KEY, recording};
use crate::fixtures::{Cluster, Options};
use crate::support::BINARY;

pub fn add(plans: &mut Plans) {
    let mut scene = Plan::new(|| Box::pin(Scene::set()));
    scene.shared(tests![
        output::commands_print_the_same_json,
        output::metrics_keep_their_names_and_labels,
        stored::objects_are_signed,
        stored::the_crds_are_printed,
    ]);
    scene.last(tests![stored::the_journal_lists_ungatings_and_allowances, peer::replicas_ask_and_answer_the_same]);
    plans.short.push(scene.into());
}

fn binary() -> PathBuf {
    recording().unwrap_or(BINARY.into())
}

/// In `shop`, a VM runs, a disk is being imported, one pod runs and one waits. A cluster quota covers it too.
struct Scene {
    shop: Namespace,
    vm: Vmi,
    disk: Disk,
    cluster: Cluster,
}

impl Fixture for Scene {}

impl Scene {
    async fn set() -> Result<Self> {
        let options = Options { binary: Some(binary()), ..Options::default() };
        let cluster = Cluster::after(options, async |sandbox| {
            let secret = json!({"data": {"key": ByteString(KEY.into())}});
            Objects::namespaced(&sandbox.admin(), Kind::SECRET, "aaq").apply("tollgate-keys", secret).await.map(drop)
        });
        let cluster = cluster.await?;
        // The release's default.
        crate::protection::claims::set_mode(&cluster, "Warn").await?;
        let labels = [(GATING_LABEL, "true"), ("team", "retail")];
        let shop = cluster.namespace_named("shop", &labels).await?;
        shop.wait_gating().await?;
        let hard = [
            ("requests.cpu", "2"),
            ("requests.memory", "4Gi"),
            ("cpu/vmi", "4"),
            ("requests.storage", "20Gi"),
            ("persistentvolumeclaims", "9"),
        ];
        let quota = shop.quota("budget", &hard).await?;
        let shared = cluster.cluster_quota("retail", &labels[1..], &[("memory/vmi", "8Gi")]).await?;
        tokio::try_join!(quota.wait_status(), shared.wait_status())?;

        let machine = VmBuilder::named("db").cores(2).memory("1Gi");
        shop.objects(Identity::Tenant, Kind::VM).apply("db", machine.vm("Always")).await?;
        let vm = cluster.kubevirt.start(&shop, machine).await?;
        shop.objects(Identity::Tenant, Kind::CLAIM).create(claim_of("logs", "1Gi", "")).await?;
        let disk = cluster.cdi.for_vm(&shop, "archive", DiskBuilder::named("image").size("4Gi").populator().scratch());
        let disk = disk.await?;
        disk.start().await?;
        shop.wait_released(&shop.create(PodBuilder::named("web").cpu("1").memory("1Gi")).await?).await?;
        shop.wait_held(&shop.create(PodBuilder::named("batch").cpu("2").memory("1Gi")).await?).await?;
        quota.wait_used(&[("requests.cpu", "1"), ("cpu/vmi", "2"), ("requests.storage", "5Gi")]).await?;
        shared.wait_used(&[("memory/vmi", "1Gi")]).await?;
        eventually("the helpers to be published as waived", || async {
            anyhow::ensure!(quota.get().await?["status"]["waived"]["persistentvolumeclaims"] == "2", "they are not");
            Ok(())
        })
        .await?;
        Ok(Self { shop, vm, disk, cluster })
    }
}
