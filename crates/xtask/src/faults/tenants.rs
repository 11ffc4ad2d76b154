//! The run's namespaces and quotas, and what administrators do to them.

use super::checker::{KEEP_ROOM_FOR, NAMESPACE_PREFIX, REPLICAS, TREE_PREFIX};
use serde_json::{Value, json};
use std::time::Duration;
use tollgate_testkit::ApiServer;

use anyhow::Result;
use fastrand::Rng;
use futures::future::try_join_all;
use tokio::time::sleep;

use tollgate_testkit::{
    GATING_LABEL, Identity, Kind, Named, Namespace, PodBuilder, Quota, Sandbox, claim_of, eventually, wait_for,
};

/// The storage class of every claim.
pub const CLASS: &str = "elastic";
const TEAM: &str = "team";
/// The teams, each with a cluster quota, that changing namespaces move between.
const TEAMS: [&str; 2] = ["red", "blue"];
/// The size of a namespace's own quota at the start.
const OWN_PODS: u32 = 5;

pub struct Tenants {
    /// Nothing about these ever changes, so the checker allows for nothing. The first has a quota of its own,
    /// the last two share a cluster quota, and the one in the middle is under both kinds.
    steady: Vec<Namespace>,
    /// Their limits, teams and gating change.
    changing: Vec<Namespace>,
    /// Room for one pod each, kept free for the faults that need a grant.
    pub reserved: Vec<Namespace>,
    /// Has the groups and the replicated workload, under a limit that never changes.
    pub crews: Namespace,
    pub replicated: Value,
    /// The teams of a tree, which lend each other room.
    pub sharers: Vec<Namespace>,
    /// The steady and the changing ones, through each API server.
    busy: Vec<Namespace>,
}

/// Limits for about `pods` of the run's pods, and the VMs and claims that go with them.
fn limits(pods: u32) -> [(&'static str, String); 6] {
    [
        ("pods", pods.to_string()),
        ("requests.cpu", (pods * 3 / 2).to_string()),
        ("requests.instances/vmi", pods.div_ceil(3).to_string()),
        ("requests.cpu/vmi", (pods * 2 / 3).to_string()),
        ("persistentvolumeclaims", (pods * 2 / 3).to_string()),
        ("requests.storage", format!("{pods}Gi")),
    ]
}

async fn set_quota(namespace: &Namespace, pods: u32) -> Result<Quota> {
    namespace.quota("own", &limits(pods).each_ref().map(|(name, amount)| (*name, amount.as_str()))).await
}

async fn set_team_quota(sandbox: &Sandbox, team: &str, pods: u32) -> Result<Quota> {
    let limits = limits(pods);
    sandbox
        .cluster_quota(team, &[(TEAM, team)], &limits.each_ref().map(|(name, amount)| (*name, amount.as_str())))
        .await
}

async fn namespaces(sandbox: &Sandbox, prefix: &str, teams: &[&str]) -> Result<Vec<Namespace>> {
    try_join_all(teams.iter().map(|team| async move {
        let namespace = sandbox.namespace(prefix, &[(GATING_LABEL, "true"), (TEAM, team)]).await?;
        namespace.wait_gating().await.map(|()| namespace)
    }))
    .await
}

/// A root of 8 CPUs: 4 for a department of two teams, and 4 for a third team.
async fn plant_tree(sandbox: &Sandbox) -> Result<Vec<Namespace>> {
    let mut teams = Vec::new();
    for path in [&["campus", "research", "vision"][..], &["campus", "research", "speech"], &["campus", "shop"]] {
        let labels = Vec::from_iter(path.iter().chain(&[GATING_LABEL]).map(|label| (*label, "true")));
        teams.push(sandbox.namespace(TREE_PREFIX, &labels).await?);
    }
    for (name, parent, hard, guaranteed) in [
        ("campus", None, 8, 8),
        ("research", Some("campus"), 7, 4),
        ("vision", Some("research"), 6, 2),
        ("speech", Some("research"), 6, 2),
        ("shop", Some("campus"), 8, 4),
    ] {
        let [hard, guaranteed] = [hard, guaranteed].map(|cpus| json!({"requests.cpu": cpus}));
        let selector = json!({"matchLabels": {name: "true"}});
        let spec = json!({"parent": parent, "namespaceSelector": selector, "hard": hard, "guaranteed": guaranteed});
        sandbox.shared_quota(name, spec).await?.wait_status().await?;
    }
    try_join_all(teams.iter().map(Namespace::wait_gating)).await.map(|_| teams)
}

impl Tenants {
    pub async fn create(sandbox: &Sandbox, api_servers: &[ApiServer]) -> Result<Self> {
        sandbox.allow_cluster_quotas(true).await?;
        sandbox.expandable_class(CLASS).await?;
        let steady = namespaces(sandbox, "steady", &["none", "steady", "steady"]).await?;
        let changing = namespaces(sandbox, "changing", &["red", "red", "blue"]).await?;
        let reserved = namespaces(sandbox, "reserved", &["none", "none"]).await?;
        let queue = json!({"keepRoomFor": format!("{}s", KEEP_ROOM_FOR.as_secs())});
        let config = json!({"spec": {"queue": queue, "reclaim": {"minimumRun": "2s"}}});
        sandbox.objects(Kind::TOLLGATE_CONFIG).apply("tollgate", config).await?;
        let crews = sandbox.gated_namespace(NAMESPACE_PREFIX).await?;
        let template = json!({"metadata": {"labels": {"app": "none"}}, "spec": PodBuilder::named("").json()["spec"]});
        let owners =
            crews.objects(Identity::Tenant, Kind::new("v1", "ReplicationController", "replicationcontrollers"));
        let replicated = owners.apply("app", json!({"spec": {"replicas": REPLICAS, "template": template}})).await?;
        let mut quotas = vec![crews.quota("own", &[("requests.cpu", "6")]).await?];
        for namespace in steady[..2].iter().chain(&changing) {
            quotas.push(set_quota(namespace, OWN_PODS).await?);
        }
        for namespace in &reserved {
            quotas.push(namespace.quota("own", &[("pods", "1")]).await?);
        }
        for team in TEAMS.into_iter().chain(["steady"]) {
            quotas.push(set_team_quota(sandbox, team, 8).await?);
        }
        try_join_all(quotas.iter().map(|quota| quota.wait_status())).await?;
        let ways =
            |own: &Namespace| api_servers.iter().map(|server| own.via(server)).chain([own.clone()]).collect::<Vec<_>>();
        Ok(Self {
            busy: steady.iter().chain(&changing).flat_map(ways).collect(),
            steady,
            changing,
            reserved,
            crews,
            replicated,
            sharers: plant_tree(sandbox).await?,
        })
    }

    /// A namespace whose limits never change.
    pub fn steady(&self) -> &Namespace {
        &self.steady[0]
    }

    fn loaded(&self) -> impl Iterator<Item = &Namespace> {
        self.steady.iter().chain(&self.changing).chain([&self.crews]).chain(&self.sharers)
    }

    pub fn any(&self, rng: &mut Rng) -> &Namespace {
        &self.busy[rng.usize(..self.busy.len())]
    }

    /// After a restore, nobody would delete what it has brought back. This deletes all that exists now, a little later.
    pub async fn clear_after(&self, delay: Duration) -> Result<()> {
        let mut doomed = Vec::new();
        for namespace in self.loaded() {
            for objects in [Kind::VMI, Kind::POD, Kind::CLAIM].map(|kind| namespace.objects(Identity::Admin, kind)) {
                doomed.push((objects.list().await?, objects));
            }
        }
        sleep(delay).await;
        for (all, objects) in &doomed {
            try_join_all(all.iter().map(|one| eventually("a delete", || objects.delete(one.object_name())))).await?;
        }
        Ok(())
    }

    /// Makes one change, and says which.
    pub async fn change(&self, sandbox: &Sandbox, rng: &mut Rng) -> (&'static str, Result<()>) {
        let namespace = &self.changing[rng.usize(..self.changing.len())];
        let team = TEAMS[rng.usize(..TEAMS.len())];
        match rng.u32(..20) {
            0..6 => ("set a limit", set_quota(namespace, rng.u32(2..9)).await.map(drop)),
            6..12 => ("set a limit", set_team_quota(sandbox, team, rng.u32(3..13)).await.map(drop)),
            12 => ("delete a quota", sandbox.objects(Kind::ACRQ).delete(team).await),
            13..17 => ("relabel a namespace", namespace.set_label(TEAM, Some(team)).await),
            _ => {
                let label = (rng.u32(..3) > 0).then_some("true");
                ("relabel a namespace", self.changing[0].set_label(GATING_LABEL, label).await)
            }
        }
    }

    /// Claims never wait, so room that leaked shows only when a claim needs all of it.
    pub async fn claim_all_storage(&self, patience: Duration) -> Result<()> {
        let claims = self.steady().objects(Identity::Tenant, Kind::CLAIM);
        wait_for("all of a steady namespace's storage to be free", patience, || async {
            sleep(Duration::from_secs(1)).await;
            for claim in claims.list().await? {
                claims.delete(claim.object_name()).await?;
            }
            claims.create(claim_of("whole", &format!("{OWN_PODS}Gi"), CLASS)).await.map(drop)
        })
        .await
    }

    /// Asks for more small pods than any quota has room for, so that room which leaked leaves one waiting that fits.
    pub async fn oversubscribe(&self) -> Result<()> {
        let fill = async |namespace: &Namespace, pods: usize| {
            for _ in 0..pods {
                eventually("a pod to be accepted", || namespace.create(PodBuilder::generated("filler-").cpu("1")))
                    .await?;
            }
            anyhow::Ok(())
        };
        // Its replicas' room is then kept for nobody, and must come free in time.
        eventually("the groups and replicas to go", || self.crews.delete_pods()).await?;
        let busy = self.loaded().map(|namespace| fill(namespace, 8));
        try_join_all(busy.chain(self.reserved.iter().map(|namespace| fill(namespace, 1)))).await.map(drop)
    }
}
