//! A start that cannot work ends in one line that says what to do.

use anyhow::Result;
use serde_json::json;
use tollgate_sandbox::{
    Fault, FaultProxy, Identity, Port, Requests, Sandbox, SandboxOptions, Tollgate, TollgateOptions,
};

use crate::support::BINARY;

#[track_caller]
fn assert_one_line(output: &str, mentions: &[&str]) {
    let errors: Vec<_> = output.lines().filter(|line| !line.starts_with('{')).collect();
    let [error] = errors[..] else { panic!("not one line: {output}") };
    for mention in mentions {
        assert!(error.contains(mention), "{error:?} does not mention {mention:?}");
    }
}

async fn failure(sandbox: &Sandbox, options: TollgateOptions) -> Result<String> {
    let tollgate = Tollgate::spawn(sandbox, BINARY, options)?;
    assert_eq!(tollgate.wait_exit().await?.code(), Some(1));
    Ok(tollgate.logs())
}

#[test]
fn a_wrong_kubeconfig_is_named() -> Result<()> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("garbled"), "clusters: [\n  - }{\n")?;
    for (file, cause) in [("missing", "missing"), ("garbled", "line 2")] {
        let mut command = std::process::Command::new(BINARY);
        command.env_clear().current_dir(&folder).args(["run", "--kubeconfig", file]);
        let output = command.args(["--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"]).output()?;
        assert_eq!(output.status.code(), Some(1));
        assert_one_line(&String::from_utf8(output.stderr)?, &[cause, "--kubeconfig"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_wrong_context_server_or_role_is_named() -> Result<()> {
    let sandbox = Sandbox::start_with(SandboxOptions { no_scheduler: true, ..Default::default() }).await?;
    let options = TollgateOptions { args: vec!["--context=elsewhere".into()], ..Default::default() };
    assert_one_line(&failure(&sandbox, options).await?, &["elsewhere", "--context"]);

    let closed = Port::reserve()?;
    let address = closed.address().to_string();
    let options = TollgateOptions { api_server_url: Some(format!("https://{address}")), ..Default::default() };
    assert_one_line(&failure(&sandbox, options).await?, &[&address, "kubeconfig"]);

    let options = TollgateOptions { identity: Some(Identity::Nobody), ..Default::default() };
    assert_one_line(&failure(&sandbox, options).await?, &["nobody", "grant"]);

    // Enough to install itself, but not to do its job.
    let groups = ["aaq.kubevirt.io", "tollgate.dev", "kubevirt.io", "coordination.k8s.io", "apiextensions.k8s.io"];
    let more_groups = ["admissionregistration.k8s.io", "rbac.authorization.k8s.io"];
    let core = ["namespaces", "secrets", "configmaps", "events", "resourcequotas", "persistentvolumeclaims"];
    let rules = json!([
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": more_groups, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": core, "verbs": ["*"]},
    ]);
    a_busy_server_is_waited_for(&sandbox).await?;
    sandbox.set_rules(Identity::Tollgate, rules).await?;
    assert_one_line(&failure(&sandbox, TollgateOptions::default()).await?, &["pods", "grant"]);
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
