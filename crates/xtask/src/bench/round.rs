//! One round of one set-up.
//!
//! Pods stay once they are created. Every set-up takes the shared steps first and in the same order, so
//! each finds the same cluster. Tollgate's own steps then run on a fuller one, which can only count against it.

use super::cost::Reading;
use serde_json::json;
use std::slice;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use tollgate_testkit::{Identity, Namespace, PodBuilder, Quota, UNIT, eventually, map, usage};

use super::figures::{Burst, Figure, Figures, median};
use super::load::Load;
use super::rig::{AMPLE, AMPLE_CPU, Rig, wait_passing};
use super::{Measure, Options};

pub const MEASURES: [Measure; 8] = [
    Measure::Raise,
    Measure::One,
    Measure::Latency,
    Measure::Many,
    Measure::Cluster,
    Measure::Tree,
    Measure::Gated,
    Measure::Memory,
];
const NAMESPACES: usize = 50;
const TEAM: &[(&str, &str)] = &[("team", "bench")];
const SETTLE: Duration = Duration::from_secs(5);

struct Round<'a> {
    rig: &'a Rig,
    figures: &'a mut Figures,
    load: Load,
    /// Pods in one burst.
    burst: usize,
    /// Pods so far.
    created: usize,
}

pub async fn run(rig: &Rig, options: &Options, figures: &mut Figures) -> Result<()> {
    let wants = |measure| options.wants_of(rig.setup, measure);
    let mut round = Round::new(rig, options, figures);

    let (home, quota) = rig.namespace(&[], AMPLE).await?;
    // Opens the connections.
    round.fill(&home, options.pods.div_ceil(20)).await?;
    if wants(Measure::One) {
        round.rate(Burst::One, slice::from_ref(&home), &[]).await?;
    } else if wants(Measure::Latency) {
        round.fill(&home, options.pods).await?;
    }
    if wants(Measure::Latency) {
        round.latency(&home).await?;
    }
    let at_home = round.created as i128 * UNIT;

    if [Measure::Many, Measure::Cluster, Measure::Tree].into_iter().any(wants) {
        let made = try_join_all((0..NAMESPACES).map(|_| rig.namespace(TEAM, AMPLE))).await?;
        let (namespaces, quotas): (Vec<_>, Vec<_>) = made.into_iter().unzip();
        if wants(Measure::Many) {
            round.rate(Burst::Many, &namespaces, &[]).await?;
        }
        if wants(Measure::Cluster) || wants(Measure::Tree) {
            try_join_all(quotas.iter().flatten().map(Quota::delete)).await?;
        }
        // They take turns to go first, since the second finds a fuller cluster.
        let mut wide = [Measure::Cluster, Measure::Tree];
        wide.rotate_left(round.figures.rounds(Figure::Rate(Burst::Tree), rig.setup) % 2);
        for measure in wide.into_iter().filter(|measure| wants(*measure)) {
            match measure {
                Measure::Tree => round.tree(&namespaces).await?,
                _ => round.cluster_quota(&namespaces).await?,
            }
        }
    }
    // A quota that was not counting would make a fine figure.
    if let Some(quota) = quota {
        eventually("the quota to count every pod", || async {
            let used = quota.used().await?.get("pods").copied().unwrap_or_default();
            // Native quota can count a pod twice until its next recount, which is minutes away.
            ensure!(used == at_home || (used > at_home && rig.replicas.is_empty()), "it counts {}", used / UNIT);
            Ok(())
        })
        .await?;
    }
    if wants(Measure::Gated) {
        round.gated().await?;
    }
    if wants(Measure::Memory) {
        round.memory(&home).await?;
    }
    if wants(Measure::Raise) {
        round.raise().await?;
    }
    Ok(())
}

pub async fn run_in_production(rig: &Rig, options: &Options, figures: &mut Figures) -> Result<()> {
    let (mut round, (home, _)) = (Round::new(rig, options, figures), rig.namespace(&[], AMPLE).await?);
    round.fill(&home, options.pods.div_ceil(10)).await?;
    round.load.failed.store(0, Ordering::Relaxed);
    round.rate(Burst::Production, &[home], &[]).await?;
    round.record(Figure::Failed(Burst::Production), round.load.failed.load(Ordering::Relaxed) as f64);
    Ok(())
}

impl<'a> Round<'a> {
    /// The clients are the administrator, whom the API server's flow control leaves alone.
    fn new(rig: &'a Rig, options: &Options, figures: &'a mut Figures) -> Self {
        let clients = rig.servers.iter().map(|server| server.client(Identity::Admin)).chain([rig.sandbox.admin()]);
        let load = Load::spread(clients.collect(), [PodBuilder::generated("app-").cpu("10m").memory("16Mi").padded()]);
        Self { rig, figures, load, burst: options.pods, created: 0 }
    }

    fn record(&mut self, figure: Figure, value: f64) {
        self.figures.record(figure, self.rig.setup, value);
    }

    async fn fill(&mut self, namespace: &Namespace, count: usize) -> Result<()> {
        self.created += count;
        self.load.fill(slice::from_ref(namespace), count).await.map(drop)
    }

    async fn rate(&mut self, burst: Burst, namespaces: &[Namespace], parked: &[&str]) -> Result<()> {
        let start = Reading::once_quiet(self.rig).await?;
        let newest = self.load.fill(namespaces, self.burst).await?;
        let end = self.load.until_schedulable(self.rig, namespaces, &newest, parked).await?;
        self.created += self.burst;
        start.record(&end, (burst, self.burst), self.rig, self.figures);
        Ok(())
    }

    async fn raise(&mut self) -> Result<()> {
        let (namespace, quota) = self.rig.namespace(&[], &[("requests.cpu", "10m")]).await?;
        let namespaces = [namespace];
        let newest = self.load.fill(&namespaces, self.burst + 1).await?;
        // Their events come after a second.
        tokio::time::sleep(Duration::from_secs(1)).await;
        let start = Reading::once_quiet(self.rig).await?;
        quota.context("no quota")?.set_hard(AMPLE).await?;
        let end = self.load.until_schedulable(self.rig, &namespaces, &newest, &[]).await?;
        start.record(&end, (Burst::Raise, self.burst), self.rig, self.figures);
        Ok(())
    }

    async fn latency(&mut self, home: &Namespace) -> Result<()> {
        self.rig.settle(SETTLE).await?;
        let mut samples = Vec::new();
        for _ in 0..self.burst.div_ceil(20) {
            samples.push(self.load.latency(home).await?);
        }
        self.created += samples.len();
        self.record(Figure::Latency, median(&samples));
        Ok(())
    }

    async fn cluster_quota(&mut self, namespaces: &[Namespace]) -> Result<()> {
        let sandbox = &self.rig.sandbox;
        sandbox.allow_cluster_quotas(true).await?;
        let quota = sandbox.cluster_quota("bench", TEAM, AMPLE).await?;
        quota.wait_condition("Enforced", "True").await?;
        self.rate(Burst::Cluster, namespaces, &[]).await?;
        quota.delete().await
    }

    /// A root, two departments and ten teams, all with guarantees.
    async fn tree(&mut self, namespaces: &[Namespace]) -> Result<()> {
        let sandbox = &self.rig.sandbox;
        let root = json!({"namespaceSelector": {"matchLabels": map(TEAM)}, "hard": map(AMPLE)});
        let mut nodes = vec![sandbox.shared_quota("bench", root).await?];
        for (at, members) in namespaces.chunks(NAMESPACES / 2).enumerate() {
            let department = format!("department-{at}");
            let spec = json!({"parent": "bench", "guaranteed": {"requests.cpu": "400k"}});
            nodes.push(sandbox.shared_quota(&department, spec).await?);
            for (at, members) in members.chunks(5).enumerate() {
                let names = Vec::from_iter(members.iter().map(Namespace::name));
                let among = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": names}]});
                let spec =
                    json!({"parent": department, "namespaceSelector": among, "guaranteed": {"requests.cpu": "50k"}});
                nodes.push(sandbox.shared_quota(&format!("{department}-{at}"), spec).await?);
            }
        }
        try_join_all(nodes.iter().map(|node| node.wait_condition("Enforced", "True"))).await?;
        self.rate(Burst::Tree, namespaces, &[]).await?;
        let counted = nodes[0].used().await?.get("pods").copied().unwrap_or_default();
        ensure!(counted > 0, "the tree has counted nothing");
        for node in nodes.iter().rev() {
            node.delete().await?;
        }
        Ok(())
    }

    /// While any pod waits on a quota, newcomers take the gate.
    async fn gated(&mut self) -> Result<()> {
        let (namespace, _) = self.rig.namespace(&[], AMPLE).await?;
        namespace.create_as(Identity::Admin, PodBuilder::named("small").cpu("1").memory("1Mi")).await?;
        let parked = namespace.create_as(Identity::Admin, PodBuilder::named("whole").cpu(AMPLE_CPU)).await?;
        namespace.wait_held(&parked).await?;
        self.created += 2;

        let gated = || async {
            anyhow::Ok(self.rig.replicas[0].metrics().await?.sum("tollgate_admissions_total", &[("outcome", "gated")]))
        };
        let before = gated().await?;
        self.rate(Burst::Gated, slice::from_ref(&namespace), &["whole"]).await?;
        let count = gated().await? - before;
        ensure!(count >= self.burst as f64, "only {count} pods of {} took the gate", self.burst);
        Ok(())
    }

    /// The worse of a process that saw the pods arrive and one that starts with them there.
    async fn memory(&mut self, home: &Namespace) -> Result<()> {
        self.fill(home, (5 * self.burst).saturating_sub(self.created)).await?;
        self.rig.settle(SETTLE).await?;
        let replica = &self.rig.replicas[0];
        let grown = usage::memory(replica.pid());
        replica.stop().await?;
        replica.restart().await?;
        wait_passing(home).await?;
        if let Some((grown, restarted)) = grown.zip(usage::memory(replica.pid())) {
            self.record(Figure::Resident, grown.resident.max(restarted.resident));
            self.record(Figure::Peak, grown.peak.max(restarted.peak));
        }
        Ok(())
    }
}
