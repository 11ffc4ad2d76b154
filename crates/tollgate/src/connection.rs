//! What every command that reaches a cluster has in common.

use crate::flags;
use anyhow::Result;
use std::path::PathBuf;
use tollgate_insight::live::{Scope, find_own_namespace};
use tollgate_kube::{Access, Cluster};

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

/// The cluster, and the part of it that a view reads.
#[derive(clap::Args)]
pub struct Selection {
    /// The namespace [default: that of the kubeconfig's context]
    #[arg(long, short, value_name = "NAME", value_parser = flags::namespace)]
    pub namespace: Option<String>,
    /// All namespaces, whatever -n says
    #[arg(long, short = 'A')]
    pub all_namespaces: bool,
    /// The namespace that Tollgate runs in [default: that of its Lease, or aaq]
    #[arg(long, value_name = "NAME", value_parser = flags::namespace)]
    tollgate_namespace: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Selection {
    pub async fn connect(self) -> Result<(Cluster, Scope)> {
        let cluster = Cluster::connect(&self.connection.into()).await?;
        let namespace = self.namespace.unwrap_or_else(|| cluster.default_namespace.clone());
        let namespace = (!self.all_namespaces).then_some(namespace);
        let own_namespace = match self.tollgate_namespace {
            Some(given) => given,
            None => find_own_namespace(&cluster).await,
        };
        Ok((cluster, Scope { namespace, own_namespace }))
    }
}
