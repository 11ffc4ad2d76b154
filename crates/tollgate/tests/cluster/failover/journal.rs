//! A journal that a successor cannot read.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{Checkpoint, Kind, Objects, PATIENCE, PodBuilder, holds_for, is_gated};

use super::fleet::Fleet;
use super::line::Line;

const KEY: &str = "tollgate.dev/journal";

/// The room that it reserved goes to a pod that lands only after the second change of leader.
pub async fn one_that_cannot_be_read_binds_the_next_leader_but_one(fleet: &Fleet) -> Result<()> {
    let (first, second) = fleet.roles().await?;
    fleet.route_to(second).await?;
    let (line, checkpoint) =
        tokio::try_join!(Line::closed(&fleet.sandbox, "unreadable", &[]), Checkpoint::before_storage(&fleet.sandbox))?;
    line.set_limit(1).await?;
    line.quota.wait_status().await?;
    let leases = Objects::namespaced(&fleet.sandbox.admin(), Kind::LEASE, "aaq");

    let two_failovers = async {
        line.team.settle().await?;
        first.process.kill()?;
        let damaged = json!({"metadata": {"annotations": {KEY: r#"{"covers": [{"#}}, "spec": {"holderIdentity": null}});
        leases.patch("aaq-controller", damaged).await?;
        second.process.wait_leader().await?;
        ensure!(is_gated(&line.namespace().create(PodBuilder::named("rival")).await?), "it let a pod in");
        first.process.restart().await?;
        fleet.route_to(first).await?;
        second.process.stop().await?;
        first.process.wait_leader().await?;
        holds_for("the rival waits", PATIENCE / 15, || async {
            ensure!(line.namespace().is_gated("rival").await?, "it has been given the reserved room");
            Ok(())
        })
        .await
    };
    let stop = checkpoint.stop();
    stop.during(line.namespace().create(stop.mark(PodBuilder::named("reserved"))), two_failovers).await??;
    first.wait_leading().await?;
    line.team.expect_released(&["reserved"]).await?;
    second.process.restart().await
}
