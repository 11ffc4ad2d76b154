//! What every command that reaches a cluster has in common.

use anyhow::Result;
use std::path::PathBuf;
use tollgate_service::Access;

#[derive(clap::Args)]
pub struct Connection {
    /// The kubeconfig file [default: KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl From<Connection> for Access {
    fn from(Connection { kubeconfig, context }: Connection) -> Self {
        Self { kubeconfig, context }
    }
}

/// On one thread. One engine makes every decision, so more would only add hand-offs to each request.
pub fn block_on<T>(task: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(task)
}
