//! A release's life on a real control plane, with the `AAQ` derived from a `HyperConverged` object.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{Identity, Kind, PATIENCE, PodBuilder, Program, Sandbox, tool, wait_for};

use crate::common::hyperconverged::NAME;
use crate::common::program::{VERSION, printed};
use crate::hyperconverged;
use crate::operator::Installed;
use crate::support::{BINARY, limited};
use tollgate_xtask::chart::CHART;

const NAMESPACE: &str = "quota-system";

async fn helm(sandbox: &Sandbox, args: &[&str]) -> Result<String> {
    let mut helm = Command::new(tool("helm")?);
    helm.args(args).args(["--namespace", NAMESPACE, "--timeout", "3m"]);
    helm.arg("--kubeconfig").arg(sandbox.kubeconfig(Identity::Admin));
    // The user's proxy cannot reach our loopback, and their cache is not for a throwaway cluster.
    helm.env_remove("HTTPS_PROXY").env_remove("https_proxy").env("KUBECACHEDIR", sandbox.folder().join("helm"));
    tokio::task::spawn_blocking(move || printed(&mut helm)).await?
}

pub async fn a_release_installs_upgrades_and_leaves_nothing_stuck() -> Result<()> {
    tool("helm")?;
    let installed = Installed::empty([Program::new("tollgate:next", BINARY)]).await?;
    let Installed { sandbox, kubelet, .. } = &installed;
    sandbox.namespace_named(NAMESPACE, &[("pod-security.kubernetes.io/enforce", "restricted")]).await?;
    let source = hyperconverged::serve(sandbox, "v1beta1", NAMESPACE).await?;
    source.apply(NAME, json!({"spec": {"enableApplicationAwareQuota": true}})).await?;

    helm(sandbox, &["install", "tollgate", CHART, "--set", "hyperconverged=true"]).await?;
    installed.wait_deployed(VERSION).await?;
    let (team, quota) = limited(sandbox, "team", &[("requests.cpu", "1")]).await?;
    let big = team.create(PodBuilder::named("big").cpu("2")).await?;
    team.wait_held(&big).await?;

    let before = kubelet.wait_ready("aaq-controller", 2).await?;
    helm(sandbox, &["upgrade", "tollgate", CHART, "--reuse-values", "--set", "image.tag=next"]).await?;
    wait_for("the replicas to be replaced", 4 * PATIENCE, || async {
        let now = kubelet.pods("aaq-controller");
        ensure!(now.iter().all(|pod| before.iter().all(|old| old.name != pod.name)), "{now:?}");
        Ok(())
    })
    .await?;
    installed.wait_deployed(VERSION).await?;
    ensure!(team.is_gated(&big).await?, "the upgrade released a pod that does not fit");

    helm(sandbox, &["uninstall", "tollgate"]).await?;
    ensure!(!team.is_gated(&big).await?, "a pod still waits");
    assert_eq!(quota.get().await?["spec"]["hard"]["requests.cpu"], "1");
    assert_eq!(sandbox.objects(Kind::AAQ).list().await?.len(), 0);
    let parts = [
        tollgate_install::inventory::applied(),
        tollgate_install::inventory::operated(),
        tollgate_install::inventory::webhook_configurations().into(),
    ]
    .concat();
    let hook = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/tollgate-uninstall".to_owned();
    for path in parts.iter().map(|part| part.path(NAMESPACE)).chain([hook]) {
        let answer = sandbox.admin().request_text(http::Request::get(&path).body(Vec::new())?).await;
        ensure!(matches!(&answer, Err(kube::Error::Api(status)) if status.code == 404), "{path} is left: {answer:?}");
    }
    Ok(())
}

pub fn add(plans: &mut crate::Plans) {
    plans.long.push(tollgate_testkit::own_cluster!(a_release_installs_upgrades_and_leaves_nothing_stuck));
}
