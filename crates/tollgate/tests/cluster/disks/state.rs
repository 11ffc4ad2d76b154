//! The second state claim that KubeVirt makes for a migration.

use anyhow::{Context, Result};
use tollgate_sandbox::{Identity, Kind, Named, PATIENCE, PodBuilder, VmBuilder, eventually, wait_for};

use super::Cluster;
use super::tenant::{CLAIMS, STORAGE, Tenant, answer, create_claim, exceeded};

pub async fn the_second_state_claim_is_free_for_a_migration(cluster: &Cluster) -> Result<()> {
    let team = Tenant::one_disk(cluster, "10Mi").await?;
    let vm = cluster.kubevirt.create_vmi(&team, VmBuilder::named("vm").persistent_tpm()).await?;
    team.provision(answer(|| vm.create_state_claim()).await??.object_name()).await?;
    vm.create_launcher().await?;
    vm.boot().await?;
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
    migration.hand_over().await?;
    migration.hand_over_state().await?;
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
