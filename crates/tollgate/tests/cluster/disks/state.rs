//! The state claims that KubeVirt makes for migrations, and its recovery from a broken one.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tollgate_testkit::{
    Identity, Kind, Named, PATIENCE, PodBuilder, VmBuilder, Vmi, claim_of, eventually, refusal, wait_for,
};

use super::Cluster;
use super::tenant::{CLAIMS, STORAGE, Tenant, answer, create_claim, exceeded};

async fn running(cluster: &Cluster, team: &Tenant) -> Result<Vmi> {
    let vm = cluster.kubevirt.create_vmi(team, VmBuilder::named("vm").persistent_tpm()).await?;
    team.provision(answer(|| vm.create_state_claim()).await??.object_name()).await?;
    vm.create_launcher().await?;
    vm.boot().await.map(|_| vm)
}

pub async fn the_second_state_claim_is_free_for_a_migration(cluster: &Cluster) -> Result<()> {
    let team = Tenant::one_disk(cluster, "10Mi").await?;
    let vm = running(cluster, &team).await?;
    let claims = team.objects(Identity::KubeVirt, Kind::CLAIM);

    let migration = vm.create_migration().await?;
    let manifest = migration.state_claim().await?;
    exceeded(create_claim(&team, Identity::Tenant, manifest.clone()).await).context("a tenant's imitation")?;
    let second = eventually("the second claim to be accepted", || claims.create(manifest.clone())).await?;
    exceeded(create_claim(&team, Identity::KubeVirt, manifest).await).context("a third claim")?;
    team.wait_waived(&[(STORAGE, "10Mi"), (CLAIMS, "1")]).await?;
    let squatter = team.create(PodBuilder::named("squatter").claim("data", second.object_name())).await?;
    team.wait_reason(&squatter, "HelperClaimInUse", second.object_name()).await?;
    team.delete_pod(&squatter).await?;

    team.provision(second.object_name()).await?;
    migration.create_target().await?;
    migration.run_target().await?;
    team.quota.check_used(&[(STORAGE, "10Mi"), (CLAIMS, "1")]).await?;
    migration.hand_over_state().await?;
    migration.hand_over().await?;
    migration.remove_source().await?;
    team.wait_waived(&[]).await?;
    team.quota.wait_used(&[(STORAGE, "10Mi"), (CLAIMS, "1")]).await?;

    // The guest's claim is now one that was free, and a failed migration may leave its own behind.
    let migration = vm.create_migration().await?;
    let manifest = migration.state_claim().await?;
    let left = eventually("the next one to be accepted", || claims.create(manifest.clone())).await?;
    migration.fail().await?;
    // A migration's losing side has a minute to clear up.
    let charged = [(STORAGE, "20Mi"), (CLAIMS, "2")];
    wait_for("the claim to be charged", 4 * PATIENCE, || team.quota.check_used(&charged)).await?;
    team.wait_reason(&left, "HelperCharged", "not migrating").await
}

pub async fn it_migrates_again_and_recovers_while_old_claims_linger(cluster: &Cluster) -> Result<()> {
    let team =
        Tenant::with(&cluster.sandbox, &[("pods", "0"), ("count/pods", "1"), (STORAGE, "10Mi"), (CLAIMS, "1")]).await?;
    let vm = running(cluster, &team).await?;
    vm.migrate().await?;
    vm.migrate().await.context("a second time")?;
    team.wait_waived(&[(STORAGE, "20Mi"), (CLAIMS, "2")]).await?;

    let broken = vm.create_migration().await?;
    broken.create_state_claim().await?;
    broken.create_target().await?;
    team.delete_pod(&broken.run_target().await?).await?;
    let mut imitation = broken.recovery().await?;
    let job = broken.create_recovery().await?;
    let pod_of = async |job: &str| {
        let pods = team.objects(Identity::Admin, Kind::POD).list().await?;
        pods.into_iter().find(|pod| pod["metadata"]["labels"]["job-name"] == job).context("the Job has no pod")
    };
    team.wait_released(&eventually("the recovery pod", || pod_of(job.object_name())).await?).await?;

    // A tenant's copy of the Job, with its proof, makes a pod like any other.
    imitation["metadata"] = json!({"name": "recover-mine", "annotations": job["metadata"]["annotations"]});
    team.objects(Identity::Tenant, Kind::JOB).create(imitation).await?;
    team.wait_event("recover-mine", "exceeded quota").await?;
    team.quota.wait_used(&[("pods", "0"), ("count/pods", "1"), (STORAGE, "10Mi"), (CLAIMS, "1")]).await
}

/// Ends Tollgate.
pub async fn an_outage_stops_no_handover_and_no_claim_where_nothing_is_enforced(cluster: &Cluster) -> Result<()> {
    let (team, ungated) =
        tokio::try_join!(Tenant::one_disk(cluster, "10Mi"), cluster.sandbox.namespace("ungated", &[]))?;
    let migration = running(cluster, &team).await?.create_migration().await?;
    migration.create_state_claim().await?;
    migration.create_target().await?;
    migration.run_target().await?;
    let render = cluster.sandbox.objects(Kind::MUTATING_WEBHOOKS).get("tollgate-render").await?;
    let secret = render["webhooks"][0]["clientConfig"]["url"].as_str().and_then(|url| url.rsplit('/').next());
    cluster.tollgate.kill()?;

    migration.hand_over_state().await.context("the handover")?;
    let elsewhere = cluster.kubevirt.create_vmi(&ungated, VmBuilder::named("vm").persistent_tpm()).await?;
    elsewhere.create_state_claim().await.context("in a namespace that is not gated")?;
    let mut labelled = claim_of("disk", "1Gi", "");
    labelled["metadata"]["labels"] = json!({"cdi.kubevirt.io/applyStorageProfile": "true"});
    let status = refusal(team.objects(Identity::Tenant, Kind::CLAIM).create(labelled).await)?;
    ensure!(!status.message.contains(secret.context("no path")?), "{}", status.message);
    Ok(())
}
