//! The operator undoes what others change, and otherwise writes nothing.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::{Value, json};
use tollgate_testkit::{Kind, Metrics, Objects, eventually, holds_for};

use super::{CONTROLLER, DEPLOYMENT, Installed, OPERATOR};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const SECRET: Kind = Kind::new("v1", "Secret", "secrets");

async fn wait_restored(objects: &Objects, name: &str, part: &str, right: &Value) -> Result<()> {
    eventually(&format!("{part} of {name} to be put right"), || async {
        let live = objects.get(name).await?;
        ensure!(live.pointer(part) == Some(right), "{:.500}", json!(live.pointer(part)).to_string());
        Ok(())
    })
    .await
}

pub async fn edits_and_deletes_are_undone(installed: &Installed) -> Result<()> {
    let (all, own) = (|kind| installed.sandbox.objects(kind), |kind| installed.own(kind));
    let roles = all(Kind::new(RBAC, "ClusterRole", "clusterroles"));
    let mut widened = roles.get(CONTROLLER).await?["rules"].take();
    widened.as_array_mut().unwrap().push(json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}));
    let bindings = all(Kind::new(RBAC, "ClusterRoleBinding", "clusterrolebindings"));
    let mut shared = bindings.get(CONTROLLER).await?["subjects"].take();
    shared.as_array_mut().unwrap().push(json!({"kind": "User", "name": "tenant"}));
    let services = own(Kind::new("v1", "Service", "services"));
    let budgets = own(Kind::new("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"));
    let quotas = "applicationawareresourcequotas.aaq.kubevirt.io";

    // A null patch means a delete.
    let changes = [
        (roles.clone(), CONTROLLER, "/rules", json!({"rules": widened})),
        (bindings, CONTROLLER, "/subjects", json!({"subjects": shared})),
        (
            services,
            "aaq-server",
            "/spec",
            json!({"spec": {"selector": {"no": "pod"}, "ports": [{"name": "webhooks", "port": 444}]}}),
        ),
        (own(DEPLOYMENT), CONTROLLER, "/spec", json!({"spec": {"minReadySeconds": 60}})),
        (all(Kind::MUTATING_WEBHOOKS), "gating-mutator", "/webhooks", json!({"webhooks": []})),
        (all(Kind::CRD), quotas, "/spec/names", json!({"spec": {"names": {"shortNames": ["other"]}}})),
        (all(Kind::VALIDATING_WEBHOOKS), "aaq-validator", "/webhooks", Value::Null),
        (roles, "tollgate-view-quotas", "/rules", Value::Null),
        (budgets, CONTROLLER, "/spec", Value::Null),
        (own(SECRET), "tollgate-keys", "/data", Value::Null),
        (own(Kind::CONFIG_MAP), "aaq-server-signer-bundle", "/data", Value::Null),
    ];
    let replicas = installed.replica_names().await?;
    try_join_all(changes.iter().map(|(objects, name, part, patch)| async move {
        let right = objects.get(name).await?.pointer(part).cloned().context("no such part")?;
        if patch.is_null() {
            objects.delete(name).await?;
        } else {
            assert_ne!(objects.patch(name, patch.clone()).await?.pointer(part), Some(&right), "{name}");
        }
        wait_restored(objects, name, part, &right).await
    }))
    .await?;
    installed.wait_deployed("1.0.0").await?;
    assert_eq!(installed.replica_names().await?, replicas, "a repair must restart nothing");
    Ok(())
}

/// Counted by the API server, so that writes that change nothing count too.
async fn writes(installed: &Installed) -> Result<Vec<(&'static str, f64)>> {
    let all = installed.sandbox.metrics().await?.text;
    let requests: Vec<_> = all.lines().filter(|line| line.starts_with("apiserver_request_total")).collect();
    let metrics = Metrics::from(requests.join("\n"));
    let resources = [
        "aaqs",
        "clusterrolebindings",
        "clusterroles",
        "configmaps",
        "customresourcedefinitions",
        "deployments",
        "flowschemas",
        "mutatingwebhookconfigurations",
        "poddisruptionbudgets",
        "prometheusrules",
        "rolebindings",
        "roles",
        "secrets",
        "servicemonitors",
        "services",
        "validatingwebhookconfigurations",
    ];
    let count = |resource| {
        // Kubernetes' own controllers write the status of its kinds.
        let status = if resource == "aaqs" { "status" } else { "" };
        let labels = |verb| [("resource", resource), ("subresource", status), ("verb", verb), ("dry_run", "")];
        let verbs = ["POST", "PUT", "PATCH", "APPLY", "DELETE"];
        (resource, verbs.iter().map(|verb| metrics.sum("apiserver_request_total", &labels(verb))).sum())
    };
    Ok(resources.map(count).into())
}

pub async fn nothing_is_written_without_drift(installed: &Installed) -> Result<()> {
    let classes = installed.sandbox.objects(Kind::PRIORITY_CLASS);
    installed.wait_deployed("1.0.0").await?;
    let before = writes(installed).await?;
    assert!(before.iter().all(|(_, count)| *count > 0.0), "{before:?}");

    let managers =
        installed.sandbox.objects(Kind::CRD).get("aaqs.aaq.kubevirt.io").await?["metadata"]["managedFields"].take();
    let is_ours = |entry: &Value| entry["manager"] == "tollgate";
    assert!(
        !managers.as_array().context("no managers")?.iter().any(is_ours),
        "a later apply of the manifests would conflict"
    );

    // A new operator remembers nothing, and each change to a class has it look at everything again.
    installed.restart_operator().await?;
    holds_for("nothing is written", Duration::from_secs(3), || async {
        classes.apply("unrelated", json!({"value": 1, "description": installed.sandbox.unique("change")})).await?;
        let now = writes(installed).await?;
        ensure!(now == before, "{before:?} became {now:?}\n{}", installed.kubelet.logs(OPERATOR));
        Ok(())
    })
    .await
}
