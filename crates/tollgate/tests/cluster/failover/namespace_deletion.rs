//! A namespace goes, with its quotas and its waiting pods.

use std::time::Duration;

use anyhow::{Result, ensure};
use tollgate_testkit::{Identity, Kind, PodBuilder, Requests, eventually, holds_for};

use super::fleet::Fleet;

/// Longer than any pause of a retry loop that began with the deletion would be by now.
const QUIET: Duration = Duration::from_secs(10);

pub async fn completes_and_leaves_no_retry_loop(fleet: &Fleet) -> Result<()> {
    let proxy = &fleet.replicas[0].proxy;
    let team = fleet.sandbox.team("deletion", 2).await?;
    let (doomed, survivor) = (&team[0], &team[1]);
    let shared = team.quota(&[("pods", "1")]).await?;
    let own = doomed.quota("own", &[("pods", "1"), ("secrets", "5")]).await?;
    own.wait_status().await?;
    for pod in ["running", "a", "b", "c"] {
        doomed.create(PodBuilder::named(pod)).await?;
    }
    survivor.create(PodBuilder::named("heir")).await?;
    doomed.wait_held("c").await?;
    let (copies, natives) =
        (doomed.objects(Identity::Admin, Kind::AACRQ), doomed.objects(Identity::Admin, Kind::RESOURCE_QUOTA));
    eventually("the copy and the managed quota to exist", || async {
        copies.get(shared.name()).await?;
        natives.get("own-non-schedulable-resources-managed-rq-x").await
    })
    .await?;

    proxy.clear_log();
    doomed.delete().await?;
    team.expect_released(&["heir"]).await?;
    let name = doomed.name().to_owned();
    let about_it = Requests::matching(move |seen| seen.path.split('/').any(|segment| segment == name));
    let during = proxy.seen(about_it.clone());
    ensure!(during.len() <= 12, "during the deletion it sent {during:?}");

    eventually("the status to forget the namespace", || async {
        let listed = &shared.get().await?["status"]["namespaces"];
        ensure!(listed.as_array().is_some_and(|listed| listed.len() == 1), "{listed}");
        Ok(())
    })
    .await?;
    proxy.clear_log();
    holds_for("Tollgate leaves the namespace alone", QUIET, || async {
        let mut seen = proxy.seen(about_it.clone());
        seen.extend(proxy.seen(Requests::matching(|seen| seen.is_write() && seen.status >= Some(400))));
        ensure!(seen.is_empty(), "it sent {seen:?}");
        Ok(())
    })
    .await
}
