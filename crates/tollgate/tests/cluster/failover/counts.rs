//! An object count across namespaces, while the leader dies.

use super::fleet::Fleet;
use crate::support::{rounds, timing};
use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::json;
use std::time::Duration;
use tollgate_testkit::{Fault, Identity, Kind, PATIENCE, Requests, api_status, wait_for};

/// The follower cannot watch the kind, and must not take that for leave to admit.
pub async fn a_follower_that_may_not_list_still_asks(fleet: &Fleet) -> Result<()> {
    let (team, (_, follower)) = (fleet.sandbox.team("blind", 1).await?, fleet.roles().await?);
    follower.proxy.inject(Requests::all().of("cronjobs"), Fault::Forbid);
    fleet.route_to(follower).await?;
    let quota = team.quota(&[("count/cronjobs.batch", "0")]).await?;
    quota.wait_condition("Enforced", "True").await?;
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]});
    let spec = json!({"schedule": "@daily", "jobTemplate": {"spec": {"template": {"spec": pod}}}});
    let jobs = team[0].objects(Identity::Tenant, Kind::new("batch/v1", "CronJob", "cronjobs"));
    wait_for("a CronJob to be refused", PATIENCE, || async {
        crate::support::refused(
            jobs.dry_run(json!({"metadata": {"name": "one"}, "spec": spec})).await,
            "exceeded quota",
        )
    })
    .await?;
    quota.delete().await
}

pub async fn sixty_racing_creates_make_exactly_ten() -> Result<()> {
    let fleet = Fleet::start(2, timing(6, 8)).await?;
    let team = fleet.sandbox.team("racing", 6).await?;
    let services = |index: usize| team[index % 6].objects(Identity::Tenant, Kind::SERVICE);
    let service = |index: usize| json!({"metadata": {"name": format!("s{index}")}, "spec": {"clusterIP": "None"}});
    let quota = team.quota(&[("services", "0")]).await?;
    // Each tries until it exists, or is refused for the quota's sake.
    let create = async |index| {
        wait_for("an answer", 2 * PATIENCE, || async {
            match services(index).create(service(index)).await {
                Err(error)
                    if api_status(&error).is_none_or(|it| it.code != 409 && !it.message.contains("exceeded quota")) =>
                {
                    Err(error)
                }
                _ => Ok(()),
            }
        })
        .await
    };
    wait_for("the count to be enforced", PATIENCE, || async {
        crate::support::refused(services(0).dry_run(service(0)).await, "exceeded quota")
    })
    .await?;
    quota.set_hard(&[("services", "10")]).await?;
    quota.wait_status().await?;
    for round in rounds(1)? {
        let (leader, follower) = fleet.roles().await?;
        // The kill comes once this many have been answered, so that others are under way.
        let (answers, after) = (tokio::sync::Semaphore::new(0), (round * 3 + 2) % 12);
        let kill = async {
            answers.acquire_many(after as u32).await?.forget();
            leader.process.kill()?;
            fleet.balancer.set_endpoints([follower.process.webhook_address()]);
            anyhow::Ok(())
        };
        let race = try_join_all((0..60).map(async |index| create(index).await.map(|()| answers.add_permits(1))));
        tokio::try_join!(race, kill)?;
        let mut made = Vec::new();
        for index in 0..6 {
            made.extend(services(index).list().await?.into_iter().map(|service| (index, service)));
        }
        ensure!(made.len() == 10, "round {round} has made {}", made.len());

        leader.process.restart().await?;
        fleet.balancer.set_endpoints(fleet.replicas.iter().map(|replica| replica.process.webhook_address()));
        for (index, service) in made {
            services(index).delete(service["metadata"]["name"].as_str().unwrap_or_default()).await?;
        }
        follower.wait_leading().await?;
        wait_for("the count to be back at none", PATIENCE + Duration::from_secs(10), || async {
            ensure!(quota.get().await?["status"]["reserved"].is_null(), "room is reserved");
            quota.check_used(&[("services", "0")]).await
        })
        .await?;
    }
    Ok(())
}
