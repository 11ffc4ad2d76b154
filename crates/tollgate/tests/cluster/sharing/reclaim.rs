//! Taking room back, with Kubernetes' own controllers making the victims again.

use super::*;
use crate::fixtures::Cluster;
use tollgate_testkit::{Fault, Requests, VmBuilder};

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
    futures::future::try_join_all(["Always", "RerunOnFailure", "Manual", "Once"].map(check)).await.map(drop)
}

pub async fn a_vmi_with_no_vm_is_told_that_it_will_not_come_back(cluster: &Cluster) -> Result<()> {
    let Halves { owner, borrower, .. } = Halves::of(cluster, "requests.cpu/vmi", 2).await?;
    let guest = VmBuilder::named("guest").cores(4).metadata(json!({"labels": {"app": "guest", RECLAIMABLE: "true"}}));
    let vmis = borrower.objects(Identity::Tenant, Kind::VMI);
    vmis.apply("guest", guest.vmi()).await?;
    expect(&borrower, "guest", 1, 0).await?;
    let prod = VmBuilder::named("prod").cores(2).metadata(json!({"labels": {"app": "prod"}}));
    owner.objects(Identity::Tenant, Kind::VM).apply("prod", prod.vm("Always")).await?;
    expect(&owner, "prod", 1, 0).await?;
    vmis.wait_gone("guest").await?;
    borrower.wait_event("guest", "it will not come back").await.map(drop)
}

pub async fn a_finalizer_holds_no_room_and_a_group_goes_whole(sandbox: &Sandbox) -> Result<()> {
    let Halves { owner, borrower, .. } = Halves::of(sandbox, CPU, 2).await?;
    for name in ["one", "two", "three"] {
        let member = reclaimable(name).label("app", "crew").annotation("tollgate.dev/group", "crew");
        let member = member.annotation("tollgate.dev/group-size", "3");
        borrower.create(member.merge(json!({"metadata": {"finalizers": ["example.com/for-ever"]}}))).await?;
    }
    expect(&borrower, "crew", 3, 0).await?;
    owner.wait_released(&owner.create(PodBuilder::named("web").cpu("2")).await?).await?;
    expect(&borrower, "crew", 0, 0).await?;
    borrower.pod("one").await.map(drop)
}

pub async fn an_audit_evicts_nothing_and_says_what_it_would(sandbox: &Sandbox) -> Result<()> {
    let Halves { root, owner, borrower } = Halves::of(sandbox, CPU, 1).await?;
    let audit = json!({"metadata": {"annotations": {"tollgate.dev/mode": "Audit"}}});
    sandbox.objects(Kind::SHARED_QUOTA).patch(&root, audit).await?;
    wait_status(sandbox, owner.name(), |status| status["conditions"][0]["reason"] == "Audit").await?;
    borrower.create(reclaimable("batch").label("app", "batch").cpu("2")).await?;
    owner.wait_released(&owner.create(PodBuilder::named("web").cpu("1")).await?).await?;
    borrower.wait_event("batch", "would have been evicted").await?;
    expect(&borrower, "batch", 1, 0).await.map(drop)
}

pub async fn a_new_leader_evicts_no_second_set(cluster: &Cluster) -> Result<()> {
    let Halves { owner, borrower, .. } = Halves::of(cluster, CPU, 2).await?;
    deploy(&borrower, Kind::DEPLOYMENT, "batch", reclaimable(""), json!({"replicas": 4})).await?;
    let before = expect(&borrower, "batch", 4, 0).await?;
    // The victims go, and the leader dies before it can let the owner in.
    let release = Requests::matching(|seen| seen.is_write() && seen.path.ends_with("/pods/web"));
    let lost = cluster.proxy.inject(release, Fault::Drop);
    owner.create(PodBuilder::named("web").cpu("2")).await?;
    lost.wait_hit().await?;
    cluster.tollgate.kill()?;
    cluster.tollgate.wait_exit().await?;
    cluster.proxy.heal();
    cluster.tollgate.restart().await?;
    owner.wait_released("web").await?;
    let after = expect(&borrower, "batch", 2, 2).await?;
    ensure!(after.iter().all(|pod| before.iter().any(|old| old.metadata.uid == pod.metadata.uid)), "more were evicted");
    Ok(())
}

pub async fn evictions_that_fail_get_a_condition(cluster: &Cluster) -> Result<()> {
    let Halves { root, owner, borrower } = Halves::of(cluster, CPU, 1).await?;
    borrower.create(reclaimable("batch").cpu("2")).await?;
    let ending = Requests::matching(|seen| seen.resource == "pods/eviction" || seen.method == "DELETE");
    let _lost = cluster.proxy.inject(ending, Fault::Drop);
    owner.create(PodBuilder::named("web").cpu("1")).await?;
    let fails = |status: &Value| status["conditions"].to_string().contains("EvictionsFail");
    wait_status(cluster, &root, fails).await?;
    cluster.proxy.heal();
    owner.wait_released("web").await?;
    wait_status(cluster, &root, |status| !fails(status)).await
}
