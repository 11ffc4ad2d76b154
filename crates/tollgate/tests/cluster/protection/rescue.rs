//! `tollgate rescue`, and a postponed delete's way back.

use std::process::Output;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;
use tollgate_testkit::{
    DiskBuilder, Fault, FaultProxy, GATING_LABEL, Identity, Kind, Named, Requests, VmBuilder, eventually, holds_for,
    refusal,
};

use super::Cluster;
use super::claims::{NATIVE, set_mode};
use crate::storage::{NODE, Tenant, user_of};
use crate::support::BINARY;

/// A stopped VM's imported disk, in a quota that it fills, on a volume that goes when its claim does.
struct Disk<'a> {
    cluster: &'a Cluster,
    team: Tenant,
    import: tollgate_testkit::Disk,
    before: Value,
}

impl<'a> Disk<'a> {
    async fn new(cluster: &'a Cluster) -> Result<Self> {
        let team = Tenant::new(&cluster.sandbox, "rescue").await?;
        team.quota.set_hard(&[("requests.storage", "1Gi"), ("persistentvolumeclaims", "1")]).await?;
        let import = cluster.cdi.for_vm(&team, "vm", DiskBuilder::named("disk")).await?;
        import.create_claims().await?;
        team.provision_with("disk", json!({"persistentVolumeReclaimPolicy": "Delete"})).await?;
        team.wait_protected("disk").await?;
        let marks = json!({"labels": {"backup": "daily"}, "annotations": {"note": "${HOME} \"quoted\""}});
        let before = team.claims().patch("disk", json!({"metadata": marks})).await?;
        Ok(Self { cluster, team, import, before })
    }

    fn command(&self, program: &[&str], url: &str) -> Result<Command> {
        let mut command = Command::new(BINARY);
        command.args(program).args(["pvc/disk", "-n", self.team.name()]).kill_on_drop(true);
        command.env("KUBECONFIG", self.cluster.sandbox.kubeconfig_via(Identity::Admin, url)?);
        Ok(command)
    }

    async fn run(&self, program: &[&str], succeeds: bool, says: &str) -> Result<()> {
        let Output { status, stdout, stderr } = self.command(program, &self.cluster.sandbox.url())?.output().await?;
        let text = String::from_utf8([stdout, stderr].concat())?;
        ensure!(status.success() == succeeds && text.contains(says), "{program:?} should say {says:?}: {text}");
        Ok(())
    }

    async fn volume(&self) -> Result<Value> {
        self.cluster
            .sandbox
            .objects(Kind::VOLUME)
            .get(self.before["spec"]["volumeName"].as_str().context("no volume")?)
            .await
    }

    /// Returns the fresh claim.
    async fn check_rescued(&self) -> Result<Value> {
        let (claim, volume) = (self.team.claims().get("disk").await?, self.volume().await?);
        let (meta, old) = (&claim["metadata"], &self.before["metadata"]);
        ensure!(
            meta["uid"] != old["uid"] && meta["deletionTimestamp"].is_null() && claim["status"]["phase"] == "Bound",
            "{claim}"
        );
        ensure!(
            meta["labels"] == old["labels"] && meta["annotations"]["note"] == old["annotations"]["note"],
            "{claim}"
        );
        let spec = &volume["spec"];
        ensure!(
            spec["claimRef"]["uid"] == meta["uid"] && spec["persistentVolumeReclaimPolicy"] == "Delete",
            "{volume}"
        );
        ensure!(!format!("{claim} {volume}").contains("tollgate.dev/rescue"), "a mark is left: {claim} {volume}");
        self.team.wait_protected("disk").await?;
        self.team.quota.wait_used(&[("requests.storage", "1Gi"), ("persistentvolumeclaims", "1")]).await.map(|()| claim)
    }

    /// CDI makes the claim anew the moment that it is missing. This ends only if that succeeds.
    async fn refill(&self) -> Result<()> {
        let claims = self.team.objects(Identity::Cdi, Kind::CLAIM);
        holds_for("CDI cannot take the name", Duration::MAX, || async {
            refusal(claims.create(self.import.target()).await).map(drop)
        })
        .await
    }
}

pub async fn of_a_deleted_claim(cluster: &Cluster) -> Result<()> {
    let disk = Disk::new(cluster).await?;
    disk.run(&["rescue"], true, "nothing to rescue").await?;
    let (team, way_back) = (&disk.team, format!("tollgate rescue pvc/disk -n {}", disk.team.name()));
    let warnings = team.claims().delete_with("disk", Value::Null).await?.concat();
    let event = team.wait_told("disk", "ClaimInUse", "VirtualMachine vm").await?;
    ensure!(
        [&warnings, &event].iter().all(|said| said.contains("VirtualMachine vm") && said.contains(&way_back)),
        "{warnings} {event}"
    );
    disk.run(&["explain"], true, &way_back).await?;

    let volume = disk.volume().await?;
    disk.run(&["rescue", "--dry-run"], true, "Nothing was changed").await?;
    ensure!(disk.volume().await? == volume, "the dry run wrote");
    team.quota.set_hard(&[("requests.storage", "1Mi")]).await?;
    team.quota.wait_status().await?;
    tokio::select! {
        taken = disk.refill() => taken,
        rescued = disk.run(&["rescue"], true, "again") => rescued,
    }?;
    let owners = &disk.check_rescued().await?["metadata"]["ownerReferences"];
    ensure!(*owners == disk.before["metadata"]["ownerReferences"], "{owners}");
    cluster.kubevirt.start(team, VmBuilder::named("vm").disk("disk")).await.map(drop)
}

pub async fn of_a_deleted_data_volume(cluster: &Cluster) -> Result<()> {
    let disk = Disk::new(cluster).await?;
    let warnings = disk.team.own(Kind::DATA_VOLUME).delete_with("disk", Value::Null).await?.concat();
    ensure!(warnings.contains("tollgate rescue pvc/disk"), "{warnings}");
    disk.team.wait_told("disk", "ClaimInUse", "VirtualMachine vm").await?;
    disk.run(&["rescue"], true, "again").await?;
    let meta = &disk.check_rescued().await?["metadata"];
    ensure!(
        meta["ownerReferences"].is_null() && meta["annotations"]["cdi.kubevirt.io/storage.populatedFor"] == "disk",
        "{meta}"
    );
    Ok(())
}

/// As after an uninstall, which keeps the volume and lets the claim go.
pub async fn of_a_kept_volume_whose_name_cdi_has_taken(cluster: &Cluster) -> Result<()> {
    let disk = Disk::new(cluster).await?;
    let (team, volumes) = (&disk.team, cluster.sandbox.objects(Kind::VOLUME));
    let record = json!({"claim": disk.before, "reclaimPolicy": "Delete", "underWay": false}).to_string();
    let kept = json!({"metadata": {"annotations": {"tollgate.dev/rescue": record}}, "spec": {"persistentVolumeReclaimPolicy": "Retain"}});
    volumes.patch(disk.volume().await?.object_name(), kept).await?;
    team.objects(Identity::Cdi, Kind::CLAIM).delete("disk").await?;
    team.claims().wait_gone("disk").await?;
    disk.import.create_claims().await?;
    team.provision_with("disk", json!({"persistentVolumeReclaimPolicy": "Delete"})).await?;
    let refilled = team.claims().get("disk").await?["spec"]["volumeName"].take();

    disk.run(&["rescue"], false, "--replace").await?;
    tokio::select! {
        taken = disk.refill() => taken,
        rescued = disk.run(&["rescue", "--replace"], true, "again") => rescued,
    }?;
    disk.check_rescued().await?;
    let other = volumes.get(refilled.as_str().context("no volume")?).await?;
    ensure!(other["spec"]["persistentVolumeReclaimPolicy"] == "Retain", "{other}");
    Ok(())
}

pub async fn is_refused_beside_a_blank_state_claim(cluster: &Cluster) -> Result<()> {
    let disk = Disk::new(cluster).await?;
    let (team, state) = (&disk.team, json!({"metadata": {"labels": {"persistent-state-for": "vm"}}}));
    team.claims().patch("disk", state.clone()).await?;
    team.postpone("disk", "VirtualMachine vm").await?;
    team.quota.set_hard(&[("requests.storage", "2Gi"), ("persistentvolumeclaims", "2")]).await?;
    eventually("room for a second claim", || team.add_claim("blank")).await?;
    team.claims().patch("blank", state).await?;
    disk.run(&["rescue"], false, "has the state claim blank").await
}

pub async fn is_refused_while_a_pod_uses_the_claim(cluster: &Cluster) -> Result<()> {
    let disk = Disk::new(cluster).await?;
    disk.team.create(user_of("app", "disk").node_name(NODE)).await?;
    disk.team.postpone("disk", "pod app").await?;
    disk.run(&["rescue"], false, "pod app uses the claim").await?;
    ensure!(disk.volume().await?["spec"]["persistentVolumeReclaimPolicy"] == "Delete", "it has begun");
    Ok(())
}

/// Each run gets one write further than the last, and is killed before the next.
pub async fn goes_on_after_a_kill_at_any_write(cluster: &Cluster) -> Result<()> {
    let (disk, proxy) = tokio::try_join!(Disk::new(cluster), FaultProxy::start(&cluster.sandbox))?;
    disk.team.postpone("disk", "VirtualMachine vm").await?;
    let writes = || Requests::writes();
    let runs = async {
        for let_through in 1.. {
            proxy.inject_times(writes(), Fault::DelayReply(Duration::ZERO), let_through);
            let stuck = proxy.inject(writes(), Fault::DelayRequest(Duration::MAX));
            let mut command = disk.command(&["rescue"], &proxy.url())?;
            tokio::select! {
                ended = command.output() => {
                    ensure!(ended?.status.success() && let_through > 5, "run {let_through} has ended");
                    break;
                }
                hit = stuck.wait_hit() => hit?,
            }
            let volume = disk.volume().await?;
            let spec = &volume["spec"];
            ensure!(
                spec["persistentVolumeReclaimPolicy"] == "Retain" && spec["claimRef"]["uid"].is_string(),
                "{volume}"
            );
            proxy.heal();
        }
        Ok(())
    };
    tokio::select! {
        taken = disk.refill() => taken,
        rescued = runs => rescued,
    }?;
    disk.check_rescued().await.map(drop)
}

/// Changes the whole cluster, so it runs alone.
pub async fn no_change_of_mode_or_gating_completes_a_delete(cluster: &Cluster) -> Result<()> {
    let disk = Disk::new(cluster).await?;
    let team = &disk.team;
    team.postpone("disk", "VirtualMachine vm").await?;
    team.quota.set_hard(&[("requests.storage", "2Gi"), ("persistentvolumeclaims", "2")]).await?;
    eventually("room for a second claim", || team.add_claim("live")).await?;
    team.add_vm("other", "live").await?;
    for mode in ["Off", "Warn", "Refuse", "Postpone"] {
        set_mode(&cluster.sandbox, "Postpone").await?;
        team.wait_protected("live").await?;
        set_mode(&cluster.sandbox, mode).await?;
        if mode == "Postpone" {
            team.set_label(GATING_LABEL, None).await?;
        }
        team.wait_finalizers("live", &[NATIVE]).await?;
        team.check_protected("disk").await.context(mode)?;
    }
    disk.run(&["rescue"], true, "again").await.context("where Tollgate enforces nothing")
}
