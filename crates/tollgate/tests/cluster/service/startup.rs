//! A start that cannot work ends in one line that says what to do.

use anyhow::Result;
use serde_json::json;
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
    let _tollgate = Tollgate::start(sandbox, BINARY, options).await?;
    assert_eq!(throttle.hits(), 3);
    Ok(())
}
