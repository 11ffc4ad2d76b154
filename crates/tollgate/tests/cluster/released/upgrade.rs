//! From the last release to this version and back. `cargo upgrade-test` builds that release, and runs these.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use tollgate_testkit::load;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use tollgate_testkit::{
    Balancer, Identity, Kind, KubeVirt, PATIENCE, PodBuilder, Program, Sandbox, Tollgate, TollgateOptions, VmBuilder,
    claim_of, eventually, is_gated, own_cluster, refusal, wait_for,
};

use crate::Plans;
use crate::common::program::{BINARY, VERSION, bare, stdout};
use crate::operator::{Installed, condition};
use crate::support::{limited, sandbox};

const OLD: &str = "tollgate:released";
const NEW: &str = "tollgate:next";

pub fn add(plans: &mut Plans) {
    plans.long.push(own_cluster!(the_operator_goes_up_and_back_under_load).ignored());
    plans.long.push(own_cluster!(either_release_follows_the_other).ignored());
}

fn released() -> Result<PathBuf> {
    std::env::var_os("TOLLGATE_RELEASED").map(PathBuf::from).context("run this through `cargo upgrade-test`")
}

/// Applies the manifests that `binary` prints, and says whether replicas of two images were seen together.
async fn roll_out(installed: &Installed, binary: &Path, image: &str) -> Result<bool> {
    let manifests = stdout(bare(binary).args(["manifests", "--image", image])).await?;
    installed.sandbox.apply_with(&manifests, &["--force-conflicts"]).await?;
    let mixed = Cell::new(false);
    wait_for(&format!("{image} to be rolled out"), 4 * PATIENCE, || async {
        let (pods, aaq) = (installed.replicas().await?, installed.aaq().await?);
        let wanted = pods.iter().filter(|pod| pod["spec"]["containers"][0]["image"] == image).count();
        mixed.set(mixed.get() || (1..pods.len()).contains(&wanted));
        let is_done = aaq["status"]["phase"] == "Deployed" && condition(&aaq, "Available")["status"] == "True";
        ensure!(is_done && wanted == 2 && pods.len() == 2, "{wanted} of {} run it; {}", pods.len(), aaq["status"]);
        Ok(mixed.get())
    })
    .await
}

async fn the_operator_goes_up_and_back_under_load() -> Result<()> {
    let old = released()?;
    let installed = Installed::empty([Program::new(OLD, &old), Program::new(NEW, BINARY)]).await?;
    let sandbox = &installed.sandbox;
    roll_out(&installed, &old, OLD).await?;
    let kubevirt = KubeVirt::install(sandbox, &installed.nodes).await?;
    // A launcher whose proof no longer counted would pay under `cpu` too.
    let (team, quota) = limited(sandbox, "vms", &[("cpu/vmi", "4"), ("cpu", "0"), ("count/pods", "9")]).await?;
    let oldest = kubevirt.start(&team, VmBuilder::named("oldest").cores(2)).await?;
    // The changelog's first step.
    stdout(bare(BINARY).arg("preflight").env("KUBECONFIG", sandbox.kubeconfig(Identity::Admin))).await?;

    load::during(sandbox, async {
        ensure!(roll_out(&installed, Path::new(BINARY), NEW).await?, "the upgrade to {VERSION} was not seen");
        oldest.migrate().await?;
        kubevirt.start(&team, VmBuilder::named("newer")).await?;
        ensure!(roll_out(&installed, &old, OLD).await?, "the rollback was not seen");
        Ok(())
    })
    .await?;
    kubevirt.start(&team, VmBuilder::named("last")).await?;
    quota.wait_used(&[("cpu/vmi", "4"), ("cpu", "0")]).await
}

/// Every call goes to the follower. Then the leader is killed with its reservations open, and they change places.
async fn either_release_follows_the_other() -> Result<()> {
    let (sandbox, balancer) = (sandbox().await?, Balancer::start().await?);
    let options = TollgateOptions { webhook_url: Some(balancer.url()), ..TollgateOptions::default() };
    let old = Tollgate::start(&sandbox, released()?, options.clone()).await?;
    old.wait_leader().await?;
    let new = Tollgate::start(&sandbox, BINARY, options).await?;
    for (leader, follower) in [(&old, &new), (&new, &old)] {
        balancer.set_endpoints([follower.webhook_address()]);
        balancer.drop_connections();
        let (team, quota) = limited(&sandbox, "mixed", &[("pods", "5")]).await?;
        let burst = try_join_all((0..50).map(|_| team.create(PodBuilder::generated("burst-")))).await?;
        ensure!(!burst.iter().all(is_gated), "the follower let no pod in at once");
        check_claims(&sandbox).await?;

        leader.kill()?;
        follower.wait_leader().await?;
        quota.set_hard(&[("pods", "6")]).await?;
        wait_for("the successor to release one more", 2 * PATIENCE, || quota.check_used(&[("pods", "6")])).await?;
        ensure!(team.released().await?.len() == 6, "the limit was passed");
        leader.restart().await?;
    }
    Ok(())
}

/// Under a cluster quota, the leader decides on each claim.
async fn check_claims(sandbox: &Sandbox) -> Result<()> {
    sandbox.allow_cluster_quotas(true).await?;
    let team = sandbox.team("claims", 1).await?;
    team.quota(&[("requests.storage", "2Gi")]).await?.wait_condition("Enforced", "True").await?;
    let claims = team[0].objects(Identity::Tenant, Kind::CLAIM);
    eventually("a claim that fits", || claims.create(claim_of("fits", "2Gi", ""))).await?;
    let refused = refusal(claims.create(claim_of("more", "1Gi", "")).await)?;
    ensure!(refused.message.contains("exceeded quota"), "{refused:?}");
    Ok(())
}
