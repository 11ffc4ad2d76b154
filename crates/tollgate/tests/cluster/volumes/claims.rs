//! Claims that are missing, going, or another's.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{Fault, GATING_LABEL, PodBuilder, Requests, Sandbox, controlled_by, is_gated};

use crate::fixtures::Plain;
use crate::storage::{PIN, Tenant, claim, user_of};

const CLAIMS: &str = "persistentvolumeclaims";

fn with_ephemeral(name: &str, volume: &str) -> PodBuilder {
    PodBuilder::named(name).ephemeral(volume, &claim(""))
}

pub async fn sound_volumes_take_no_gate(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "sound").await?;
    team.add_claim("pending").await?;
    team.add_bound_claim("bound").await?;
    team.pass(user_of("ordinary", "pending").claim("more", "bound")).await?;
    team.pass(with_ephemeral("ephemeral", "data")).await?;
    team.pass(PodBuilder::generated("unnamed-").ephemeral("data", &claim(""))).await.map(drop)
}

pub async fn a_missing_claim(sandbox: &Sandbox) -> Result<()> {
    let (team, other) = tokio::try_join!(Tenant::new(sandbox, "missing"), Tenant::new(sandbox, "unrelated"))?;
    other.add_claim("disk").await?;
    team.add_claim("present").await?;
    let pod = with_ephemeral("app", "scratch").claim("first", "present").claim("second", "disk");
    team.check_waits(pod, ("ClaimMissing", "\"disk\" does not exist"), team.add_claim("disk")).await
}

pub async fn a_claim_that_goes_while_the_pod_waits(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "vanished").await?;
    team.add_claim("disk").await?;
    let pod = team.queue(user_of("app", "disk")).await?;
    team.postpone("disk", "pod app").await?;
    team.claims().patch("disk", json!({"metadata": {"finalizers": null}})).await?;
    team.wait_told(&pod, "ClaimMissing", "disk").await?;
    team.quota.set_hard(&[("cpu", "4")]).await?;
    team.wait_released(&team.create(PodBuilder::named("later").cpu("2")).await?).await?;
    ensure!(team.is_gated(&pod).await?, "it was released with no claim");
    team.add_claim("disk").await?;
    team.wait_released(&pod).await.map(drop)
}

pub async fn a_terminating_claim(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "terminating").await?;
    let (claims, mut disk) = (team.claims(), claim("disk"));
    disk["metadata"]["finalizers"] = json!([PIN]);
    claims.create(disk).await?;
    claims.delete("disk").await?;
    let replace = async {
        claims.patch("disk", json!({"metadata": {"finalizers": null}})).await?;
        team.add_claim("disk").await
    };
    team.check_waits(user_of("app", "disk"), ("ClaimTerminating", "\"disk\" is being deleted"), replace).await
}

pub async fn an_ephemeral_name_that_is_taken(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "taken").await?;
    team.add_claim("app-data").await?;
    let fault = ("ClaimNotOwned", "\"app-data\"");
    team.check_waits(with_ephemeral("app", "data"), fault, team.claims().delete("app-data")).await
}

pub async fn two_pods_whose_ephemeral_names_collide(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "collision").await?;
    team.pass(with_ephemeral("a-b", "c")).await?;
    team.wait_claim("a-b-c").await?;
    team.check_waits(with_ephemeral("a", "b-c"), ("ClaimNotOwned", "\"a-b-c\""), team.delete_pod("a-b")).await
}

pub async fn only_a_controller_owns_an_ephemeral_claim(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "adopted").await?;
    team.add_claim("app-data").await?;
    let pod = team.hold(with_ephemeral("app", "data"), "ClaimNotOwned", "app-data").await?;
    let set_owner = async |controller: bool| {
        let mut owner = controlled_by(&json!(pod));
        owner["controller"] = controller.into();
        team.claims().patch("app-data", json!({"metadata": {"ownerReferences": [owner]}})).await
    };
    set_owner(false).await?;
    // A later claim, on the same watch.
    let witness = team.hold(user_of("witness", "later"), "ClaimMissing", "later").await?;
    team.add_claim("later").await?;
    team.wait_released(&witness).await?;
    ensure!(team.is_gated(&pod).await?, "a plain owner reference was enough");
    set_owner(true).await?;
    team.wait_released(&pod).await.map(drop)
}

pub async fn ungating_releases(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "ungated").await?;
    let pod = team.hold(user_of("app", "disk"), "ClaimMissing", "disk").await?;
    team.set_label(GATING_LABEL, None).await?;
    team.wait_released(&pod).await.map(drop)
}

pub async fn a_failed_lookup_is_no_pass(Plain { sandbox, proxy, .. }: &Plain) -> Result<()> {
    let team = Tenant::new(sandbox, "blind").await?;
    proxy.inject(Requests::watches().of(CLAIMS), Fault::Stall);
    proxy.inject(Requests::reads().of(CLAIMS), Fault::Drop);
    team.add_claim("unseen").await?;
    let unseen = team.create(user_of("unseen", "unseen")).await?;
    let missing = team.create(user_of("missing", "missing")).await?;
    ensure!(is_gated(&unseen) && is_gated(&missing), "a pod passed unchecked");

    team.pass(PodBuilder::named("no-claims")).await?;

    proxy.heal();
    team.wait_released(&unseen).await?;
    team.wait_told(&missing, "ClaimMissing", "missing").await?;
    ensure!(team.is_gated(&missing).await?, "it was released with no claim");
    Ok(())
}
