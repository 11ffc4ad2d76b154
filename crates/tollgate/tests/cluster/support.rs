//! What most tests begin with.

use anyhow::Result;
use futures::future::LocalBoxFuture;
use serde_json::json;
use tollgate_sandbox::{Identity, Kind, Namespace, Objects, Quota, Sandbox, SandboxOptions, Tollgate, TollgateOptions};
use tollgate_service::install::rbac;

pub const BINARY: &str = env!("CARGO_BIN_EXE_tollgate");

/// A control plane on which Tollgate has the roles that the operator gives it, and what standing alone adds.
pub async fn sandbox() -> Result<Sandbox> {
    sandbox_with(SandboxOptions::default()).await
}

pub async fn sandbox_with(options: SandboxOptions) -> Result<Sandbox> {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let (sandbox, rules) = (Sandbox::start_with(options).await?, rbac::needed(true));
    let local = |kind, plural| Objects::namespaced(&sandbox.admin(), Kind::new(RBAC, kind, plural), "aaq");
    let subject = json!({"kind": "User", "name": Identity::Tollgate.user()});
    let binding = json!({"roleRef": {"kind": "Role", "name": "tollgate"}, "subjects": [subject]});
    sandbox.objects(Kind::NAMESPACE).apply("aaq", json!({})).await?;
    local("Role", "roles").apply("tollgate", json!({"rules": rules.local})).await?;
    local("RoleBinding", "rolebindings").apply("tollgate", binding).await?;
    sandbox.set_rules(Identity::Tollgate, rules.cluster.into()).await?;
    Ok(sandbox)
}

/// Such a control plane with one Tollgate, which leads.
pub async fn start() -> Result<(Sandbox, Tollgate)> {
    let sandbox = sandbox().await?;
    let tollgate = Tollgate::start(&sandbox, BINARY, TollgateOptions::default()).await?;
    Ok((sandbox, tollgate))
}

/// Switches cluster quotas on, and waits until Tollgate knows.
pub async fn enable_cluster_quotas(sandbox: &Sandbox) -> Result<()> {
    sandbox.allow_cluster_quotas(true).await?;
    let probe = sandbox.cluster_quota("probe", &[("probe", "none")], &[("pods", "1")]).await?;
    probe.wait_condition("Enforced", "True").await?;
    probe.delete().await
}

/// Builds the future in a stack frame of its own. A debug build would keep room for all of them in the caller's.
pub fn on_the_heap<'a, F: Future + 'a>(make: impl FnOnce() -> F) -> LocalBoxFuture<'a, F::Output> {
    Box::pin(make())
}

/// Runs scenarios at the same time, each with the same argument, and reports by name all that fail.
macro_rules! concurrently {
    ($argument:expr => $($scenario:path),+ $(,)?) => {{
        let runs = [$($crate::support::on_the_heap(|| async {
            $scenario($argument).await.err().map(|error| format!("{}: {error:#}", stringify!($scenario)))
        })),+];
        let failures: Vec<String> = futures::future::join_all(runs).await.into_iter().flatten().collect();
        if failures.is_empty() { Ok(()) } else { Err(anyhow::anyhow!(failures.join("\n"))) }
    }};
}
pub(crate) use concurrently;

/// A gated namespace in which a quota named `quota` is in force.
pub async fn limited(sandbox: &Sandbox, prefix: &str, hard: &[(&str, &str)]) -> Result<(Namespace, Quota)> {
    let namespace = sandbox.gated_namespace(prefix).await?;
    let quota = namespace.quota("quota", hard).await?;
    quota.wait_status().await?;
    Ok((namespace, quota))
}
