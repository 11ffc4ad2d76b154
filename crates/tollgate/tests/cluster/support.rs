//! What most tests begin with.

use anyhow::Result;
use serde_json::json;
use tollgate_api::kind::Kind as ApiKind;
use tollgate_api::rbac;
use tollgate_install::standalone::Standalone;
use tollgate_kube::installer::Installer;
use tollgate_testkit::{Identity, Kind, Namespace, Objects, Quota, Sandbox, SandboxOptions, Tollgate, TollgateOptions};

pub use crate::common::program::BINARY;

/// A control plane on which Tollgate has the roles that the operator gives it, and what standing alone adds.
pub async fn sandbox() -> Result<Sandbox> {
    sandbox_with(SandboxOptions::default()).await
}

pub async fn sandbox_with(options: SandboxOptions) -> Result<Sandbox> {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let mut rules = rbac::controller()
        .and(rbac::following())
        .and(rbac::metering())
        .and(Standalone::at(Default::default()).rights());
    if ["TOLLGATE_RELEASED", "TOLLGATE_RECORD"].iter().any(|released| std::env::var_os(released).is_some()) {
        // The last release replaces what this one applies.
        let replaced =
            [ApiKind::CRD, ApiKind::MUTATING, ApiKind::VALIDATING, ApiKind::CLUSTER_ROLE, ApiKind::FLOW_SCHEMA];
        rules.cluster.extend(replaced.map(|kind| rbac::rule(kind, &["update"])));
        rules.cluster.push(rbac::rule(ApiKind::AAQ, &["patch"]));
    }
    let sandbox = Sandbox::start_with(options).await?;
    let local = |kind, plural| Objects::namespaced(&sandbox.admin(), Kind::new(RBAC, kind, plural), "aaq");
    let subject = json!({"kind": "User", "name": Identity::Tollgate.user()});
    let binding = json!({"roleRef": {"kind": "Role", "name": "tollgate"}, "subjects": [subject]});
    sandbox.objects(Kind::NAMESPACE).apply("aaq", json!({})).await?;
    local("Role", "roles").apply("tollgate", json!({"rules": rules.local})).await?;
    local("RoleBinding", "rolebindings").apply("tollgate", binding).await?;
    sandbox.set_rules(Identity::Tollgate, json!(rules.cluster)).await?;
    Ok(sandbox)
}

/// The flags for a Lease that lasts `lease` seconds, and for writes that land within `write`.
pub fn timing(lease: u8, write: u8) -> Vec<String> {
    vec![format!("--unsafe-timing={lease},{write}")]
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

/// Fails unless the API server has refused with these words.
pub fn refused<T>(outcome: Result<T>, cause: &str) -> Result<()> {
    let message = tollgate_testkit::refusal(outcome)?.message;
    anyhow::ensure!(message.contains(cause), "{message:?} does not say {cause:?}");
    Ok(())
}

/// `usual`, unless `TOLLGATE_ROUNDS` asks for a longer run.
pub fn rounds(usual: u64) -> Result<std::ops::Range<u64>> {
    Ok(0..std::env::var("TOLLGATE_ROUNDS").map_or(Ok(usual), |count| count.parse())?)
}

/// A gated namespace in which a quota named `quota` is in force.
pub async fn limited(sandbox: &Sandbox, prefix: &str, hard: &[(&str, &str)]) -> Result<(Namespace, Quota)> {
    let namespace = sandbox.gated_namespace(prefix).await?;
    let quota = namespace.quota("quota", hard).await?;
    quota.wait_status().await?;
    Ok((namespace, quota))
}
