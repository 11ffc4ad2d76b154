//! Which namespaces and pods a cluster quota covers.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{GATING_LABEL, PodBuilder, Sandbox, TEAM_LABEL, is_gated};

use super::reading::wait_pods;

pub async fn by_labels_and_annotations(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("selectors", 3).await?;
    let (both, labelled, annotated) = (&team[0], &team[1], &team[2]);
    both.set_annotation("example.com/owner", Some(team.name())).await?;
    labelled.set_annotation("example.com/owner", Some("another")).await?;
    annotated.set_annotation("example.com/owner", Some(team.name())).await?;
    annotated.set_label(TEAM_LABEL, None).await?;

    let labels = json!({"matchExpressions": [{"key": TEAM_LABEL, "operator": "In", "values": [team.name()]}]});
    let annotations = json!({"example.com/owner": team.name()});
    for (name, selector, hard, selected) in [
        ("by-labels", json!({"labels": labels}), "9", vec![(both, 0), (labelled, 0)]),
        ("by-annotations", json!({"annotations": annotations}), "9", vec![(both, 0), (annotated, 0)]),
        ("by-both", json!({"labels": labels, "annotations": annotations}), "0", vec![(both, 0)]),
    ] {
        let spec = json!({"selector": selector, "quota": {"hard": {"pods": hard}}});
        wait_pods(&sandbox.cluster_quota_with(name, spec).await?, &selected).await?;
    }

    both.create(PodBuilder::named("both")).await?;
    labelled.create(PodBuilder::named("labelled")).await?;
    annotated.create(PodBuilder::named("annotated")).await?;
    let message = both.wait_held("both").await?;
    ensure!(message.starts_with("exceeded quota: by-both, requested: pods=1, used: pods=0, limited: pods=0"), message);
    team.expect_released(&["labelled", "annotated"]).await?;

    both.set_annotation("example.com/owner", None).await?;
    team.expect_released(&["both", "labelled", "annotated"]).await
}

pub async fn by_scope(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("scopes", 2).await?;
    let burstable = json!({"matchExpressions": [{"scopeName": "NotBestEffort", "operator": "Exists"}]});
    let quota =
        team.quota_with(json!({"hard": {"pods": "1"}, "scopes": ["Terminating"], "scopeSelector": burstable})).await?;

    team[0].create(PodBuilder::named("first").cpu("1").active_deadline(600)).await?;
    team[1].create(PodBuilder::named("second").cpu("1").active_deadline(600)).await?;
    team[1].wait_held("second").await?;
    team[1].create(PodBuilder::named("endless").cpu("1")).await?;
    team[1].create(PodBuilder::named("best-effort").active_deadline(600)).await?;

    team.expect_released(&["first", "endless", "best-effort"]).await?;
    wait_pods(&quota, &[(&team[0], 1), (&team[1], 0)]).await
}

pub async fn an_ungated_namespace_is_named_and_holds_nothing(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("partly", 1).await?;
    let ungated = sandbox.namespace("ungated", &[(TEAM_LABEL, team.name())]).await?;
    let quota = team.quota(&[("pods", "1")]).await?;

    let condition = quota.wait_condition("Enforced", "False").await?;
    let message = condition["message"].as_str().unwrap_or_default();
    ensure!(condition["reason"] == "NamespaceNotGated", "{condition}");
    ensure!(message.contains(ungated.name()) && !message.contains(team[0].name()), "{condition}");
    ensure!(quota.warnings.iter().any(|warning| warning.contains(ungated.name())), "warnings {:?}", quota.warnings);

    for name in ["one", "two"] {
        ensure!(!is_gated(&ungated.create(PodBuilder::named(name)).await?), "{name} was gated");
    }
    wait_pods(&quota, &[(&team[0], 0), (&ungated, 2)]).await?;
    team[0].create(PodBuilder::named("crowded-out")).await?;
    team[0].wait_held("crowded-out").await?;

    ungated.set_label(GATING_LABEL, Some("true")).await?;
    quota.wait_condition("Enforced", "True").await.map(drop)
}
