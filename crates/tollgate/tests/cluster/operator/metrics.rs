//! Who may read the figures of quotas.

use anyhow::{Result, ensure};
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tollgate_testkit::{Identity, Kind, Objects, RunningPod, eventually, text};

use super::{CONTROLLER, Installed};
use crate::support::limited;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// A client with connections of its own to a replica's TLS port.
pub async fn client_for(pod: &RunningPod, name: &str, bundle: &Value, token: Option<&str>) -> Result<kube::Client> {
    let cluster = json!({"server": format!("https://{}:8443", pod.ip), "tls-server-name": name, "certificate-authority-data": bundle});
    let file = json!({
        "clusters": [{"name": "replica", "cluster": cluster}],
        "users": [{"name": "caller", "user": {"token": token}}],
        "contexts": [{"name": "replica", "context": {"cluster": "replica", "user": "caller"}}],
        "current-context": "replica",
    });
    let mut config = kube::Config::from_custom_kubeconfig(serde_json::from_value(file)?, &Default::default()).await?;
    // The user's proxy cannot reach our loopback.
    config.proxy_url = None;
    Ok(config.try_into()?)
}

/// Scrapes every replica as the ServiceMonitor says.
pub async fn check_guarded(installed: &Installed, server_name: &str, bundle: &str) -> Result<()> {
    let (sandbox, bundle) = (&installed.sandbox, json!(ByteString(bundle.into())));
    let (team, _) = limited(sandbox, "private", &[("pods", "7")]).await?;
    let token = sandbox.kubectl(Identity::Admin, &["-n", team.name(), "create", "token", "default"]).await?.stdout;
    let scrape = async |token| {
        let mut all = Vec::new();
        for pod in installed.kubelet.pods(CONTROLLER) {
            let answer = client_for(&pod, server_name, &bundle, token)
                .await?
                .send(http::Request::get("/metrics").body(Vec::new().into())?)
                .await?;
            all.push((answer.status().as_u16(), String::from_utf8(answer.into_body().collect_bytes().await?.into())?));
        }
        anyhow::Ok(all)
    };
    for (token, code) in [(None, 401), (Some("forged"), 401), (Some(token.trim()), 403)] {
        let answers = scrape(token).await?;
        ensure!(answers.iter().all(|(answered, text)| *answered == code && !text.contains("tollgate_")), "{answers:?}");
    }
    for pod in installed.kubelet.pods(CONTROLLER) {
        let (_, open) = pod.get(8080, "/metrics").await?;
        ensure!(open.contains("tollgate_leader") && !open.contains("resourcequota="), "any pod can read:\n{open}");
    }

    let all = |kind, plural| Objects::cluster(&sandbox.admin(), Kind::new(RBAC, kind, plural));
    let role = all("ClusterRole", "clusterroles")
        .apply("scrape", json!({"rules": [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}]}))
        .await?;
    let account = json!({"kind": "ServiceAccount", "namespace": team.name(), "name": "default"});
    let binding =
        json!({"roleRef": {"kind": "ClusterRole", "name": text(&role["metadata"]["name"])}, "subjects": [account]});
    all("ClusterRoleBinding", "clusterrolebindings").apply("scrape", binding).await?;
    eventually("the account to see the quota", || async {
        let answers = scrape(Some(token.trim())).await?;
        ensure!(answers.iter().any(|(_, text)| text.contains(team.name())), "{answers:.200?}");
        Ok(())
    })
    .await
}
