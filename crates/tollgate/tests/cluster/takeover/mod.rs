//! From a running AAQ to Tollgate, with the shipped manifests and rights.

mod preflight;
mod tenants;

use std::process::Output;
use std::time::Duration;
use tollgate_testkit::Named;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{
    Aaq, GATING_LABEL, Identity, Kind, KubeVirt, Kubelet, Namespace, Nodes, Objects, PATIENCE, PodBuilder, Program,
    Sandbox, controlled_by, eventually, wait_for,
};

use self::tenants::Tenants;
use crate::support::BINARY;

const IMAGE: &str = "tollgate:test";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

struct Cluster {
    kubelet: Kubelet,
    aaq: Aaq,
    kubevirt: KubeVirt,
    sandbox: Sandbox,
}

impl Cluster {
    async fn with_aaq() -> Result<Self> {
        let sandbox = Sandbox::start().await?;
        let nodes = Nodes::register(&sandbox, 2).await?;
        let kubelet = Kubelet::start(&sandbox, &nodes, [Program::new(IMAGE, BINARY), Aaq::program()])?;
        let aaq = Aaq::install(&sandbox).await?;
        let kubevirt = KubeVirt::install(&sandbox, &nodes).await?;
        // So that the garbage collector knows the `AAQ`, and would delete what it owns.
        sandbox.restart_controller_manager()?;
        kubelet.wait_ready("aaq-controller", 2).await?;
        Ok(Self { kubelet, aaq, kubevirt, sandbox })
    }

    fn own(&self, kind: Kind) -> Objects {
        Objects::namespaced(&self.sandbox.admin(), kind, "aaq")
    }

    async fn tollgate(&self, identity: Identity, args: &[&str]) -> Result<Output> {
        let mut command = tokio::process::Command::new(BINARY);
        command.args(args).env("KUBECONFIG", self.sandbox.kubeconfig(identity));
        Ok(command.env_remove("HTTPS_PROXY").env_remove("https_proxy").output().await?)
    }

    async fn stdout(&self, identity: Identity, args: &[&str]) -> Result<String> {
        let output = self.tollgate(identity, args).await?;
        ensure!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }
}

pub async fn tollgate_takes_over_from_a_running_aaq() -> Result<()> {
    let cluster = Cluster::with_aaq().await?;
    let tenants = Tenants::settle(&cluster).await?;
    preflight::tells_what_would_change(&cluster, &tenants).await?;

    // On OpenShift, AAQ's operator makes this too.
    let constraints = cluster.sandbox.serve_openshift_constraints().await?;
    let privileged = json!({"metadata": {"labels": {"aaq.kubevirt.io": ""}}, "allowPrivilegedContainer": true});
    constraints.apply("application-aware-quota", privileged).await?;
    let aaqs: Vec<String> = cluster.kubelet.pods("aaq-controller").into_iter().map(|pod| pod.name).collect();
    tokio::select! {
        outcome = take_over(&cluster, &tenants, &aaqs) => outcome?,
        outcome = never_both(&cluster, &aaqs) => outcome?,
        outcome = never_open(&tenants.team) => outcome?,
    }
    tenants.check_adopted().await?;
    check_nothing_left(&cluster).await?;
    constraints.wait_gone("application-aware-quota").await?;
    an_aaq_in_another_namespace_is_named(&cluster).await?;
    quotas_outlive_the_aaq(&cluster, &tenants).await
}

async fn take_over(cluster: &Cluster, tenants: &Tenants, aaqs: &[String]) -> Result<()> {
    let Cluster { sandbox, kubelet, .. } = cluster;
    // As if our controller's image were slow to pull.
    kubelet.hold("aaq-controller");
    let leaf = async || anyhow::Ok(cluster.own(Kind::SECRET).get("aaq-server-cert").await?["data"].take());
    let aaqs_leaf = leaf().await?;
    let manifests = cluster.stdout(Identity::Nobody, &["manifests", "--image", IMAGE]).await?;
    // AAQ gates its own namespace too, and its controller lasts only long enough to release our operator.
    let labels = json!({"metadata": {"labels": {GATING_LABEL: "true"}}});
    sandbox.objects(Kind::NAMESPACE).patch("aaq", labels).await?;
    let own = cluster.own(Kind::POD);
    eventually("AAQ to gate its own namespace", || async {
        let pod = own.dry_run(PodBuilder::named("probe").json()).await?;
        ensure!(pod["spec"]["schedulingGates"].is_array(), "a pod passed");
        Ok(())
    })
    .await?;
    sandbox.apply_with(&manifests, &["--force-conflicts"]).await?;
    wait_for("our controller's pods to exist", 3 * PATIENCE, || async {
        for pod in own.list().await?.iter().filter(|pod| pod.object_name().starts_with("aaq-operator")) {
            own.patch(pod.object_name(), json!({"spec": {"schedulingGates": null}})).await?;
        }
        let pods = kubelet.pods("aaq-controller");
        ensure!(pods.iter().any(|pod| !aaqs.contains(&pod.name)) && leaf().await? != aaqs_leaf, "{pods:?}");
        Ok(())
    })
    .await?;

    // AAQ's server goes on gating, by now under our certificate.
    eventually("AAQ's server to answer", || tenants.team.create(PodBuilder::named("meanwhile"))).await?;
    ensure!(tenants.team.is_gated("meanwhile").await?);

    kubelet.release("aaq-controller");
    kubelet.wait_ready("aaq-controller", 2).await?;
    cluster.own(Kind::DEPLOYMENT).wait_gone("aaq-server").await?;
    tenants.team.wait_released("meanwhile").await.map(drop)
}

/// Returns only to fail.
async fn never_both(cluster: &Cluster, aaqs: &[String]) -> Result<()> {
    loop {
        let (theirs, ours): (Vec<_>, Vec<_>) =
            cluster.kubelet.pods("aaq-controller").into_iter().partition(|pod| aaqs.contains(&pod.name));
        ensure!(ours.is_empty() || theirs.iter().all(|pod| pod.pids.is_empty()), "{ours:?} exist while {theirs:?} run");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Returns only to fail. A create may be refused while the webhooks change hands, but none gets past the quota.
async fn never_open(team: &Namespace) -> Result<()> {
    let pods = team.objects(Identity::Tenant, Kind::POD);
    loop {
        match pods.dry_run(PodBuilder::generated("huge-").cpu("100").json()).await {
            Ok(pod) if pod["spec"]["schedulingGates"].is_null() => bail!("a pod got past the quota"),
            Ok(_) => {}
            Err(error) => eprintln!("a create failed: {error}"),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn check_nothing_left(cluster: &Cluster) -> Result<()> {
    let sandbox = &cluster.sandbox;
    let roles = Kind::new(RBAC, "Role", "roles");
    for (objects, name) in [
        (sandbox.objects(Kind::CRD), "aaqjobqueueconfigs.aaq.kubevirt.io"),
        (sandbox.objects(Kind::new(RBAC, "ClusterRole", "clusterroles")), "aaq-server"),
        (sandbox.objects(Kind::new(RBAC, "ClusterRoleBinding", "clusterrolebindings")), "aaq-server"),
        (cluster.own(Kind::new("v1", "ServiceAccount", "serviceaccounts")), "aaq-server"),
        (cluster.own(roles), "aaq-server"),
        (cluster.own(roles), "aaq-monitoring"),
        (cluster.own(Kind::CONFIG_MAP), "aaq-config"),
        (cluster.own(Kind::SERVICE), "aaq-prometheus-metrics"),
    ] {
        objects.wait_gone(name).await?;
    }
    let service = cluster.own(Kind::SERVICE).get("aaq-server").await?;
    ensure!(service["spec"]["type"] == "ClusterIP", "the webhooks are still on a node port");
    for (kind, name) in [(Kind::MUTATING_WEBHOOKS, "gating-mutator"), (Kind::VALIDATING_WEBHOOKS, "aaq-validator")] {
        let webhooks = sandbox.objects(kind).get(name).await?["webhooks"].to_string();
        ensure!(!webhooks.contains("/serve-path"), "{name} still has a webhook of AAQ's");
    }
    eventually("the AAQ to report our version", || async {
        let status = sandbox.objects(Kind::AAQ).get("aaq").await?["status"].take();
        ensure!(status["phase"] == "Deployed" && status["observedVersion"] == env!("CARGO_PKG_VERSION"), "{status}");
        ensure!(cluster.kubelet.pods("aaq-server").is_empty(), "AAQ's server still runs");
        Ok(())
    })
    .await
}

async fn an_aaq_in_another_namespace_is_named(Cluster { sandbox, .. }: &Cluster) -> Result<()> {
    let bindings = sandbox.objects(Kind::new(RBAC, "ClusterRoleBinding", "clusterrolebindings"));
    let account = json!({"kind": "ServiceAccount", "namespace": "default", "name": "aaq-server"});
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "aaq-server"});
    bindings.apply("aaq-server", json!({"roleRef": role, "subjects": [account]})).await?;
    let (labels, container) = (json!({"a": "b"}), json!({"name": "aaq-controller", "image": "aaq", "args": ["-v=1"]}));
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
    let deployments = Objects::namespaced(&sandbox.admin(), Kind::DEPLOYMENT, "default");
    deployments.apply("aaq-controller", json!({"spec": spec})).await?;

    let resources = sandbox.objects(Kind::AAQ);
    resources.patch("aaq", json!({"metadata": {"labels": {"look": "again"}}})).await?;
    eventually("the AAQ to name the other namespace", || async {
        let status = resources.get("aaq").await?["status"].to_string();
        ensure!(status.contains("AAQ runs in namespace default"), "{status}");
        Ok(())
    })
    .await?;
    // It lacks AAQ's labels, so it is not a leftover.
    bindings.get("aaq-server").await.map(drop)
}

async fn quotas_outlive_the_aaq(cluster: &Cluster, tenants: &Tenants) -> Result<()> {
    let (resources, maps) = (cluster.sandbox.objects(Kind::AAQ), cluster.own(Kind::CONFIG_MAP));
    // Its going shows that the garbage collector has done its work.
    let owner = controlled_by(&resources.get("aaq").await?);
    maps.apply("canary", json!({"metadata": {"ownerReferences": [owner]}})).await?;
    resources.delete("aaq").await?;
    maps.wait_gone("canary").await?;
    for definition in cluster.sandbox.objects(Kind::CRD).list().await? {
        let meta = &definition["metadata"];
        ensure!([&meta["ownerReferences"], &meta["deletionTimestamp"]] == [&Value::Null; 2], "{meta}");
    }
    tenants.quota.get().await.map(drop)
}

pub fn add(plans: &mut crate::Plans) {
    plans.short.push(tollgate_testkit::own_cluster!(tollgate_takes_over_from_a_running_aaq));
}
