//! What most tests begin with.

use anyhow::Result;
use futures::future::LocalBoxFuture;
use tollgate_sandbox::{Identity, Namespace, Quota, Sandbox, Tollgate, TollgateOptions};

pub const BINARY: &str = env!("CARGO_BIN_EXE_tollgate");

/// A control plane with one Tollgate, which leads, and has no rights but those that it asks for.
pub async fn start() -> Result<(Sandbox, Tollgate)> {
    let sandbox = Sandbox::start().await?;
    sandbox.set_rules(Identity::Tollgate, tollgate_service::controller_rules().into()).await?;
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
