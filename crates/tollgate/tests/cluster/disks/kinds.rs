//! Every kind of worker, under a compute quota with no room.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use tollgate_testkit::DiskSource::{CsiClone, Forklift, HostClone, Http, Snapshot, Upload, Vddk};
use tollgate_testkit::{DiskBuilder, DiskSource, Identity, Named, Origin, PodBuilder, claim_of, node_of, refusal};

use self::{Path::*, Place::*};
use super::Cluster;
use super::tenant::{CLAIMS, CPU, STORAGE, Tenant, create_claim, create_pod, each, marked_like, renamed};

#[derive(Clone, Copy, PartialEq)]
enum Path {
    Direct,
    Populator,
    /// With a populator and `nodeName`.
    OnNode,
}

/// Where a clone's source lies.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Here,
    Elsewhere,
}

type Case = (fn(Origin) -> DiskSource, Path, Place);

const KINDS: [(&str, Case); 20] = [
    ("import", (|_| Http, Direct, Here)),
    ("import by a populator", (|_| Http, Populator, Here)),
    ("import on a node", (|_| Http, OnNode, Here)),
    ("import through VDDK", (|_| Vddk, Direct, Here)),
    ("upload", (|_| Upload, Direct, Here)),
    ("upload by a populator", (|_| Upload, Populator, Here)),
    ("upload on a node", (|_| Upload, OnNode, Here)),
    ("clone", (HostClone, Direct, Here)),
    ("clone across namespaces", (HostClone, Direct, Elsewhere)),
    ("clone by a populator", (HostClone, Populator, Here)),
    ("clone by a populator across namespaces", (HostClone, Populator, Elsewhere)),
    ("clone on a node", (HostClone, OnNode, Elsewhere)),
    ("clone of a snapshot", (Snapshot, Direct, Here)),
    ("clone of a snapshot across namespaces", (Snapshot, Direct, Elsewhere)),
    ("clone of a snapshot by a populator", (Snapshot, Populator, Elsewhere)),
    ("prep", (CsiClone, Populator, Here)),
    ("prep across namespaces", (CsiClone, Populator, Elsewhere)),
    ("prep on a node", (CsiClone, OnNode, Elsewhere)),
    ("Forklift", (|_| Forklift, Populator, Here)),
    ("Forklift on a node", (|_| Forklift, OnNode, Here)),
];

/// The disk's namespace, then any other. The last holds the claim `golden`.
async fn tenants(cluster: &Cluster, place: Place) -> Result<(Vec<Tenant>, Origin)> {
    let mut tenants = vec![Tenant::full(cluster).await?];
    if place == Elsewhere {
        tenants.push(Tenant::full(cluster).await?);
    }
    let namespace = (*tenants[tenants.len() - 1]).clone();
    create_claim(&namespace, Identity::Tenant, claim_of("golden", "1Gi", "")).await?;
    Ok((tenants, Origin { namespace, name: "golden".into() }))
}

pub async fn every_real_worker_starts_and_its_copy_waits(cluster: &Cluster) -> Result<()> {
    each(KINDS, async |(source, path, place): Case| {
        let (tenants, origin) = tenants(cluster, place).await?;
        let plan = DiskBuilder::named("disk").source(source(origin));
        let plan = match path {
            Direct => plan,
            Populator => plan.populator(),
            OnNode => plan.on_node("node-1"),
        };
        let disk = tenants[0].vm_disk(cluster, plan).await?;
        let workers = disk.workers().await?;
        let home = |name: &str| tenants.iter().find(|tenant| tenant.name() == name).context("an unknown namespace");

        // First with the real one's name and its place still free, and then beside it.
        for worker in &workers {
            check_copy_waits(home(worker.namespace.name())?, worker.pod.clone()).await?;
        }
        let writer = disk.create_worker().await?;
        for (place, worker) in workers.iter().enumerate() {
            let real = if place == 0 { writer.clone() } else { worker.create().await? };
            check_real_starts(home(worker.namespace.name())?, worker.pod.clone(), &real).await?;
        }
        let claims = if place == Here { "2" } else { "1" };
        for tenant in &tenants {
            tenant
                .quota
                .wait_used(&[("pods", "0"), (CPU, "0"), (CLAIMS, claims), (STORAGE, &format!("{claims}Gi"))])
                .await?;
        }
        Ok(())
    })
    .await
}

pub async fn size_detection_is_free_before_there_is_a_claim(cluster: &Cluster) -> Result<()> {
    each([("here", Here), ("across namespaces", Elsewhere)], async |place| {
        let (tenants, origin) = tenants(cluster, place).await?;
        let disk = cluster.cdi.for_vm(&tenants[0], "vm", DiskBuilder::named("disk").source(HostClone(origin))).await?;
        let (worker, home) = (disk.size_detector().await?, &tenants[tenants.len() - 1]);
        check_copy_waits(home, worker.pod.clone()).await?;
        check_real_starts(home, worker.pod.clone(), &worker.create().await?).await
    })
    .await
}

async fn check_real_starts(tenant: &Tenant, manifest: PodBuilder, real: &Pod) -> Result<()> {
    let real = tenant.wait_released(real).await?;
    check_copy_waits(tenant, renamed(marked_like(manifest, &real), &format!("copy-of-{}", real.object_name()))).await
}

/// A copy with `nodeName` cannot wait, so it is refused.
async fn check_copy_waits(tenant: &Tenant, copy: PodBuilder) -> Result<()> {
    let outcome = create_pod(tenant, Identity::Tenant, copy.clone()).await;
    if node_of(&copy.build()).is_some() {
        let status = refusal(outcome).context("the copy")?;
        ensure!(status.code == 403, "{status:?}");
        return Ok(());
    }
    let copy = outcome?;
    tenant.wait_judged(&copy).await?;
    tenant.delete_pod(&copy).await
}
