//! Claims and expansions that arrive together.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use tollgate_testkit::{Identity, Kind, Namespace, Sandbox, UNIT, amounts, claim_of};

use super::CLASS;
use super::tenant::{CLAIMS, STORAGE, Tenant, answer, create_claim, exceeded};

pub async fn claims_and_expansions_never_overshoot(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::with(sandbox, &[(STORAGE, "20Gi")]).await?;
    check_race(&[(*team).clone()], 20).await?;
    team.quota.wait_used(&[(STORAGE, "20Gi")]).await?;

    let counted = Tenant::with(sandbox, &[(STORAGE, "1Ti"), (CLAIMS, "5")]).await?;
    let creates =
        (0..40).map(|index| create_claim(&counted, Identity::Tenant, claim_of(&format!("c{index}"), "1Gi", "")));
    let accepted = count_accepted(race(creates).await)?;
    ensure!(accepted == 5, "{accepted} claims got in under a limit of 5");
    Ok(())
}

/// Asks for far more than the namespaces' shared `limit` of Gi, 1Gi at a time, and requires that just that is given.
pub async fn check_race(namespaces: &[Namespace], limit: i128) -> Result<()> {
    let claim = |index: usize| (&namespaces[index % namespaces.len()], format!("claim-{index}"));
    let create = async |index| {
        let (namespace, name) = claim(index);
        create_claim(namespace, Identity::Tenant, claim_of(&name, "1Gi", CLASS)).await
    };
    let bind = async |index| {
        create(index).await?;
        claim(index).0.provision(&claim(index).1).await
    };
    try_join_all((0..12).map(bind)).await?;

    let requests = (0..48).map(async |index| {
        if index % 4 != 0 {
            return create(100 + index).await;
        }
        let (namespace, name) = claim(index / 4);
        answer(|| namespace.expand(&name, "2Gi")).await?
    });
    count_accepted(race(requests).await)?;

    let mut stored = 0;
    for namespace in namespaces {
        for claim in namespace.objects(Identity::Admin, Kind::CLAIM).list().await? {
            stored += (amounts(&claim["spec"]["resources"]["requests"])?["storage"] / UNIT) >> 30;
        }
    }
    ensure!(stored == limit, "{stored}Gi are claimed under a limit of {limit}Gi");
    Ok(())
}

/// A request keeps its seat in the API server while Tollgate writes its Lease, which needs a seat of the same
/// priority level. That level has about 50.
async fn race<F: Future>(requests: impl Iterator<Item = F>) -> Vec<F::Output> {
    stream::iter(requests).buffer_unordered(20).collect().await
}

/// Fails if any was refused for another reason than room.
fn count_accepted<T>(outcomes: Vec<Result<T>>) -> Result<usize> {
    let (accepted, refused): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(Result::is_ok);
    refused.into_iter().try_for_each(|outcome| exceeded(outcome).map(drop))?;
    Ok(accepted.len())
}
