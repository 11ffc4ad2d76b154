//! Replicas behind one address, each with a fault proxy of its own in front of the API server.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tollgate_testkit::{
    Balancer, FaultProxy, Kind, Namespace, PATIENCE, Requests, Sandbox, Tollgate, TollgateOptions, wait_for,
};

use tollgate_testkit::harness::Fixture;

use crate::support::{BINARY, enable_cluster_quotas};

/// A priority class that goes before pods without one.
pub const URGENT: &str = "urgent";

pub struct Replica {
    pub process: Tollgate,
    pub proxy: FaultProxy,
}

pub struct Fleet {
    pub replicas: Vec<Replica>,
    pub balancer: Balancer,
    /// Gated, and without quotas.
    probes: Namespace,
    pub sandbox: Sandbox,
}

/// Lifts, and the writes that fence them.
pub fn pod_writes() -> Requests {
    Requests::writes().of("pods")
}

pub fn pod_watches() -> Requests {
    Requests::watches().of("pods")
}

impl Fleet {
    /// The first replica leads.
    pub async fn start(size: usize, args: Vec<String>) -> Result<Self> {
        let sandbox = crate::support::sandbox().await?;
        let balancer = Balancer::start().await?;
        let mut replicas: Vec<Replica> = Vec::new();
        for _ in 0..size {
            let proxy = FaultProxy::start(&sandbox).await?;
            let options = TollgateOptions {
                webhook_url: Some(balancer.url()),
                api_server_url: Some(proxy.url()),
                args: args.clone(),
                ..Default::default()
            };
            replicas.push(Replica { process: Tollgate::spawn(&sandbox, BINARY, options)?, proxy });
            balancer.set_endpoints(replicas.iter().map(|replica| replica.process.webhook_address()));
            for replica in &replicas {
                replica.process.wait_ready().await?;
            }
        }
        replicas[0].wait_leading().await?;
        sandbox.objects(Kind::PRIORITY_CLASS).apply(URGENT, json!({"value": 1000})).await?;
        enable_cluster_quotas(&sandbox).await?;
        let probes = sandbox.gated_namespace("probes").await?;
        Ok(Self { replicas, balancer, probes, sandbox })
    }

    /// The leader and a follower.
    pub async fn roles(&self) -> Result<(&Replica, &Replica)> {
        let (mut leader, mut follower) = (None, None);
        for replica in &self.replicas {
            *(if replica.process.is_leader().await? { &mut leader } else { &mut follower }) = Some(replica);
        }
        leader.zip(follower).context("the Lease names no replica")
    }

    /// Sends every webhook call to this replica.
    pub async fn route_to(&self, replica: &Replica) -> Result<()> {
        self.balancer.set_endpoints([replica.process.webhook_address()]);
        self.balancer.drop_connections();
        self.probes.wait_gating().await
    }
}

impl Fixture for Fleet {
    /// Fails if a replica has exited or a task of one has panicked.
    async fn restore(&self) -> Result<()> {
        for Replica { process, proxy } in &self.replicas {
            proxy.heal();
            ensure!(process.exit_status().is_none(), "a replica exited with {:?}", process.exit_status());
            ensure!(!process.logs().contains("panicked"), "a task panicked");
        }
        self.balancer.set_endpoints(self.replicas.iter().map(|replica| replica.process.webhook_address()));
        Ok(())
    }
}

impl Replica {
    /// Whether it believes that it leads and has caught up.
    pub async fn is_leading(&self) -> Result<bool> {
        Ok(self.process.metrics().await?.get("tollgate_leader", &[]).context("no tollgate_leader")? == 1.0)
    }

    pub async fn wait_leading(&self) -> Result<()> {
        self.wait_role(true, 2 * PATIENCE).await
    }

    pub async fn wait_following(&self) -> Result<()> {
        self.wait_role(false, PATIENCE).await
    }

    async fn wait_role(&self, leading: bool, patience: Duration) -> Result<()> {
        wait_for(if leading { "the replica to lead" } else { "the replica to follow" }, patience, || async {
            ensure!(self.is_leading().await? == leading, "it does not");
            Ok(())
        })
        .await
    }
}
