//! Limits that are raised for a time.

use super::*;
use crate::common::program::{BINARY, bare, complaint, stdout};
use crate::fixtures::Cluster;
use crate::support::limited;
use tokio::process::Command;

fn grant(sandbox: &Sandbox, who: Identity, team: &Namespace, line: &str) -> Command {
    let mut command = bare(BINARY);
    command.arg("grant").args(line.split(' ')).args(["-n", team.name()]).env("KUBECONFIG", sandbox.kubeconfig(who));
    command
}

pub async fn a_grant_releases_work_and_ends_by_itself(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "grant", &[(CPU, "1")]).await?;
    team.wait_held(&team.create(PodBuilder::named("large").cpu("3")).await?).await?;
    stdout(&mut grant(sandbox, Identity::Admin, &team, &format!("arq/{} {CPU}=2 --for 10s", quota.name()))).await?;
    team.wait_released("large").await?;
    for hard in ["3", "1"] {
        eventually(&format!("the limit to be {hard}"), || async {
            let quota = quota.get().await?;
            ensure!(quota["status"]["hard"][CPU] == hard && quota["spec"]["hard"][CPU] == "1", "{quota}");
            Ok(())
        })
        .await?;
    }
    ensure!(team.pod("large").await?.metadata.deletion_timestamp.is_none());
    let idle = format!("arq/{} requests.memory=1Gi --for 1h", quota.name());
    let said = complaint(&mut grant(sandbox, Identity::Admin, &team, &idle)).await?;
    ensure!(said.contains("no hard limit on requests.memory"), "{said}");
    Ok(())
}

pub async fn a_grant_raises_the_managed_quota_and_takes_the_right_to_update(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "grant", &[("secrets", "0")]).await?;
    let (secrets, line) =
        (team.objects(Identity::Tenant, Kind::SECRET), format!("arq/{} secrets=1 --for 1h", quota.name()));
    eventually("a secret to be refused", || async {
        refused(secrets.dry_run(json!({"metadata": {"name": "a"}})).await, "exceeded")
    })
    .await?;
    let rules = json!([{"apiGroups": ["tollgate.dev"], "resources": ["grants"], "verbs": ["create"]}]);
    sandbox.set_rules(Identity::Tenant, rules).await?;
    let said = complaint(&mut grant(sandbox, Identity::Tenant, &team, &line)).await?;
    ensure!(said.contains("the right to update that quota"), "{said}");
    stdout(&mut grant(sandbox, Identity::Admin, &team, &line)).await?;
    eventually("a secret to fit", || secrets.apply("a", json!({}))).await.map(drop)
}

pub async fn a_grant_on_a_child_stops_at_its_parent_and_one_on_a_cluster_quota_holds(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("granted", 1).await?;
    let (root, child, namespace) = (team.name(), team[0].name(), &team[0]);
    team.quota(&[(CPU, "1")]).await?;
    sandbox.shared_quota(root, json!({"hard": {CPU: 3}})).await?;
    let selector = json!({"matchLabels": {TEAM_LABEL: root}});
    let spec = json!({"parent": root, "namespaceSelector": selector, "hard": {CPU: 1}});
    sandbox.shared_quota(child, spec).await?.wait_status().await?;
    for name in ["a", "b", "c", "d"] {
        namespace.create(PodBuilder::named(name).cpu("1")).await?;
    }
    for (quota, cpus) in [(format!("shq/{child}"), 1), (format!("acrq/{root}"), 9), (format!("shq/{child}"), 8)] {
        stdout(&mut grant(sandbox, Identity::Admin, namespace, &format!("{quota} {CPU}={cpus} --for 1h"))).await?;
    }
    wait_status(sandbox, child, |status| status["hard"][CPU] == "10").await?;
    team.expect_released(&["a", "b", "c"]).await?;
    let status = ask_as(sandbox, Identity::Admin, namespace, "status").await?;
    ensure!(status.contains("Grants") && status.contains(&format!("{CPU} 8")), "{status}");
    Ok(())
}

pub async fn a_grant_starts_and_ends_through_a_restart(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(cluster, "later", &[(CPU, "1")]).await?;
    team.wait_held(&team.create(PodBuilder::named("large").cpu("2")).await?).await?;
    let (grants, name) = (cluster.objects(Kind::GRANT), team.name());
    let wait_state = async |state: &str| {
        eventually(&format!("the grant to be {state}"), || async {
            let status = grants.get(name).await?["status"].take();
            ensure!(status["conditions"][0]["reason"] == state, "{status}");
            Ok(())
        })
        .await
    };
    let [from, until] = [6, 14].map(|seconds| jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds));
    let own = json!({"kind": Kind::ARQ.kind, "namespace": name, "name": quota.name()});
    let spec = json!({"quota": own, "extra": {CPU: 1}, "from": format!("{from:.0}"), "until": format!("{until:.0}")});
    grants.apply(name, json!({"spec": spec})).await?;
    cluster.tollgate.stop().await?;
    cluster.tollgate.restart().await?;
    team.wait_released("large").await?;
    ensure!(jiff::Timestamp::now().as_second() >= from.as_second(), "it has started early");
    wait_state("Ended").await?;
    quota.wait_status().await?;

    let elsewhere = json!({"spec": {"quota": {"name": "absent"}, "until": "2999-01-01T00:00:00Z"}});
    grants.patch(name, elsewhere).await?;
    wait_state("QuotaNotFound").await
}
