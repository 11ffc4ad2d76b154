//! The demo's scenes with Kubernetes' own workloads: a group, and a rollout at a full quota.

use super::{ask, heading, say, show};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::path::Path;
use tollgate_testkit::{ANY_POD, GATING_LABEL, Identity, Kind, Namespace, PodBuilder, Sandbox, eventually, items};

pub(super) fn template(app: &str, annotations: Value) -> Value {
    json!({"metadata": {"labels": {"app": app}, "annotations": annotations}, "spec": PodBuilder::named(app).cpu("1").json()["spec"]})
}

pub(super) async fn wait_status(shop: &Namespace, kind: Kind, name: &str, counts: &[(&str, u32)]) -> Result<()> {
    eventually(&format!("{name} to have {counts:?}"), || async {
        let object = shop.objects(Identity::Admin, kind).get(name).await?;
        let (status, generation) = (&object["status"], &object["metadata"]["generation"]);
        let is_current = kind == Kind::JOB || status["observedGeneration"] == *generation;
        ensure!(is_current && counts.iter().all(|(field, count)| status[field] == *count), "{status}");
        Ok(())
    })
    .await
}

pub async fn story(sandbox: &Sandbox, binary: &Path) -> Result<()> {
    heading("7. Beside a web service, two Jobs need 3 CPUs each, and 4 are free. One starts whole");
    let shop = &sandbox.namespace_named("shop", &[(GATING_LABEL, "true"), ANY_POD]).await?;
    shop.wait_gating().await?;
    let quota = shop.quota("cpus", &[("requests.cpu", "8")]).await?;
    quota.wait_status().await?;
    let deploy = async |release: &str| {
        let (selector, template) =
            (json!({"matchLabels": {"app": "web"}}), template("web", json!({"release": release})));
        let deployment = json!({"spec": {"replicas": 4, "selector": selector, "template": template}});
        shop.objects(Identity::Tenant, Kind::DEPLOYMENT).apply("web", deployment).await?;
        wait_status(shop, Kind::DEPLOYMENT, "web", &[("replicas", 4), ("updatedReplicas", 4), ("availableReplicas", 4)])
            .await
    };
    let run = async |name: &str, pods: u32, annotations: Value| {
        let mut template = template(name, annotations);
        template["spec"]["restartPolicy"] = "Never".into();
        shop.objects(Identity::Tenant, Kind::JOB)
            .apply(name, json!({"spec": {"parallelism": pods, "template": template}}))
            .await
    };
    deploy("1").await?;
    say("Their templates have the annotation tollgate.dev/group-size: \"3\".\n");
    run("train-a", 3, json!({"tollgate.dev/group-size": "3"})).await?;
    wait_status(shop, Kind::JOB, "train-a", &[("ready", 3)]).await?;
    run("train-b", 3, json!({"tollgate.dev/group-size": "3"})).await?;
    shop.wait_event("train-b", "exceeded quota").await?;
    quota.wait_used(&[("requests.cpu", "7")]).await?;
    ask(sandbox, binary, Identity::Tenant, &["status", "-n", shop.name()]).await?;

    heading("8. A batch Job fills the quota and waits for more. The service still rolls out, in its own room");
    run("batch", 3, json!({})).await?;
    wait_status(shop, Kind::JOB, "batch", &[("active", 3), ("ready", 1)]).await?;
    deploy("2").await?;
    let pods = json!(shop.objects(Identity::Admin, Kind::POD).list().await?);
    let waiting = items(&pods).iter().filter(|pod| pod["spec"]["schedulingGates"].is_array()).count();
    ensure!(waiting == 5, "{waiting} pods wait");
    say(&format!("All 4 replicas are new, and the same {waiting} pods wait:\n"));
    show(sandbox, shop, "deployments,jobs").await
}
