//! Taking room back, with Kubernetes' own controllers making the victims again.

use super::*;
use crate::fixtures::Cluster;
use tollgate_testkit::VmBuilder;

const BUDGET: Kind = Kind::new("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets");

pub async fn a_loan_is_returned_and_its_replacements_wait(sandbox: &Sandbox) -> Result<()> {
    let Halves { owner, borrower, .. } = Halves::of(sandbox, CPU, 2).await?;
    deploy(&borrower, Kind::DEPLOYMENT, "batch", reclaimable(""), json!({"replicas": 4})).await?;
    let before = expect(&borrower, "batch", 4, 0).await?;
    wait_status(sandbox, borrower.name(), |status| status["borrowed"][CPU] == "2").await?;

    owner.wait_released(&owner.create(PodBuilder::named("web").cpu("2")).await?).await?;
    let after = expect(&borrower, "batch", 2, 2).await?;
    ensure!(
        after.iter().all(|pod| before.iter().any(|old| old.metadata.uid == pod.metadata.uid)),
        "too many were evicted"
    );
    owner.wait_event("web", "2 reclaimable pods").await?;
    borrower.wait_event("batch", &format!("within the guarantee of {}", owner.name())).await?;
    owner.delete_pod("web").await?;
    expect(&borrower, "batch", 4, 0).await.map(drop)
}

pub async fn a_budget_delays_an_eviction_only_for_the_patience(sandbox: &Sandbox) -> Result<()> {
    let Halves { owner, borrower, .. } = Halves::of(sandbox, CPU, 1).await?;
    let budget = json!({"spec": {"minAvailable": 2, "selector": {"matchLabels": {"app": "batch"}}}});
    borrower.objects(Identity::Tenant, BUDGET).apply("all", budget).await?;
    borrower.create(reclaimable("old").label("app", "batch")).await?;
    borrower.create(reclaimable("new").label("app", "batch").cpu("500m")).await?;
    expect(&borrower, "batch", 2, 0).await?;
    owner.wait_released(&owner.create(PodBuilder::named("web").cpu("1")).await?).await?;
    let stays = expect(&borrower, "batch", 1, 0).await?;
    let victim = if stays[0].metadata.name.as_deref() == Some("old") { "new" } else { "old" };
    borrower.wait_event(victim, "disruption budget").await.map(drop)
}

pub async fn a_vm_is_shut_down_and_waits_to_start_again(cluster: &Cluster) -> Result<()> {
    let check = async |strategy: &str| {
        let Halves { owner, borrower, .. } = Halves::of(cluster, "requests.cpu/vmi", 2).await?;
        let vm = |name, cores, labels| VmBuilder::named(name).cores(cores).metadata(json!({"labels": labels}));
        let vms = borrower.objects(Identity::Admin, Kind::VM);
        vms.apply("guest", vm("guest", 4, json!({"app": "guest", RECLAIMABLE: "true"})).vm(strategy)).await?;
        if strategy == "Manual" {
            vms.patch_status("guest", json!({"stateChangeRequests": [{"action": "Start"}]})).await?;
        }
        expect(&borrower, "guest", 1, 0).await?;
        let vms = owner.objects(Identity::Tenant, Kind::VM);
        vms.apply("prod", vm("prod", 2, json!({"app": "prod"})).vm("Always")).await?;
        expect(&owner, "prod", 1, 0).await?;
        expect(&borrower, "guest", 0, 1).await?;
        borrower.wait_event("guest", "to give borrowed room back").await?;
        vms.patch("prod", json!({"spec": {"runStrategy": "Halted"}})).await?;
        expect(&borrower, "guest", 1, 0).await.map(drop)
    };
    futures::future::try_join_all(["Always", "RerunOnFailure", "Manual", "Once"].map(|it| check(it))).await.map(drop)
}
