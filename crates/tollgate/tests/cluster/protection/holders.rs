//! Every row of the table of holders, under each of the four modes.

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use tollgate_testkit::{Tollgate, eventually, refusal};

use super::Cluster;
use super::claims::{NATIVE, OURS, has, set_mode, try_delete, wait_refused};
use super::table::{self, Held, Row};
use crate::storage::Tenant;

pub async fn each_holder_counts_in_each_mode(cluster: &Cluster) -> Result<()> {
    let sandbox = &cluster.sandbox;
    let (team, other) = tokio::try_join!(Tenant::new(sandbox, "holders"), Tenant::new(sandbox, "outsider"))?;
    let groups = tokio::try_join!(
        table::pods(cluster, &team),
        table::ephemeral_volumes(&team),
        table::stopped_vms(&team, &other),
        table::running_vms(cluster, &team),
        table::clones(&team, &other),
    )?;
    let rows: Vec<Row> = <[_; 5]>::from(groups).into_iter().flatten().collect();

    warn(&team, &other, &rows).await.context("Postpone")?;
    set_mode(sandbox, "Warn").await?;
    eventually("the finalizers to go", || check_none_is_protected(&team)).await?;
    warn(&team, &other, &rows).await.context("Warn")?;
    set_mode(sandbox, "Refuse").await?;
    refuse(&team, &cluster.tollgate, &rows).await.context("Refuse")?;
    set_mode(sandbox, "Off").await?;
    off(&team, &rows).await.context("Off")?;
    check_none_is_protected(&team).await?;
    set_mode(sandbox, "Postpone").await?;
    try_join_all(rows.into_iter().map(|row| postpone(&team, row))).await.map(drop).context("Postpone")
}

async fn check_none_is_protected(team: &Tenant) -> Result<()> {
    for claim in team.claims().list().await? {
        ensure!(!has(&claim, OURS), "only Postpone adds a finalizer: {claim}");
    }
    Ok(())
}

async fn warn(team: &Tenant, other: &Tenant, rows: &[Row]) -> Result<()> {
    for Row { claim, held } in rows {
        eventually(&format!("the right warning for {claim}"), || async {
            let warnings = try_delete(&team.claims(), claim).await?.concat();
            ensure!(!warnings.contains(other.name()), "it names another namespace: {warnings}");
            match held {
                Held::No => ensure!(warnings.is_empty(), "{warnings}"),
                Held::ByOwner(holder) | Held::By(holder, _) => ensure!(warnings.contains(holder), "{warnings:?}"),
            }
            Ok(())
        })
        .await?;
    }
    Ok(())
}

async fn refuse(team: &Tenant, tollgate: &Tollgate, rows: &[Row]) -> Result<()> {
    let claims = team.claims();
    for row in rows {
        if let Held::By(holder, _) = &row.held {
            wait_refused(&claims, &row.claim, holder).await?;
        }
    }
    let count = || async { anyhow::Ok(tollgate.metrics().await?.sum("tollgate_refused_deletes_total", &[])) };
    let mut expected = count().await?;
    for Row { claim, held } in rows {
        if let Held::By(..) = held {
            refusal(try_delete(&claims, claim).await).context(claim.clone())?;
            refusal(claims.delete(claim).await).context(claim.clone())?;
            expected += 1.0;
        } else {
            try_delete(&claims, claim).await.context(claim.clone())?;
        }
    }
    let counted = count().await?;
    ensure!(counted == expected, "{counted} refusals are counted, not {expected}");
    Ok(())
}

async fn off(team: &Tenant, rows: &[Row]) -> Result<()> {
    for Row { claim, .. } in rows {
        eventually(&format!("a delete of {claim} to pass in silence"), || async {
            let warnings = try_delete(&team.claims(), claim).await?;
            ensure!(warnings.is_empty(), "{warnings:?}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

async fn postpone(team: &Tenant, Row { claim, held }: Row) -> Result<()> {
    let claims = team.claims();
    if let Held::By(holder, end) = held {
        // Kubernetes keeps a claim for a pod with a node.
        if !holder.starts_with("pod ") || holder.contains("waiting") {
            team.wait_protected(&claim).await?;
        }
        team.postpone(&claim, &holder).await?;
        end.await?;
        return claims.wait_gone(&claim).await;
    }
    let stored = claims.get(&claim).await?;
    ensure!(!has(&stored, OURS), "nothing needs our finalizer: {stored}");
    let uid = stored["metadata"]["uid"].clone();
    claims.delete(&claim).await?;
    if claim == "owner-data" {
        return team.wait_finalizers(&claim, &[NATIVE]).await;
    }
    // A pod's ephemeral claim is made anew as soon as it has gone.
    eventually(&format!("claim {claim} to be let go"), || async {
        let left = claims.get_opt(&claim).await?.filter(|left| left["metadata"]["uid"] == uid);
        ensure!(left.is_none(), "{left:?}");
        Ok(())
    })
    .await
}
