//! A sandbox with nodes, KubeVirt, CDI and Tollgate.

use anyhow::Result;
use tollgate_sandbox::{Cdi, FaultProxy, KubeVirt, Nodes, Sandbox, SandboxOptions, Tollgate, TollgateOptions};

use crate::support::BINARY;

pub struct Cluster {
    pub tollgate: Tollgate,
    /// Between Tollgate and the API server.
    pub proxy: FaultProxy,
    pub nodes: Nodes,
    pub kubevirt: KubeVirt,
    pub cdi: Cdi,
    pub sandbox: Sandbox,
}

impl Cluster {
    pub async fn start(options: SandboxOptions, nodes: usize) -> Result<Self> {
        let sandbox = crate::support::sandbox_with(options).await?;
        let nodes = Nodes::register(&sandbox, nodes).await?;
        let (kubevirt, cdi) = tokio::try_join!(KubeVirt::install(&sandbox, &nodes), Cdi::install(&sandbox, &nodes))?;
        let proxy = FaultProxy::start(&sandbox).await?;
        let options = TollgateOptions { api_server_url: Some(proxy.url()), ..Default::default() };
        let tollgate = Tollgate::start(&sandbox, BINARY, options).await?;
        Ok(Self { tollgate, proxy, nodes, kubevirt, cdi, sandbox })
    }
}
