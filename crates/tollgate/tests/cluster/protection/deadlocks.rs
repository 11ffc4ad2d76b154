//! Protection never stands in the way of a deletion that it would then wait for.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::api::{DeleteParams, ListParams};
use serde_json::{Value, json};
use tollgate_testkit::{Identity, Kind, Named, PodBuilder, VmBuilder, controlled_by, eventually, refusal};

use super::Cluster;
use super::claims::{NATIVE, OURS, has, try_delete, wait_refused};
use super::table::clone;
use crate::storage::{NODE, PIN, Tenant, claim, user_of};

/// The two modes that can keep a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Postpone,
    Refuse,
}

impl Mode {
    async fn wait_guarded(self, team: &Tenant, claim: &str, holder: &str) -> Result<()> {
        match self {
            Self::Postpone => team.wait_protected(claim).await,
            Self::Refuse => wait_refused(&team.claims(), claim, holder).await,
        }
    }
}

fn owned(mut object: Value, owner: &Value) -> Value {
    object["metadata"]["ownerReferences"] = json!([controlled_by(owner)]);
    object
}

fn foreground() -> Value {
    json!({"propagationPolicy": "Foreground"})
}

/// A stopped VM `vm` that owns a DataVolume `disk`, which owns its claim.
async fn vm_with_disk(cluster: &Cluster, mode: Mode, prefix: &str) -> Result<Tenant> {
    let team = Tenant::new(&cluster.sandbox, prefix).await?;
    let spec = json!({"source": {"blank": {}}, "pvc": claim("")["spec"]});
    let volumes = json!({"volumes": [{"name": "root", "dataVolume": {"name": "disk"}}]});
    let mut vm = VmBuilder::named("vm").spec(volumes).vm("Halted");
    vm["spec"]["dataVolumeTemplates"] = json!([{"metadata": {"name": "disk"}, "spec": spec}]);
    let vm = team.own(Kind::VM).apply("vm", vm).await?;
    let data_volume = owned(json!({"spec": spec}), &vm);
    let data_volume = team.objects(Identity::KubeVirt, Kind::DATA_VOLUME).apply("disk", data_volume).await?;
    team.objects(Identity::Cdi, Kind::CLAIM).create(owned(claim("disk"), &data_volume)).await?;
    mode.wait_guarded(&team, "disk", "VirtualMachine vm").await?;
    Ok(team)
}

pub async fn a_vm_takes_its_disks_along(cluster: &Cluster, mode: Mode) -> Result<()> {
    for policy in ["Foreground", "Background"] {
        let team = vm_with_disk(cluster, mode, "cascade").await?;
        team.own(Kind::VM).delete_with("vm", json!({"propagationPolicy": policy})).await?;
        team.claims().wait_gone("disk").await?;
        team.own(Kind::VM).wait_gone("vm").await?;
    }
    Ok(())
}

pub async fn a_clone_that_has_not_begun_does_not_hang_a_vms_delete(cluster: &Cluster, mode: Mode) -> Result<()> {
    let (team, other) =
        tokio::try_join!(Tenant::new(&cluster.sandbox, "cloned"), Tenant::new(&cluster.sandbox, "copy"))?;
    cluster.cdi.for_vm(&team, "vm", tollgate_testkit::DiskBuilder::named("disk")).await?.create_claims().await?;
    clone(&team, "disk", &other).await?;
    mode.wait_guarded(&team, "disk", "another namespace").await?;
    team.own(Kind::VM).delete_with("vm", foreground()).await?;
    team.own(Kind::VM).wait_gone("vm").await?;
    team.claims().wait_gone("disk").await
}

pub async fn a_deleted_vm_holds_until_its_guest_stops(cluster: &Cluster, mode: Mode) -> Result<()> {
    let team = vm_with_disk(cluster, mode, "stopping").await?;
    let mut vmi = owned(VmBuilder::named("vm").disk("disk").vmi(), &team.own(Kind::VM).get("vm").await?);
    vmi["metadata"]["finalizers"] = json!([PIN]);
    let vmis = team.objects(Identity::KubeVirt, Kind::VMI);
    vmis.apply("vm", vmi).await?;
    mode.wait_guarded(&team, "disk", "VirtualMachineInstance vm").await?;

    team.own(Kind::VM).delete_with("vm", foreground()).await?;
    eventually("the VMI's deletion to begin", || async {
        ensure!(vmis.get("vm").await?["metadata"]["deletionTimestamp"].is_string(), "it has not");
        Ok(())
    })
    .await?;
    if mode == Mode::Postpone {
        team.wait_told("disk", "ClaimInUse", "VirtualMachineInstance vm").await?;
    }
    mode.wait_guarded(&team, "disk", "VirtualMachineInstance vm").await?;
    vmis.patch("vm", json!({"metadata": {"finalizers": null}})).await?;
    team.claims().wait_gone("disk").await?;
    team.own(Kind::VM).wait_gone("vm").await
}

pub async fn a_namespace_goes_with_all_that_is_held(cluster: &Cluster, mode: Mode) -> Result<()> {
    let (team, other) =
        tokio::try_join!(vm_with_disk(cluster, mode, "doomed"), Tenant::new(&cluster.sandbox, "stays"))?;
    // It outlasts the claims, as a VM does while KubeVirt cleans up.
    let lingering = json!({"metadata": {"finalizers": [PIN]}});
    cluster.kubevirt.create_vmi(&team, VmBuilder::named("vm").disk("disk")).await?.patch(lingering).await?;
    team.add_claim("golden").await?;
    clone(&team, "golden", &other).await?;
    mode.wait_guarded(&team, "golden", "another namespace").await?;

    let namespaces = cluster.sandbox.objects(Kind::NAMESPACE);
    namespaces.delete(team.name()).await?;
    for name in ["disk", "golden"] {
        team.objects(Identity::Admin, Kind::CLAIM).wait_gone(name).await?;
    }
    team.objects(Identity::Admin, Kind::VMI).patch("vm", json!({"metadata": {"finalizers": null}})).await?;
    namespaces.wait_gone(team.name()).await
}

pub async fn a_clone_into_a_terminating_namespace_holds_nothing(cluster: &Cluster, mode: Mode) -> Result<()> {
    let (team, other) =
        tokio::try_join!(Tenant::new(&cluster.sandbox, "source"), Tenant::new(&cluster.sandbox, "sink"))?;
    team.add_claim("golden").await?;
    clone(&team, "golden", &other).await?;
    other.own(Kind::DATA_VOLUME).patch("golden-copy", json!({"metadata": {"finalizers": [PIN]}})).await?;
    mode.wait_guarded(&team, "golden", "another namespace").await?;
    if mode == Mode::Postpone {
        team.postpone("golden", "another namespace").await?;
    }
    cluster.sandbox.objects(Kind::NAMESPACE).delete(other.name()).await?;
    eventually("the delete to be allowed", || async { team.claims().delete("golden").await }).await?;
    team.claims().wait_gone("golden").await
}

pub async fn cdi_and_kubevirt_delete_what_they_like(cluster: &Cluster, mode: Mode) -> Result<()> {
    for identity in [Identity::Cdi, Identity::KubeVirt] {
        let team = vm_with_disk(cluster, mode, "trusted").await?;
        team.objects(identity, Kind::CLAIM).delete("disk").await?;
        team.claims().wait_gone("disk").await?;

        let team = vm_with_disk(cluster, mode, "collected").await?;
        team.objects(identity, Kind::DATA_VOLUME).delete("disk").await?;
        team.claims().wait_gone("disk").await?;
    }
    Ok(())
}

/// An in-place restore of a snapshot deletes the VM's claim as KubeVirt, waits until it has gone, and makes it anew.
pub async fn a_restore_replaces_a_claim_whose_delete_was_postponed(cluster: &Cluster, mode: Mode) -> Result<()> {
    let team = vm_with_disk(cluster, mode, "restored").await?;
    if mode == Mode::Postpone {
        team.postpone("disk", "VirtualMachine vm").await?;
    }
    let claims = team.objects(Identity::KubeVirt, Kind::CLAIM);
    claims.delete("disk").await?;
    claims.wait_gone("disk").await?;
    claims.create(claim("disk")).await?;
    mode.wait_guarded(&team, "disk", "VirtualMachine vm").await
}

pub async fn temporary_claims_are_never_held(cluster: &Cluster, mode: Mode) -> Result<()> {
    let team = vm_with_disk(cluster, mode, "temporary").await?;
    let target = team.claims().get("disk").await?;
    let uid = target["metadata"]["uid"].as_str().unwrap_or_default();
    let tmp = |prefix| {
        let mut tmp = claim(&format!("{prefix}-{uid}"));
        tmp["metadata"]["labels"] = json!({"cdi.kubevirt.io/OwnedByUID": uid});
        tmp
    };
    let prime = owned(claim(&format!("prime-{uid}")), &target);
    let importer = PodBuilder::named("importer-prime")
        .first_container(json!({"name": "importer"}))
        .claim("cdi-data-vol", prime.object_name())
        .claim("cdi-scratch-vol", &format!("{}-scratch", prime.object_name()));
    let importer = team.create_as(Identity::Cdi, importer).await?;
    let scratch = owned(claim(&format!("{}-scratch", prime.object_name())), &json!(importer));

    for (index, helper) in [prime, tmp("tmp-pvc"), tmp("tmp-source-pvc"), scratch].into_iter().enumerate() {
        let helper = team.objects(Identity::Cdi, Kind::CLAIM).create(helper).await?;
        ensure!(!has(&helper, OURS), "{} got our finalizer", helper.object_name());
        // The second claim shows that the VM is known.
        let (name, witness) = (format!("vm-{index}"), format!("witness-{index}"));
        team.add_claim(&witness).await?;
        let vm = VmBuilder::named(&name).disk(helper.object_name()).disk(&witness);
        team.own(Kind::VM).apply(&name, vm.vm("Halted")).await?;
        mode.wait_guarded(&team, &witness, &name).await?;
        team.claims().delete(helper.object_name()).await?;
        team.claims().wait_gone(helper.object_name()).await?;
    }
    Ok(())
}

pub async fn an_import_can_be_cancelled(cluster: &Cluster, _: Mode) -> Result<()> {
    let team = Tenant::new(&cluster.sandbox, "cancelled").await?;
    let import = cluster.cdi.import(&team, "disk", "1Gi").await?;
    team.provision("disk").await?;
    cluster.nodes.run(&import.importer).await?;
    team.own(Kind::DATA_VOLUME).delete("disk").await?;
    team.wait_told("disk", "ClaimInUse", import.importer.object_name()).await?;
    team.wait_finalizers("disk", &[NATIVE]).await?;
    team.delete_pod(&import.importer).await?;
    team.claims().wait_gone("disk").await
}

pub async fn a_pod_takes_its_ephemeral_claim_along(cluster: &Cluster, _: Mode) -> Result<()> {
    let team = Tenant::new(&cluster.sandbox, "ephemeral").await?;
    let pod = team.create(PodBuilder::named("app").ephemeral("data", &claim("")).node_name(NODE)).await?;
    team.wait_claim("app-data").await?;
    team.own(Kind::POD).delete_with("app", foreground()).await?;
    cluster.nodes.complete_deletion(&pod).await?;
    team.claims().wait_gone("app-data").await?;
    team.own(Kind::POD).wait_gone("app").await
}

pub async fn refuse_leaves_no_other_way_to_delete(cluster: &Cluster) -> Result<()> {
    let team = vm_with_disk(cluster, Mode::Refuse, "refused").await?;
    let data_volumes = team.own(Kind::DATA_VOLUME);
    wait_refused(&data_volumes, "disk", "VirtualMachine vm").await?;
    refusal(data_volumes.delete("disk").await)?;
    let claims = team.api::<PersistentVolumeClaim>(Identity::Tenant);
    let status = refusal(claims.delete_collection(&DeleteParams::default(), &ListParams::default()).await)?;
    ensure!(status.message.contains("VirtualMachine vm"), "{status:?}");
    ensure!(claims.get("disk").await?.metadata.deletion_timestamp.is_none(), "the claim is Terminating");

    data_volumes.apply("spare", json!({"spec": {"source": {"blank": {}}}})).await?;
    data_volumes.delete("spare").await?;

    let ungated = cluster.sandbox.namespace("ungated", &[]).await?;
    let claims = ungated.objects(Identity::Tenant, Kind::CLAIM);
    claims.create(claim("disk")).await?;
    ungated.create(user_of("app", "disk").node_name(NODE)).await?;
    // A later pod, on the same watch.
    team.create(user_of("witness", "disk").node_name(NODE)).await?;
    wait_refused(&team.claims(), "disk", "pod witness").await?;
    let warnings = try_delete(&claims, "disk").await?;
    ensure!(warnings.is_empty(), "{warnings:?}");
    Ok(())
}

pub async fn without_its_crd_a_vm_holds_nothing(cluster: &Cluster) -> Result<()> {
    let team = Tenant::new(&cluster.sandbox, "uninstalled").await?;
    team.add_claim("disk").await?;
    team.add_vm("vm", "disk").await?;
    team.postpone("disk", "VirtualMachine vm").await?;
    cluster.kubevirt.remove().await?;
    team.claims().wait_gone("disk").await?;
    // The live check has a kind fewer to ask about.
    team.add_protected_claim("later").await?;
    team.claims().delete("later").await?;
    team.delete_pod("later").await?;
    team.claims().wait_gone("later").await
}
