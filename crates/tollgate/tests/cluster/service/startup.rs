//! A start that cannot work ends in one line that says what to do.

use anyhow::Result;
use anyhow::ensure;
use serde_json::json;
use tollgate_testkit::eventually;
use tollgate_testkit::{Fault, FaultProxy, Identity, Port, Requests, Sandbox, Tollgate, TollgateOptions};

use crate::common::program::assert_one_line;
use crate::support::BINARY;

async fn failure(sandbox: &Sandbox, options: TollgateOptions) -> Result<String> {
    let tollgate = Tollgate::spawn(sandbox, BINARY, options)?;
    assert_eq!(tollgate.wait_exit().await?.code(), Some(1));
    Ok(tollgate.logs())
}

pub async fn a_wrong_context_server_or_role_is_named(sandbox: &Sandbox) -> Result<()> {
    let options = TollgateOptions { args: vec!["--context=elsewhere".into()], ..Default::default() };
    assert_one_line(&failure(sandbox, options).await?, &["elsewhere", "--context"]);

    let closed = Port::reserve()?;
    let address = closed.address().to_string();
    let options = TollgateOptions { api_server_url: Some(format!("https://{address}")), ..Default::default() };
    assert_one_line(&failure(sandbox, options).await?, &[&address, "kubeconfig"]);

    in_a_pod_the_server_is_waited_for(sandbox, &address).await?;

    let options = TollgateOptions { identity: Some(Identity::Nobody), ..Default::default() };
    assert_one_line(&failure(sandbox, options).await?, &["nobody", "grant"]);

    // Enough to install itself, but not to do its job.
    let groups = ["aaq.kubevirt.io", "tollgate.dev", "kubevirt.io", "coordination.k8s.io", "apiextensions.k8s.io"];
    let more_groups = ["admissionregistration.k8s.io", "rbac.authorization.k8s.io"];
    let core = ["namespaces", "secrets", "configmaps", "events", "resourcequotas", "persistentvolumeclaims"];
    let rules = json!([
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": more_groups, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": core, "verbs": ["*"]},
    ]);
    a_busy_server_is_waited_for(sandbox).await?;
    sandbox.set_rules(Identity::Tollgate, rules).await?;
    assert_one_line(&failure(sandbox, TollgateOptions::default()).await?, &["pods", "grant"]);
    Ok(())
}

async fn a_busy_server_is_waited_for(sandbox: &Sandbox) -> Result<()> {
    let proxy = FaultProxy::start(sandbox).await?;
    let throttle = proxy.inject_times(Requests::all(), Fault::Throttle, 3);
    let options = TollgateOptions { api_server_url: Some(proxy.url()), ..Default::default() };
    let began = std::time::Instant::now();
    let _tollgate = Tollgate::start(sandbox, BINARY, options).await?;
    assert_eq!(throttle.hits(), 3);
    // The pauses of its own would come to under a second.
    assert!(began.elapsed().as_secs() >= 3, "it did not honour Retry-After");
    Ok(())
}

async fn in_a_pod_the_server_is_waited_for(sandbox: &Sandbox, closed: &str) -> Result<()> {
    let env = vec![("KUBERNETES_SERVICE_HOST".into(), "127.0.0.1".into())];
    let options = TollgateOptions { api_server_url: Some(format!("https://{closed}")), env, ..Default::default() };
    let tollgate = Tollgate::spawn(sandbox, BINARY, options)?;
    eventually("it to try again and again", || async {
        ensure!(tollgate.logs().matches("waiting for the API server").count() > 2, "{}", tollgate.logs());
        Ok(())
    })
    .await?;
    assert_eq!([tollgate.get("/healthz").await?.0, tollgate.get("/readyz").await?.0], [200, 503]);
    Ok(())
}
