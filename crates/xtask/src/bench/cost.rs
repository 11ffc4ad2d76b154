//! What one burst costs the cluster and Tollgate.

use std::time::{Duration, Instant};

use anyhow::Result;
use tollgate_testkit::{ApiServer, Tollgate, usage};

use super::figures::{Burst, Figure, Figures};
use super::rig::Rig;

const SETTLE: Duration = Duration::from_secs(5);

/// The counters at one moment.
pub struct Reading {
    at: Instant,
    revision: u64,
    servers: Option<f64>,
    replicas: Option<f64>,
}

impl Reading {
    pub async fn once_quiet(rig: &Rig) -> Result<Self> {
        rig.settle(SETTLE).await?;
        Ok(Self { at: Instant::now(), ..Self::now(rig).await? })
    }

    pub async fn now(rig: &Rig) -> Result<Self> {
        let servers = rig.servers.iter().map(ApiServer::pid).chain([rig.sandbox.api_server_pid()?]);
        Ok(Self {
            at: Instant::now(),
            servers: servers.map(usage::cpu_millis).sum(),
            replicas: rig.replicas.iter().map(Tollgate::pid).map(usage::cpu_millis).sum(),
            revision: rig.sandbox.etcd_revision().await?,
        })
    }

    pub fn record(&self, end: &Self, (burst, pods): (Burst, usize), rig: &Rig, figures: &mut Figures) {
        let (pods, mut record) = (pods as f64, |figure, value| figures.record(figure, rig.setup, value));
        record(Figure::Rate(burst), pods / (end.at - self.at).as_secs_f64());
        record(Figure::Writes(burst), (end.revision - self.revision) as f64 / pods);
        let each = |before: Option<f64>, after: Option<f64>| Some((after? - before?) / pods);
        each(self.servers, end.servers).into_iter().for_each(|millis| record(Figure::ServerCpu(burst), millis));
        let own = each(self.replicas, end.replicas).filter(|_| !rig.replicas.is_empty());
        own.into_iter().for_each(|millis| record(Figure::Cpu(burst), millis));
    }
}
