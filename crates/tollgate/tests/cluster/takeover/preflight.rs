//! `tollgate preflight` beside a running AAQ.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{GATING_LABEL, Identity, Kind, PodBuilder};

use super::Cluster;
use super::tenants::{LIMITS, Tenants};

fn pick(list: &Value, fields: &[&str]) -> Value {
    let row = |item: &Value| fields.iter().map(|field| item[field].clone()).collect::<Value>();
    list.as_array().into_iter().flatten().map(row).collect()
}

async fn names_what_would_be_refused(cluster: &Cluster, run: impl AsyncFn(&[&str]) -> Result<String>) -> Result<()> {
    let team = cluster.sandbox.namespace("unlimited", &[(GATING_LABEL, "true")]).await?;
    let quota = team.quota("quota", &[("limits.cpu", "9")]).await?;
    let (labels, spec) = (json!({"app": "web"}), PodBuilder::named("").json()["spec"].take());
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}});
    team.objects(Identity::Tenant, Kind::DEPLOYMENT).apply("web", json!({"spec": spec})).await?;
    let refused = async || {
        anyhow::Ok(pick(&serde_json::from_str::<Value>(&run(&["-o", "json"]).await?)?["refused"], &["kind", "name"]))
    };
    assert_eq!(refused().await?, json!([["Deployment", "web"]]));
    let text = run(&[]).await?;
    ensure!(text.contains("must specify limits.cpu") && text.contains("tollgate.dev/require"), text);

    let defaults = json!({"spec": {"limits": [{"type": "Container", "default": {"cpu": "1"}}]}});
    team.objects(Identity::Admin, Kind::LIMIT_RANGE).apply("defaults", defaults).await?;
    assert_eq!(refused().await?, json!([]));
    quota.delete().await
}

pub async fn tells_what_would_change(cluster: &Cluster, tenants: &Tenants) -> Result<()> {
    // With no right to write, it can have written nothing.
    let reading = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]);
    cluster.sandbox.set_rules(Identity::Tollgate, reading).await?;
    let run = async |args: &[&str]| cluster.stdout(Identity::Tollgate, &[&["preflight"], args].concat()).await;

    let report: Value = serde_json::from_str(&run(&["-o", "json"]).await?)?;
    let limits_in = |namespace: &str| {
        let quota = report["quotas"].as_array().into_iter().flatten().find(|quota| quota["namespace"] == namespace);
        quota.map(|quota| &quota["limits"]).with_context(|| format!("no quota of {namespace} in {report}"))
    };
    let team = limits_in(tenants.team.name())?;
    assert_eq!(pick(team, &["resource", "hard", "aaq", "tollgate"]), json!(LIMITS));
    let causes = |limit: &Value| pick(&limit["differences"], &["cause", "amount"]);
    assert_eq!(
        Value::from_iter((0..LIMITS.len()).map(|at| causes(&team[at]))),
        json!([[], [["OtherGates", "+2"]], [], [], [["VmDevices", "+1"]]])
    );
    assert_eq!(pick(&team[1]["differences"][0]["pods"], &["name"]), json!([["elsewhere"]]));
    assert_eq!(pick(team, &["newlyFull"]), json!([[false], [false], [false], [false], [true]]));
    assert_eq!(causes(&limits_in(tenants.cheat.name())?[0]), json!([["UnprovenLauncher", "+64005m"]]));
    assert_eq!(causes(&limits_in(tenants.cheat.name())?[1]), json!([["LargeLauncher", "+63"]]));
    assert_eq!(pick(&report["released"], &["namespace", "name"]), json!([[tenants.ungated.name(), "stranded"]]));
    assert_eq!(pick(&report["newlyHeld"], &["name", "reason"]), json!([["squeezed", "QuotaExceeded"]]));
    assert_eq!(report["stillWaiting"], 2);
    assert_eq!(report["installation"]["namespace"], "aaq");
    assert_eq!(report["installation"]["keeper"], Value::Null);
    assert_eq!(report["unseen"], json!([]));

    assert_eq!(report["refused"], json!([]));
    names_what_would_be_refused(cluster, run).await?;

    let operators = cluster.own(Kind::DEPLOYMENT);
    for (marks, key, advice) in [
        ("annotations", "meta.helm.sh/release-name", "kubectl -n aaq delete secret -l owner=helm,name=quota.v1"),
        ("labels", "olm.owner", "kubectl -n aaq delete clusterserviceversion quota.v1"),
    ] {
        operators.patch("aaq-operator", json!({"metadata": {marks: {key: "quota.v1"}}})).await?;
        let text = run(&[]).await?;
        for words in [advice, "+64005m: a launcher", "tollgate manifests --namespace aaq", "Deployment/aaq-server"] {
            ensure!(text.contains(words), "no {words:?} in\n{text}");
        }
        operators.patch("aaq-operator", json!({"metadata": {marks: {key: null}}})).await?;
    }
    let yaml: Value = serde_saphyr::from_str(&run(&["-o", "yaml"]).await?)?;
    assert_eq!(yaml["quotas"], report["quotas"]);

    let refused = cluster.tollgate(Identity::Tenant, &["preflight"]).await?;
    let complaint = String::from_utf8(refused.stderr)?;
    ensure!(!refused.status.success() && complaint.contains("forbidden"), "{complaint}");
    Ok(())
}
