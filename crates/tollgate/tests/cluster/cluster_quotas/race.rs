//! Many namespaces ask for the same room at the same moment.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use kube::api::{DeleteParams, ListParams};
use tollgate_testkit::{Identity, Namespace, PodBuilder, Sandbox, eventually, is_gated};

const NAMESPACES: usize = 6;
const PODS: usize = 60;
const LIMIT: usize = 10;
const ROUNDS: usize = 50;

pub async fn exactly_the_limit_starts_in_every_round(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("race", NAMESPACES).await?;
    team.quota(&[("pods", &LIMIT.to_string())]).await?;

    let mut never_gated = 0;
    for round in 1..=ROUNDS {
        let create = |index| team[index % NAMESPACES].create(PodBuilder::named(&format!("round-{round}-{index}")));
        never_gated += try_join_all((0..PODS).map(create)).await?.iter().filter(|pod| !is_gated(pod)).count();
        eventually(&format!("the quota to fill in round {round}"), || async {
            let started = team.released().await?.len();
            ensure!(started >= LIMIT, "{started} have started");
            Ok(())
        })
        .await?;
        team.settle().await?;
        let started = team.released().await?;
        ensure!(started.len() == LIMIT, "in round {round}, {} started: {started:?}", started.len());
        try_join_all(team.namespaces.iter().map(empty)).await?;
    }
    ensure!(never_gated > 0, "every pod took the gate, so admission was never raced");
    Ok(())
}

async fn empty(namespace: &Namespace) -> Result<()> {
    let at_once = DeleteParams::default().grace_period(0);
    namespace.pods(Identity::Tenant).delete_collection(&at_once, &ListParams::default()).await?;
    Ok(())
}
