//! Devices with groups, kept room, grants and loans.

use super::*;
use tollgate_testkit::TEAM_LABEL;

pub async fn a_group_and_a_replacement_get_their_devices(sandbox: &Sandbox) -> Result<()> {
    let (gpus, team, quota) = Gpus::limited(sandbox, "2").await?;
    deploy(&team, Kind::DEPLOYMENT, "web", by_template("", "one"), json!({"replicas": 1})).await?;
    let running = expect(&team, "web", 1, 0).await?;
    let member = by_template("", "one").annotation("tollgate.dev/group-size", "2");
    deploy(&team, Kind::JOB, "train", member, json!({"parallelism": 2})).await?;
    expect(&team, "train", 0, 2).await?;
    team.delete_pod(&running[0]).await?;
    expect(&team, "web", 1, 0).await?;
    expect(&team, "train", 0, 2).await?;

    team.objects(Identity::Tenant, Kind::DEPLOYMENT).patch("web", json!({"spec": {"replicas": 0}})).await?;
    expect(&team, "train", 2, 0).await?;
    quota.wait_used(&[(&gpus.limit, "2")]).await
}

pub async fn a_cluster_quota_holds_and_a_grant_raises_it(sandbox: &Sandbox) -> Result<()> {
    let (gpus, team) = (Gpus::publish(sandbox).await?, sandbox.team("department", 2).await?);
    let quota = team.quota(&[(&gpus.limit, "3")]).await?;
    for (namespace, pod) in team.namespaces.iter().zip(["first", "second"]) {
        gpus.template(namespace, "two", 2).await?;
        namespace.create(by_template(pod, "two")).await?;
        team.expect_released(&["first"]).await?;
    }
    let own = json!({"kind": Kind::ACRQ.kind, "name": team.name()});
    let spec = json!({"quota": own, "extra": {&gpus.limit: 1}, "until": "2999-01-01T00:00:00Z"});
    sandbox.objects(Kind::GRANT).apply(team.name(), json!({"spec": spec})).await?;
    expect(&team[1], "second", 1, 0).await?;
    quota.wait_used(&[(&gpus.limit, "4")]).await
}

pub async fn borrowed_devices_are_taken_back(sandbox: &Sandbox) -> Result<()> {
    let (gpus, team) = (Gpus::publish(sandbox).await?, sandbox.team("lending", 2).await?);
    let settings = json!({"spec": {"reclaim": {"minimumRun": "0s"}}});
    sandbox.objects(Kind::TOLLGATE_CONFIG).apply("tollgate", settings).await?;
    let all = json!({"namespaceSelector": {"matchLabels": {TEAM_LABEL: team.name()}}, "hard": {&gpus.limit: 4}});
    sandbox.shared_quota(team.name(), all).await?;
    for namespace in &team.namespaces {
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace.name()}});
        let half = json!({"parent": team.name(), "namespaceSelector": selector, "guaranteed": {&gpus.limit: 2}});
        sandbox.shared_quota(namespace.name(), half).await?.wait_condition("Enforced", "True").await?;
        gpus.template(namespace, "one", 1).await?;
    }
    deploy(&team[1], Kind::DEPLOYMENT, "batch", by_template("", "one").reclaimable(), json!({"replicas": 4})).await?;
    expect(&team[1], "batch", 4, 0).await?;
    team[0].create(by_template("owner", "one")).await?;
    expect(&team[0], "owner", 1, 0).await?;
    expect(&team[1], "batch", 3, 1).await?;
    wait_allocated(&team[1], 3).await
}
