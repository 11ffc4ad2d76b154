//! The control plane and the replicas that the faults strike.

use futures::future::try_join_all;
use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;
use tollgate_testkit::{ApiServer, Mischief, Neighbours};

use anyhow::{Result, bail};
use tokio::sync::Mutex;

use super::history::{History, STORE_AS_JSON};
use super::tenants::Tenants;
use tollgate_testkit::{
    Background, Balancer, Cdi, Checkpoint, FaultProxy, KubeVirt, Nodes, Sandbox, SandboxOptions, Tollgate,
    TollgateOptions, wait_for,
};

/// Each has an API server of its own.
pub const REPLICAS: usize = 3;
/// How far two of those are always behind the first.
pub const USUAL_LAG: Duration = Duration::from_millis(20);
/// With room for what all the noisy tenants at once may rightly hold.
const SHARED_CPUS: u32 = 20;
/// In hundredths of its full size. The checker counts everything afresh at each write.
const MISCHIEF_SIZE: usize = 8;

pub struct Replica {
    pub tollgate: Tollgate,
    /// Between this replica and the API server.
    pub proxy: FaultProxy,
    /// Held by the fault that is killing, stopping or freezing it.
    pub process: Mutex<()>,
}

pub struct Stage {
    pub replicas: Vec<Replica>,
    pub tenants: Tenants,
    pub neighbours: Neighbours,
    pub history: History,
    /// Besides the sandbox's own.
    pub api_servers: Vec<ApiServer>,
    pub kubevirt: KubeVirt,
    pub nodes: Nodes,
    pub checkpoint: Checkpoint,
    /// How many faults have used a reserved namespace.
    pub grants: AtomicUsize,
    /// Held by the fault that is restarting one.
    pub api_server: Mutex<()>,
    balancer: Balancer,
    _kubelets: Background,
    pub sandbox: Sandbox,
}

impl Stage {
    pub async fn build(binary: &Path) -> Result<Self> {
        let options = SandboxOptions { api_server_args: vec![STORE_AS_JSON.into()], ..SandboxOptions::default() };
        let sandbox = Sandbox::start_with(options).await?;
        let history = History::record(&sandbox).await?;
        let api_servers = try_join_all((1..REPLICAS).map(|_| sandbox.add_api_server())).await?;
        let nodes = Nodes::register(&sandbox, 2).await?;
        let kubevirt = KubeVirt::install(&sandbox, &nodes).await?;
        // With CDI served, claim limits are the ledger's, and move whenever a namespace is gated or ungated.
        Cdi::install(&sandbox, &nodes).await?;
        let balancer = Balancer::start().await?;
        let mut replicas = Vec::new();
        for api_server in [sandbox.address()].into_iter().chain(api_servers.iter().map(ApiServer::address)) {
            let proxy = FaultProxy::before(&sandbox, api_server).await?;
            let options = TollgateOptions {
                webhook_url: Some(balancer.url()),
                api_server_url: Some(proxy.url()),
                ..TollgateOptions::default()
            };
            replicas.push(Replica { tollgate: Tollgate::spawn(&sandbox, binary, options)?, proxy, process: ().into() });
        }
        balancer.set_endpoints(replicas.iter().map(|replica| replica.tollgate.webhook_address()));
        for replica in &replicas {
            replica.tollgate.wait_ready().await?;
        }
        let tenants = Tenants::create(&sandbox, &api_servers).await?;
        let neighbours = Neighbours::settle(&sandbox, SHARED_CPUS, &Mischief::ALL, MISCHIEF_SIZE).await?;
        api_servers.iter().for_each(|server| server.set_lag(USUAL_LAG));
        Ok(Self {
            replicas,
            tenants,
            neighbours,
            api_servers,
            history,
            kubevirt,
            checkpoint: Checkpoint::before_storage(&sandbox).await?,
            grants: AtomicUsize::new(0),
            api_server: ().into(),
            balancer,
            _kubelets: nodes.run_all(),
            nodes,
            sandbox,
        })
    }

    /// The running replica that the Lease names, if the API server is there to say.
    pub async fn leader(&self) -> Option<usize> {
        for (index, replica) in self.replicas.iter().enumerate() {
            if replica.tollgate.exit_status().is_none() && replica.tollgate.is_leader().await.ok()? {
                return Some(index);
            }
        }
        None
    }

    /// Sends new connections only to the replicas that no fault holds, as a Service soon would.
    pub fn route(&self) {
        let free = self.replicas.iter().filter(|replica| replica.process.try_lock().is_ok());
        self.balancer.set_endpoints(free.map(|replica| replica.tollgate.webhook_address()));
    }

    /// Waits until a replica leads and has caught up. Also restarts, and reports, any that has ended by itself.
    pub async fn recover(&self) -> Result<Vec<String>> {
        let mut deaths = Vec::new();
        for Replica { tollgate, proxy, .. } in &self.replicas {
            proxy.clear_log();
            if let Some(status) = tollgate.exit_status() {
                deaths.push(format!("a replica ended by itself ({status})\n{}", tollgate.log_tail()));
                tollgate.restart().await?;
            }
        }
        wait_for("a replica to lead", Duration::from_secs(90), || async {
            match self.leader().await {
                Some(index) if self.replicas[index].tollgate.metrics().await?.sum("tollgate_leader", &[]) > 0.0 => {
                    Ok(())
                }
                Some(index) => bail!("replica {index} holds the Lease, and has not caught up"),
                None => bail!("the Lease names no running replica"),
            }
        })
        .await?;
        Ok(deaths)
    }

    pub fn save_logs(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        for (index, replica) in self.replicas.iter().enumerate() {
            fs::write(folder.join(format!("replica-{index}.log")), replica.tollgate.logs())?;
        }
        Ok(fs::write(folder.join("history.txt"), self.history.dump())?)
    }
}
