//! A leader loses its Lease and lives on.

use anyhow::{Context, Result, ensure};
use tollgate_testkit::{Fault, PodBuilder, Requests, eventually, is_gated};

use super::fleet::{Fleet, pod_writes};
use super::line::Line;

pub async fn a_frozen_leader_wakes(fleet: &Fleet) -> Result<()> {
    let sandbox = &fleet.sandbox;
    let (old, new) = fleet.roles().await?;
    fleet.route_to(new).await?;
    let (in_hand, unseen, roomy) = tokio::try_join!(
        Line::closed(sandbox, "in-hand", &["waiting"]),
        Line::full(sandbox, "unseen"),
        Line::closed(sandbox, "roomy", &[]),
    )?;
    roomy.set_limit(1).await?;
    roomy.quota.wait_status().await?;

    // It freezes with one lift on its way.
    let held = old.proxy.inject_times(pod_writes(), Fault::Hold, 1);
    in_hand.set_limit(1).await?;
    held.wait_hit().await?;
    old.process.freeze()?;

    // Its successor gives all the room to pods that it has not seen.
    unseen.namespace().delete_pod("running").await?;
    let stall = old.proxy.inject(Requests::watches(), Fault::Stall);
    tokio::try_join!(in_hand.add_urgent(), unseen.add_urgent(), roomy.add_urgent())?;
    new.wait_leading().await?;
    for line in [&in_hand, &unseen, &roomy] {
        line.team.expect_released(&["urgent"]).await?;
    }

    let sent = old.proxy.seen(pod_writes()).len();
    held.ungate();
    let status = eventually("the late lift to be answered", || async {
        old.proxy.seen(pod_writes()).last().and_then(|ungate| ungate.status).context("it is on its way")
    })
    .await?;
    ensure!(status >= 400, "the late lift was answered with {status}");

    // It wakes to the one event that frees room, and cannot learn that it is deposed.
    let unaware = old.proxy.inject(Requests::all().of("leases"), Fault::Hold);
    old.process.thaw()?;
    fleet.route_to(old).await?;
    ensure!(is_gated(&roomy.namespace().create(PodBuilder::named("extra")).await?), "it let a pod in");

    unaware.ungate();
    stall.ungate();
    old.wait_following().await?;
    for line in [&in_hand, &unseen, &roomy] {
        line.team.expect_released(&["urgent"]).await?;
    }
    // It may try to fence its own lift, but begins no other.
    let mut later = old.proxy.seen(pod_writes()).split_off(sent);
    later.retain(|write| !write.path.contains(in_hand.namespace().name()));
    ensure!(later.is_empty(), "it wrote {later:?}");
    ensure!(new.process.is_leader().await?, "it took the Lease back");
    Ok(())
}

pub async fn a_leader_is_cut_off_from_its_lease(fleet: &Fleet) -> Result<()> {
    let sandbox = &fleet.sandbox;
    let (old, new) = fleet.roles().await?;
    let (in_hand, freed) =
        tokio::try_join!(Line::closed(sandbox, "in-hand", &["waiting"]), Line::full(sandbox, "freed"))?;

    let held = old.proxy.inject_times(pod_writes(), Fault::Hold, 1);
    // Otherwise it would give up on the lift and fence it itself.
    old.proxy.inject(pod_writes(), Fault::Drop);
    in_hand.set_limit(1).await?;
    held.wait_hit().await?;
    let cut = old.proxy.inject(Requests::all().of("leases"), Fault::Drop);
    let fences = new.proxy.inject(pod_writes(), Fault::Hold);
    in_hand.add_urgent().await?;
    freed.namespace().delete_pod("running").await?;

    // This time the old lift lands after the takeover and before the fence, so its room must have been kept.
    new.wait_leading().await?;
    fences.wait_hit().await?;
    old.wait_following().await?;
    let mut ungatings = old.proxy.seen(pod_writes());
    ungatings.retain(|write| write.path.contains(freed.namespace().name()) && write.path.ends_with("/next"));
    ensure!(ungatings.is_empty(), "with no Lease it sent {ungatings:?}");
    held.ungate();
    in_hand.namespace().wait_released("waiting").await?;
    fences.ungate();
    cut.ungate();

    in_hand.team.expect_released(&["waiting"]).await?;
    freed.team.expect_released(&["next"]).await?;
    Ok(())
}
