//! What tenants have under AAQ, with the usage that AAQ reports for it.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{
    GATE, GATING_LABEL, Identity, Kind, Namespace, PodBuilder, Quota, VmBuilder, controlled_by, eventually,
    launcher_for, map,
};

use super::Cluster;

const MANAGED: &str = "quota-non-schedulable-resources-managed-rq-x";
const GPUS: &str = "requests.nvidia.com/gpu";

/// Each limit, with AAQ's usage and Tollgate's.
pub const LIMITS: [[&str; 4]; 5] = [
    ["configmaps", "5", "0", "0"],
    ["requests.cpu", "4", "1", "3"],
    ["requests.cpu/vmi", "4", "3", "3"],
    ["requests.memory/vmi", "16Gi", "5Gi", "5Gi"],
    [GPUS, "1", "0", "1"],
];

pub struct Tenants {
    pub team: Namespace,
    pub quota: Quota,
    /// No longer gated, which under AAQ strands its waiting pod.
    pub ungated: Namespace,
    /// A tenant's large pod there passes for a VM's launcher.
    pub cheat: Namespace,
    cheats_quota: Quota,
    managed_uid: Value,
    waiting_vm: String,
}

/// Also writes the status, as AAQ would.
async fn quota(namespace: &Namespace, limits: &[[&str; 4]]) -> Result<Quota> {
    let column = |at: usize| limits.iter().map(|row| (row[0], row[at])).collect::<Vec<_>>();
    let quota = namespace.quota("quota", &column(1)).await?;
    let status = json!({"hard": map(&column(1)), "used": map(&column(2))});
    namespace.objects(Identity::Admin, Kind::ARQ).patch_status("quota", status).await?;
    Ok(quota)
}

impl Tenants {
    pub async fn settle(Cluster { sandbox, aaq, kubevirt, .. }: &Cluster) -> Result<Self> {
        let team = sandbox.gated_namespace("team").await?;
        let own = quota(&team, &LIMITS).await?;
        let metadata =
            json!({"labels": {"aaq.kubevirt.io": "true"}, "ownerReferences": [controlled_by(&own.get().await?)]});
        let managed = json!({"metadata": metadata, "spec": {"hard": {"configmaps": "5"}}});
        let mut managed = team.objects(Identity::Admin, Kind::RESOURCE_QUOTA).apply(MANAGED, managed).await?;

        for pod in
            [PodBuilder::named("running").cpu("1"), PodBuilder::named("elsewhere").cpu("2").gate("example.com/gate")]
        {
            aaq.release(&team, &team.create(pod).await?).await?;
        }
        // The first fits by AAQ's figures alone, and the second by nobody's.
        team.create(PodBuilder::named("squeezed").cpu("2")).await?;
        team.create(PodBuilder::named("large").cpu("4")).await?;
        for vm in
            [VmBuilder::named("plain").cores(2).memory("4Gi"), VmBuilder::named("gpu").cores(1).memory("1Gi").gpus(1)]
        {
            let vm = kubevirt.create_vmi(&team, vm).await?;
            aaq.release(&team, &vm.create_launcher().await?).await?;
            vm.boot().await?;
        }
        let vm = kubevirt.create_vmi(&team, VmBuilder::named("waiting").cores(2).memory("2Gi")).await?;
        let waiting_vm = vm.create_launcher().await?.metadata.name.unwrap_or_default();

        let ungated = sandbox.gated_namespace("ungated").await?;
        ungated.create(PodBuilder::named("stranded")).await?;
        ungated.set_label(GATING_LABEL, None).await?;

        let cheat = sandbox.gated_namespace("cheat").await?;
        let cheats_quota =
            quota(&cheat, &[["requests.cpu", "8", "0", "64"], ["requests.cpu/vmi", "8", "1", "64"]]).await?;
        let vm = kubevirt.create_vmi(&cheat, VmBuilder::named("small").cores(1).memory("1Gi")).await?;
        aaq.release(&cheat, &cheat.create(launcher_for(&vm.get().await?)?.cpu("64")).await?).await?;

        let managed_uid = managed["metadata"]["uid"].take();
        Ok(Self { team, quota: own, ungated, cheat, cheats_quota, managed_uid, waiting_vm })
    }

    /// The cluster has come to be as `preflight` said, and goes on from there.
    pub async fn check_adopted(&self) -> Result<()> {
        let Self { team, quota, .. } = self;
        quota.wait_used(&LIMITS.map(|[name, _, _, ours]| (name, ours))).await?;
        self.cheats_quota.wait_used(&[("requests.cpu", "64005m")]).await?;
        self.ungated.wait_released("stranded").await?;
        for pod in ["squeezed", "large", &self.waiting_vm] {
            let why = team.wait_held(pod).await?;
            ensure!(why.contains("exceeded quota"), "{pod}: {why}");
            ensure!(tollgate_testkit::gates(&team.pod(pod).await?) == [GATE]);
        }

        // A launcher that waited under AAQ has no proof, and still pays as a VM.
        quota.set_hard(&[("requests.cpu", "5"), ("requests.cpu/vmi", "5"), ("configmaps", "6")]).await?;
        team.wait_released("squeezed").await?;
        team.wait_released(self.waiting_vm.as_str()).await?;
        quota.wait_used(&[("requests.cpu", "5"), ("requests.cpu/vmi", "5"), ("requests.memory/vmi", "7Gi")]).await?;
        ensure!(team.is_gated("large").await?);

        eventually("the same managed quota to follow", || async {
            let all = team.objects(Identity::Admin, Kind::RESOURCE_QUOTA).list().await?;
            let is_adopted =
                |one: &Value| one["metadata"]["uid"] == self.managed_uid && one["spec"]["hard"]["configmaps"] == "6";
            ensure!(all.len() == 1 && is_adopted(&all[0]), "{all:?}");
            Ok(())
        })
        .await
    }
}
