//! `explain` answers first, and its commands do what they promise.

use crate::Plans;
use crate::common::program::stdout;
use crate::fixtures::{Cluster, HIGH, Plain};
use crate::support::{BINARY, limited, rounds};
use crate::workloads::{ask, deploy};
use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::json;
use tollgate_testkit::{Identity, Kind, Namespace, PodBuilder, Sandbox, VmBuilder, eventually, tests};

pub fn add(plans: &mut Plans) {
    plans.vms.shared(tests![the_third_line_starts_the_vm, a_vm_costs_its_pinned_instance_type]);
    plans.plain.shared(tests![in_random_namespaces_the_command_starts_the_subject, a_refused_create_is_told]);
    plans.plain.alone(tests![an_outage_is_told_at_once]);
}

/// Runs a line as the administrator would paste it, in the sandbox's folder.
pub async fn shell(sandbox: &Sandbox, line: &str) -> Result<String> {
    let mut command = sandbox.command("/bin/sh", Identity::Admin);
    command.env("KUBECTL", &sandbox.binaries().kubectl).current_dir(sandbox.folder());
    stdout(command.args(["-c", &format!(r#"kubectl() {{ "$KUBECTL" "$@"; }}; {line}"#)])).await
}

async fn explain(sandbox: &Sandbox, who: Identity, team: &Namespace, object: &str) -> Result<String> {
    stdout(sandbox.command(BINARY, who).args(["explain", object, "-n", team.name()])).await
}

async fn follow(sandbox: &Sandbox, said: &str) -> Result<()> {
    let command = said.lines().nth(2).and_then(|line| line.strip_prefix("Fix: ")).with_context(|| said.to_owned())?;
    shell(sandbox, command).await.map(drop)
}

pub async fn the_third_line_starts_the_vm(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(cluster, "advice", &[("requests.cpu/vmi", "4")]).await?;
    cluster.kubevirt.start(&team, VmBuilder::named("one").cores(4)).await?;
    let mut launchers = Vec::new();
    for name in ["two", "three", "four"] {
        launchers.push(cluster.kubevirt.create(&team, VmBuilder::named(name).cores(2)).await?.launcher().await?);
        team.wait_held(&launchers[launchers.len() - 1]).await?;
    }
    let said = explain(cluster, Identity::Viewer, &team, "vmi/three").await?;
    let lines = Vec::from_iter(said.lines());
    ensure!(
        lines[0].ends_with("2 of 3 in line") && lines[1] == "Why: arq/quota is short by 2 of requests.cpu/vmi.",
        "{said}"
    );
    ensure!(lines.len() <= 15 && !said.contains("cannot read") && !said.contains("Not seen"), "{said}");
    follow(cluster, &said).await?;
    team.wait_released(&launchers[1]).await?;
    quota.wait_used(&[("requests.cpu/vmi", "8")]).await?;
    team.wait_held(&launchers[2]).await.map(drop)
}

pub async fn a_vm_costs_its_pinned_instance_type(cluster: &Cluster) -> Result<()> {
    let (team, _) = limited(cluster, "pinned", &[("requests.cpu/vmi", "4")]).await?;
    let revisions = team.objects(Identity::Admin, Kind::new("apps/v1", "ControllerRevision", "controllerrevisions"));
    let data =
        json!({"kind": "VirtualMachineClusterInstancetype", "spec": {"cpu": {"guest": 6}, "memory": {"guest": "1Gi"}}});
    revisions.create(json!({"metadata": {"name": "as-it-was"}, "revision": 0, "data": data})).await?;
    let vms = team.objects(Identity::Admin, Kind::VM);
    let spec = json!({"runStrategy": "Halted", "instancetype": {"name": "large"}, "template": {"spec": {"domain": {"devices": {}}}}});
    vms.apply("vm", json!({"spec": spec})).await?;
    vms.patch_status(
        "vm",
        json!({"instancetypeRef": {"name": "large", "controllerRevisionRef": {"name": "as-it-was"}}}),
    )
    .await?;
    let said = explain(cluster, Identity::Viewer, &team, "vm/vm").await?;
    ensure!(said.contains("is short by 2 of requests.cpu/vmi"), "{said}");
    // KubeVirt has yet to pin the new one, and that one does not exist.
    vms.patch("vm", json!({"spec": {"instancetype": {"name": "other"}}})).await?;
    let said = explain(cluster, Identity::Viewer, &team, "vm/vm").await?;
    ensure!(said.contains("its instance type cannot be read"), "{said}");
    Ok(())
}

pub async fn in_random_namespaces_the_command_starts_the_subject(sandbox: &Sandbox) -> Result<()> {
    let once = async |seed| {
        let (mut rng, team) = (fastrand::Rng::with_seed(seed), sandbox.team("random", 2).await?);
        team.quota(&[("cpu", &rng.u32(3..7).to_string())]).await?;
        team[0].quota("own", &[("cpu", &rng.u32(2..5).to_string()), ("memory", "3Gi")]).await?.wait_status().await?;
        for serial in 0..rng.usize(8..14) {
            let pod = PodBuilder::named(&format!("pod-{serial}")).cpu(&format!("{}m", 500 * rng.u32(1..5)));
            let pod = pod.memory(&format!("{}M", rng.u32(100..2000)));
            team[rng.usize(..2)].create(if rng.u8(..4) == 0 { pod.priority_class(HIGH) } else { pod }).await?;
        }
        deploy(&team[0], Kind::DEPLOYMENT, "subject", PodBuilder::named("").cpu("2"), json!({"replicas": 3})).await?;
        eventually("all its pods to be made", || async {
            let pods = team[0].objects(Identity::Admin, Kind::POD).list().await?;
            ensure!(pods.iter().filter(|pod| pod["metadata"]["labels"]["app"] == "subject").count() == 3);
            Ok(())
        })
        .await?;
        team.settle().await?;
        let said = explain(sandbox, Identity::Admin, &team[0], "deployment/subject").await?;
        follow(sandbox, &said).await?;
        let started = eventually("the subject to start", || async {
            let released = team[0].released().await?;
            ensure!(released.iter().filter(|name| name.starts_with("subject-")).count() == 3, "{released:?}");
            Ok(())
        });
        started.await.with_context(|| format!("seed {seed}, after {said}"))
    };
    for seeds in Vec::from_iter(rounds(4)?).chunks(4) {
        try_join_all(seeds.iter().map(|seed| once(*seed))).await?;
    }
    Ok(())
}

pub async fn a_refused_create_is_told(sandbox: &Sandbox) -> Result<()> {
    let (team, _) = limited(sandbox, "refused", &[("cpu", "9")]).await?;
    team.native_quota("claims", json!({"hard": {"count/resourceclaims.resource.k8s.io": "0"}})).await?;
    let asked = json!({"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "none.example.com"}}]}});
    let templates = team
        .objects(Identity::Tenant, Kind::new("resource.k8s.io/v1", "ResourceClaimTemplate", "resourceclaimtemplates"));
    templates.apply("gpu", json!({"spec": {"spec": asked}})).await?;
    team.create(
        PodBuilder::named("trainer")
            .spec(json!({"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]})),
    )
    .await?;
    let stranger = PodBuilder::named("").spec(json!({"serviceAccountName": "absent"}));
    deploy(&team, Kind::DEPLOYMENT, "web", stranger, json!({"replicas": 1})).await?;
    for (object, cause) in [("pod/trainer", "exceeded quota: claims"), ("deployment/web", "\"absent\" not found")] {
        eventually("the refusal to be told", || async {
            let said = ask(sandbox, &team, &format!("explain {object}")).await?;
            ensure!(
                said.contains(&format!("waiting Why: A create for {object} was refused")) && said.contains(cause),
                "{said}"
            );
            Ok(())
        })
        .await?;
    }
    Ok(())
}

pub async fn an_outage_is_told_at_once(plain: &Plain) -> Result<()> {
    let (team, _) = limited(plain, "outage", &[("cpu", "1")]).await?;
    team.wait_held(&team.create(PodBuilder::named("large").cpu("2")).await?).await?;
    ensure!(!explain(plain, Identity::Tenant, &team, "pod/large").await?.contains("Tollgate"));
    plain.tollgate.kill()?;
    let said = explain(plain, Identity::Tenant, &team, "pod/large").await?;
    ensure!(said.lines().nth(1).is_some_and(|line| line.starts_with("Why: Tollgate does not answer")), "{said}");
    ensure!(team.objects(Identity::Admin, Kind::POD).list().await?.len() == 1);
    plain.tollgate.wait_exit().await.map(drop)
}
