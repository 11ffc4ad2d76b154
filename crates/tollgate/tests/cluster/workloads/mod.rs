//! Kept room and groups, with Kubernetes' own workload controllers.

mod groups;
mod kept;
mod voices;

use crate::Plans;
use crate::common::program::{BINARY, bare, stdout};
use crate::fixtures::{Cluster, Options};
use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use serde_json::{Value, json};
use std::ops::Deref;
use tollgate_testkit::harness::{Fixture, Plan, Suite};
use tollgate_testkit::{
    Background, Identity, Kind, Namespace, PodBuilder, Quota, Sandbox, eventually, is_gated, phase, tests,
};

const SIZE: &str = "tollgate.dev/group-size";
const CPU: &str = "requests.cpu";
const STATEFUL_SET: Kind = Kind::new("apps/v1", "StatefulSet", "statefulsets");
/// The sandbox has no controller for these, so a test decides when a successor comes.
const UNATTENDED: Kind = Kind::new("v1", "ReplicationController", "replicationcontrollers");

/// A cluster in which pods and VMs run and end by themselves.
pub struct Busy {
    _actors: [Background; 2],
    cluster: Cluster,
}

impl Busy {
    pub async fn start() -> Result<Self> {
        let cluster = Cluster::start(Options::default()).await?;
        Ok(Self { _actors: [cluster.nodes.run_all(), cluster.kubevirt.run_all()], cluster })
    }
}

impl Fixture for Busy {
    async fn restore(&self) -> Result<()> {
        self.cluster.restore().await
    }
}

impl Deref for Busy {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

pub fn add(plans: &mut Plans) {
    let mut busy = Plan::new(|| Box::pin(Busy::start()));
    busy.shared(tests![
        kept::a_vm_restarts_in_its_room_until_it_is_halted,
        kept::a_rollout_at_a_full_quota_ends_with_all_its_replicas,
        kept::each_kind_of_owner_gets_its_evicted_pod_back,
        kept::a_jobs_retry_has_its_room_and_a_success_frees_it,
        kept::it_shows_and_neither_a_forgery_nor_a_lowered_limit_gets_it,
        groups::of_two_jobs_one_starts_whole_and_its_last_pods_go_singly,
        groups::vms_and_kueues_groups_start_whole,
        groups::what_is_wrong_gets_an_event,
        groups::a_refused_member_keeps_its_room,
        voices::owners_are_told_once,
        voices::a_holder_that_fits_no_node_is_named,
        voices::another_controllers_gate_is_named,
        voices::a_pod_on_a_lost_node_holds_room_for_one_grace_period,
    ]);
    busy.alone(tests![
        kept::it_outlasts_a_restart_but_not_its_time,
        groups::a_release_that_is_cut_off_is_finished,
        voices::the_systems_priorities_count_only_if_listed,
    ]);
    let mut large = Plan::new(|| Box::pin(Busy::start()));
    large.last(tests![kept::a_backlog_of_1000_gets_nothing_from_100_restarts_and_a_rollout]);
    plans.long.push(busy.into());
    plans.short.push(Suite::from(large).ignored());
}

fn one_cpu() -> PodBuilder {
    PodBuilder::named("").cpu("1")
}

/// Applies a workload whose pods have its name as their label `app`.
pub async fn deploy(team: &Namespace, kind: Kind, name: &str, pod: PodBuilder, mut spec: Value) -> Result<Value> {
    let pod = pod.label("app", name).json();
    let metadata = json!({"labels": pod["metadata"]["labels"], "annotations": pod["metadata"]["annotations"]});
    spec["template"] = json!({"metadata": metadata, "spec": pod["spec"]});
    if kind == Kind::JOB {
        spec["template"]["spec"]["restartPolicy"] = "Never".into();
    } else if kind != UNATTENDED {
        spec["selector"] = json!({"matchLabels": {"app": name}});
    }
    team.objects(Identity::Tenant, kind).apply(name, json!({"spec": spec})).await
}

/// Waits until exactly so many of its pods run and so many wait, and returns those that run.
pub async fn expect(team: &Namespace, app: &str, running: usize, waiting: usize) -> Result<Vec<Pod>> {
    eventually(&format!("{app} to have {running} pods running and {waiting} waiting"), || async {
        let mut pods =
            team.pods(Identity::Admin).list(&ListParams::default().labels(&format!("app={app}"))).await?.items;
        let gated = pods.iter().filter(|pod| is_gated(pod)).count();
        pods.retain(|pod| phase(pod) == "Running" && pod.metadata.deletion_timestamp.is_none());
        ensure!((pods.len(), gated) == (running, waiting), "{} run and {gated} wait", pods.len());
        Ok(pods)
    })
    .await
}

/// Adds a pod `backlog`, which takes whatever CPU is freed.
async fn queue_up(team: &Namespace) -> Result<()> {
    team.wait_held(&team.create(PodBuilder::named("backlog").cpu("1")).await?).await.map(drop)
}

async fn wait_kept(quota: &Quota, cpus: Option<&str>) -> Result<Value> {
    eventually(&format!("{cpus:?} CPUs to be kept"), || async {
        let status = quota.get().await?["status"].take();
        ensure!(status["kept"][CPU].as_str() == cpus, "{status}");
        Ok(status)
    })
    .await
}

/// What a command prints for the tenant.
pub async fn ask(sandbox: &Sandbox, team: &Namespace, line: &str) -> Result<String> {
    ask_as(sandbox, Identity::Tenant, team, line).await
}

pub async fn ask_as(sandbox: &Sandbox, who: Identity, team: &Namespace, line: &str) -> Result<String> {
    let mut command = bare(BINARY);
    command.args(line.split(' ')).args(["-n", team.name()]).env("KUBECONFIG", sandbox.kubeconfig(who));
    Ok(stdout(&mut command).await?.split_whitespace().collect::<Vec<_>>().join(" "))
}
