//! Limits that are raised for a time.

use super::*;
use crate::common::program::{BINARY, bare, complaint, stdout};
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
