//! What a tree limits, and what it says.

use super::*;
use crate::fixtures::{CLASS, Cluster};
use tollgate_testkit::{GATING_LABEL, Registration, Verdict, Webhook, claim_of, items};

fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    items(&status["conditions"]).iter().find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}

pub async fn what_cannot_wait_is_held_to_its_guarantee(cluster: &Cluster) -> Result<()> {
    let team = Halves::of(cluster, CPU, 2).await?.owner;
    let pod = cluster.nodes.run(&team.create(PodBuilder::named("web").cpu("1")).await?).await?;
    team.resize(&pod, "main", json!({"requests": {"cpu": "2"}})).await?;
    refused(team.resize(&pod, "main", json!({"requests": {"cpu": "3"}})).await, "exceeded quota")?;
    refused(team.create(PodBuilder::named("placed").cpu("1").node_name("node-1")).await, "exceeded quota")?;

    let claims = Halves::of(cluster, "requests.storage", 1 << 30).await?.owner.objects(Identity::Tenant, Kind::CLAIM);
    let mut borrowing = claim_of("second", "1Gi", CLASS);
    borrowing["metadata"]["labels"] = json!({RECLAIMABLE: "true"});
    claims.create(claim_of("first", "1Gi", CLASS)).await?;
    refused(claims.create(borrowing).await, "exceeded quota")
}

pub async fn a_default_holds_until_the_namespace_has_a_quota(sandbox: &Sandbox) -> Result<()> {
    let Halves { root, owner, .. } = Halves::of(sandbox, CPU, 4).await?;
    sandbox.objects(Kind::SHARED_QUOTA).patch(&root, json!({"spec": {"eachNamespace": {CPU: 1}}})).await?;
    wait_status(sandbox, &root, |status| status["observedGeneration"] == 2).await?;
    owner.wait_held(&owner.create(PodBuilder::named("web").cpu("2")).await?).await?;
    eventually("status to show the default", || async {
        let status = ask(sandbox, &owner, "status").await?;
        ensure!(status.contains("default for each namespace"), "{status}");
        Ok(())
    })
    .await?;
    owner.quota("own", &[(CPU, "3")]).await?;
    owner.wait_released("web").await.map(drop)
}

pub async fn an_ungated_or_contested_namespace_gets_a_condition(sandbox: &Sandbox) -> Result<()> {
    let Halves { root, owner, borrower } = Halves::of(sandbox, CPU, 1).await?;
    owner.set_label(GATING_LABEL, None).await?;
    for node in [&root, owner.name()] {
        wait_status(sandbox, node, |status| {
            condition(status, "Enforced")["message"].to_string().contains(owner.name())
        })
        .await?;
    }
    // Timestamps have whole seconds, and among equals the name decides.
    let late = format!("z-{root}");
    sandbox.shared_quota(&late, json!({"parent": root, "namespaceSelector": {}})).await?;
    let winner = format!("it is charged to {}", borrower.name());
    for node in [&late, borrower.name()] {
        wait_status(sandbox, node, |status| condition(status, "Exclusive")["message"].to_string().contains(&winner))
            .await?;
    }
    Ok(())
}

pub async fn one_teams_work_causes_no_write_in_anothers_namespace(sandbox: &Sandbox) -> Result<()> {
    let Halves { root, owner, borrower } = Halves::of(sandbox, CPU, 2).await?;
    let copy = async |team: &Namespace, cpus: &str| {
        let (copies, name) = (team.objects(Identity::Tenant, Kind::AACRQ), format!("{}.shq", team.name()));
        eventually("the copy to show the usage", || async {
            let copy = copies.get(&name).await?;
            let status = &copy["status"];
            ensure!(status["total"]["used"][CPU] == cpus && status["conditions"][0].is_object(), "{status}");
            Ok(copy)
        })
        .await
    };
    let before = copy(&owner, "0").await?;
    borrower.create(reclaimable("batch").cpu("3")).await?;
    copy(&borrower, "3").await?;
    wait_status(sandbox, &root, |status| status["used"][CPU] == "3").await?;
    assert_eq!(copy(&owner, "0").await?, before);
    Ok(())
}

pub async fn explain_names_the_level_and_the_borrower(sandbox: &Sandbox) -> Result<()> {
    let Halves { root, owner, borrower } = Halves::of(sandbox, CPU, 2).await?;
    borrower.wait_released(&borrower.create(reclaimable("batch").cpu("3")).await?).await?;
    owner.wait_held(&owner.create(reclaimable("large").cpu("3")).await?).await?;
    let loan = format!("{} has borrowed {CPU}=1, and that stays, since this is beyond the guarantee", borrower.name());
    for who in [Identity::Admin, Identity::Tenant] {
        eventually("explain to name the borrower", || async {
            let said = ask_as(sandbox, who, &owner, "explain pod/large").await?;
            ensure!(
                said.contains(&root.to_string())
                    && said.contains("short by")
                    && said.contains(&loan)
                    && !said.contains("fits now"),
                "{said}"
            );
            ensure!(who == Identity::Admin || !said.contains("batch"), "{said}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

pub async fn racing_edits_leave_a_condition_and_the_limits(cluster: &Cluster) -> Result<()> {
    let sandbox = &cluster.sandbox;
    let Halves { root, owner, borrower } = Halves::of(sandbox, CPU, 2).await?;
    let nodes = sandbox.objects(Kind::SHARED_QUOTA);
    let guarantee = |team: &Namespace, cpus: u32| {
        let (nodes, name) = (&nodes, team.name().to_owned());
        async move { nodes.patch(&name, json!({"spec": {"guaranteed": {CPU: cpus}}})).await }
    };
    tokio::try_join!(guarantee(&owner, 0), guarantee(&borrower, 0))?;
    // Neither edit is stored until Tollgate has seen both.
    let (gate, opened) = tokio::sync::watch::channel(true);
    let hold = move |_| {
        let mut opened = opened.clone();
        async move { opened.wait_for(|is_open| *is_open).await.map_or(Verdict::Allow, |_| Verdict::Allow) }
    };
    let webhook = Webhook::start(sandbox, hold).await?;
    let registration = Registration::validating("race").on(&["UPDATE"], &["sharedquotas"]);
    webhook.register(sandbox, &registration).await?;
    gate.send(false)?;
    let before = cluster.tollgate.metrics().await?.sum(REVIEWS, &[("webhook", "sharing")]);
    let open = async {
        eventually("both edits to be reviewed", || async {
            ensure!(cluster.tollgate.metrics().await?.sum(REVIEWS, &[("webhook", "sharing")]) >= before + 2.0);
            Ok(())
        })
        .await?;
        Ok(gate.send(true)?)
    };
    tokio::try_join!(guarantee(&owner, 3), guarantee(&borrower, 3), open)?;
    webhook.unregister(sandbox, &registration).await?;

    eventually("the younger to say what is wrong", || async {
        let all = [nodes.get(owner.name()).await?, nodes.get(borrower.name()).await?];
        ensure!(all.iter().any(|node| condition(&node["status"], "Ready")["reason"] == "Overpromised"), "{all:?}");
        Ok(())
    })
    .await?;
    for team in [&owner, &borrower] {
        for _ in 0..3 {
            team.create(PodBuilder::generated("web-").cpu("1")).await?;
        }
    }
    wait_status(sandbox, &root, |status| status["used"][CPU] == "4").await?;
    ensure!(owner.released().await?.len() + borrower.released().await?.len() == 4);
    Ok(())
}

const REVIEWS: &str = "tollgate_webhook_duration_seconds_count";
