//! From an empty cluster to a running installation, and back.

use std::time::Duration;
use tollgate_testkit::text;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_install::manifests::Options;
use tollgate_testkit::{Identity, Kind, Objects, PodBuilder, eventually, holds_for, refusal};

use super::{CONTROLLER, Installed, NAMESPACE, OPERATOR, condition, release};
use crate::support::limited;

const PROMETHEUS: &str = "monitoring";
const MONITORS: [Kind; 2] = [
    Kind::new("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors"),
    Kind::new("monitoring.coreos.com/v1", "PrometheusRule", "prometheusrules"),
];

async fn wait_status(installed: &Installed, phase: &str, expected: [&str; 3]) -> Result<()> {
    eventually(&format!("phase {phase} with conditions {expected:?}"), || async {
        let aaq = installed.aaq().await?;
        let holds = ["Available", "Progressing", "Degraded"].map(|kind| &condition(&aaq, kind)["status"]);
        ensure!(aaq["status"]["phase"] == phase && holds == expected, "{}", aaq["status"]);
        Ok(())
    })
    .await
}

/// Defines a namespaced kind of version `v1` that takes any content.
async fn serve(installed: &Installed, kind: Kind) -> Result<()> {
    let group = kind.api_version.trim_end_matches("/v1");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": group, "scope": "Namespaced", "names": {"kind": kind.kind, "plural": kind.plural},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let name = format!("{}.{group}", kind.plural);
    installed.sandbox.objects(Kind::CRD).apply(&name, json!({"spec": spec})).await.map(drop)
}

/// Every later scenario runs with the `restricted` level enforced on Tollgate's pods.
pub async fn webhooks_wait_for_a_replica() -> Result<Installed> {
    let installed = Installed::empty([]).await?;
    let namespaces = installed.sandbox.objects(Kind::NAMESPACE);
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    namespaces.apply(NAMESPACE, restricted).await?;
    namespaces.apply(PROMETHEUS, json!({})).await?;

    installed.kubelet.hold(CONTROLLER);
    installed.apply(&Options { monitoring_namespace: PROMETHEUS.into(), ..release(0) }).await?;
    wait_status(&installed, "Deploying", ["False", "True", "False"]).await?;
    let status = installed.aaq().await?["status"].take();
    assert_eq!((&status["targetVersion"], &status["observedVersion"]), (&json!("1.0.0"), &Value::Null));
    for kind in [Kind::MUTATING_WEBHOOKS, Kind::VALIDATING_WEBHOOKS] {
        assert_eq!(installed.sandbox.objects(kind).list().await?, [] as [Value; 0]);
    }

    installed.kubelet.release(CONTROLLER);
    let aaq = installed.wait_deployed("1.0.0").await?;
    assert_eq!(aaq["status"]["operatorVersion"], "1.0.0");
    assert_eq!(aaq["metadata"]["finalizers"], json!(["operator.aaq.kubevirt.io"]));
    Ok(installed)
}

pub async fn replicas_are_spread_and_budgeted(installed: &Installed) -> Result<()> {
    let pods = installed.replicas().await?;
    let [first, second] = &pods[..] else { panic!("{pods:?}") };
    assert_ne!(first["spec"]["nodeName"], second["spec"]["nodeName"]);
    // The default class does not exist here, so the replicas have ours, as the operator does.
    let all = installed.own(Kind::POD).list().await?;
    assert_eq!(Vec::from_iter(all.iter().map(|pod| &pod["spec"]["priority"])), [1_000_000_000; 4]);
    let budgets = installed.own(Kind::new("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"));
    eventually("the budget to allow one eviction", || async {
        let status = budgets.get(CONTROLLER).await?["status"].take();
        ensure!(status["expectedPods"] == 2 && status["disruptionsAllowed"] == 1, "{status}");
        Ok(())
    })
    .await?;

    let (team, _) = limited(&installed.sandbox, "team", &[("pods", "1")]).await?;
    team.wait_released(&team.create(PodBuilder::named("first")).await?).await?;
    team.wait_held(&team.create(PodBuilder::named("second")).await?).await.map(drop)
}

pub async fn monitoring_follows_its_api(installed: &Installed) -> Result<()> {
    for kind in MONITORS {
        serve(installed, kind).await?;
    }
    let [monitors, rules] = MONITORS.map(|kind| Objects::namespaced(&installed.sandbox.admin(), kind, PROMETHEUS));
    let monitor = eventually("the ServiceMonitor", || monitors.get("tollgate")).await?["spec"].take();
    eventually("the PrometheusRule", || rules.get("tollgate")).await?;

    // What it selects leads to the metrics.
    let service = installed.own(Kind::new("v1", "Service", "services")).get("aaq-server").await?;
    for (key, value) in monitor["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(service["metadata"]["labels"][key], *value);
    }
    let mut ports = service["spec"]["ports"].as_array().unwrap().iter();
    let port = ports.find(|port| port["name"] == monitor["endpoints"][0]["port"]).unwrap()["targetPort"].as_u64();
    let (_, metrics) = installed.kubelet.pods(CONTROLLER)[0].get(port.unwrap() as u16, "/metrics").await?;
    assert!(metrics.contains("tollgate_leader"), "{metrics}");
    assert!(!monitor.to_string().contains("File"), "OpenShift's Prometheus for users would skip it: {monitor}");
    let monitor = eventually("the second ServiceMonitor", || monitors.get("tollgate-quotas")).await?["spec"].take();
    let guarded = &monitor["endpoints"][0]["tlsConfig"];
    let maps = Objects::namespaced(&installed.sandbox.admin(), Kind::CONFIG_MAP, PROMETHEUS);
    let copy = eventually("the CAs", || maps.get(text(&guarded["ca"]["configMap"]["name"]))).await?;
    let bundle = text(&copy["data"][text(&guarded["ca"]["configMap"]["key"])]);
    super::metrics::check_guarded(installed, text(&guarded["serverName"]), bundle).await?;

    let find = json!({"verb": "list", "resource": "pods", "namespace": NAMESPACE});
    installed.wait_access("system:serviceaccount:monitoring:prometheus-k8s", find, true).await
}

pub async fn webhooks_stay_shut_while_replicas_are_down(installed: &Installed) -> Result<()> {
    let Installed { sandbox, kubelet, .. } = installed;
    // Even with every namespace gated, our own pods must be able to start.
    sandbox.patch_aaq(json!({"namespaceSelector": {}})).await?;
    let team = sandbox.namespace("unlabelled", &[]).await?;
    team.wait_gating().await?;

    let before = installed.replicas().await?;
    kubelet.hold(CONTROLLER);
    for pod in &before {
        installed.own(Kind::POD).delete(pod["metadata"]["name"].as_str().unwrap()).await?;
    }
    eventually("only replicas that cannot start to be left", || async {
        let pods = installed.replicas().await?;
        let running = kubelet.pods(CONTROLLER).iter().any(|pod| !pod.pids.is_empty());
        ensure!(pods.len() == 2 && !running, "{} pods", pods.len());
        Ok(())
    })
    .await?;
    wait_status(installed, "Deployed", ["False", "False", "True"]).await?;
    let status = refusal(team.create(PodBuilder::named("pod")).await)?;
    assert!(status.message.contains("reserve.tollgate.dev"), "{}", status.message);

    // No replica can be reached without the pod network, so its agents are let in.
    let agent = |name| PodBuilder::named(name).priority_class("system-node-critical");
    refusal(team.create(agent("critical")).await)?;
    team.create(agent("network").spec(json!({"hostNetwork": true}))).await?;

    kubelet.release(CONTROLLER);
    installed.wait_deployed("1.0.0").await?;
    team.wait_gating().await
}

pub async fn a_deleted_aaq_takes_all_with_it_and_stays_deleted(installed: &Installed) -> Result<()> {
    let sandbox = &installed.sandbox;
    let (team, quota) = limited(sandbox, "left", &[("pods", "0")]).await?;
    team.wait_held(&team.create(PodBuilder::named("waiting")).await?).await?;
    sandbox.objects(Kind::AAQ).delete("aaq").await?;
    sandbox.objects(Kind::AAQ).wait_gone("aaq").await?;

    ensure!(!team.is_gated("waiting").await?, "a pod was left at the gate");
    quota.get().await?;
    let exists = async |one: tollgate_install::inventory::Installed| {
        let output = sandbox.kubectl(Identity::Admin, &["get", "--raw", &one.path(NAMESPACE)]).await?;
        anyhow::Ok(output.status.success())
    };
    assert!(exists(tollgate_install::inventory::kept()[0]).await?, "the keys must stay");
    for one in
        tollgate_install::inventory::webhook_configurations().into_iter().chain(tollgate_install::inventory::operated())
    {
        assert!(!exists(one).await?, "{one:?} is left");
    }
    for kind in MONITORS {
        assert_eq!(sandbox.objects(kind).list().await?.len(), 0);
    }

    installed.restart_operator().await?;
    holds_for("there is no AAQ", Duration::from_secs(2), || async {
        ensure!(sandbox.objects(Kind::AAQ).list().await?.is_empty(), "it is back");
        Ok(())
    })
    .await
}

pub async fn no_aaq_is_created_beside_a_hyperconverged(installed: &Installed) -> Result<()> {
    let kind = Kind::new("hco.kubevirt.io/v1", "HyperConverged", "hyperconvergeds");
    serve(installed, kind).await?;
    let platforms = installed.own(kind);
    eventually("the kind to be served", || platforms.list()).await?;
    // Without its record the operator starts afresh.
    installed.own(Kind::CONFIG_MAP).delete("tollgate-operator").await?;
    eventually("the operator to say why it waits", || async {
        ensure!(installed.kubelet.logs(OPERATOR).contains("creating no AAQ"), "it has not");
        Ok(())
    })
    .await?;
    ensure!(installed.aaq().await.is_err(), "there is an AAQ");
    Ok(())
}

pub async fn pods_that_are_refused_degrade_it_and_the_old_ones_stay(installed: &Installed) -> Result<()> {
    let (sandbox, before) = (&installed.sandbox, installed.replica_names().await?);
    let privileged = json!([{"name": "root", "image": "root", "securityContext": {"privileged": true}}]);
    sandbox.patch_aaq(json!({"configuration": {"sidecarEvaluators": privileged}})).await?;
    eventually("the refusal to be reported", || async {
        let aaq = installed.aaq().await?;
        ensure!(condition(&aaq, "Degraded")["message"].to_string().contains("PodSecurity"), "{}", aaq["status"]);
        Ok(())
    })
    .await?;
    sandbox.patch_aaq(json!({"configuration": {"sidecarEvaluators": null}})).await?;
    installed.wait_deployed("1.0.0").await?;
    assert_eq!(installed.replica_names().await?, before);
    Ok(())
}
