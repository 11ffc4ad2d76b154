//! The controller's Deployment, and how far it has rolled out.

use super::Options;
use crate::manifests::parts::{self, object};
use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, Pod, PodStatus};
use serde_json::{Value, json};
use tollgate_api::crd::aaq::AaqSpec;
use tollgate_api::names::{
    APP_LABEL, CONTROLLER, MANAGED_LABEL, SOCKETS_DIR, SOCKETS_VOLUME, WEBHOOK_PORT, annotation,
};
use tollgate_api::proof::fingerprint;
use tollgate_service::cluster::{Cluster, Kind, escape};
use tollgate_service::install::objects;

pub const REPLICAS: i32 = 2;
const DEFAULT_PRIORITY: &str = "kubevirt-cluster-critical";
/// Seconds for every node to stop sending to a replica that is going.
const DRAIN: &str = "5";
/// The user in Tollgate's image.
const USER: u32 = 65532;
/// How `kubectl rollout restart` asks for new pods.
const RESTARTED: &str = "kubectl.kubernetes.io/restartedAt";

/// What the pods depend on besides the `AAQ`.
pub struct Surroundings {
    /// The class that the `AAQ` asks for, if it exists. A pod that named a missing one could not be created.
    priority_class: Option<String>,
    /// OpenShift gives all containers one user, and refuses any other.
    assigns_users: bool,
    /// The operator's own.
    pull_secrets: Value,
}

impl Surroundings {
    pub async fn read(cluster: &Cluster, namespace: &str, spec: &AaqSpec, operator: Option<&Value>) -> Result<Self> {
        let class = spec.priority_class.as_deref().filter(|class| !class.is_empty()).unwrap_or(DEFAULT_PRIORITY);
        let found: Option<Value> = cluster.get_opt(&Kind::PRIORITY_CLASS.path("", class)).await?;
        let namespace: Value = cluster.get(&Kind::NAMESPACE.path("", namespace)).await?;
        let pull_secrets = operator.and_then(|operator| operator.pointer("/spec/template/spec/imagePullSecrets"));
        Ok(Self {
            priority_class: found.map(|_| class.into()),
            assigns_users: namespace["metadata"]["annotations"]["openshift.io/sa.scc.uid-range"].is_string(),
            pull_secrets: pull_secrets.cloned().unwrap_or_default(),
        })
    }
}

/// Selects our replicas. The first label alone would select AAQ's too.
pub fn replica_labels() -> Value {
    json!({MANAGED_LABEL: CONTROLLER, APP_LABEL.0: APP_LABEL.1})
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

fn sockets_mount() -> Value {
    json!({"name": SOCKETS_VOLUME, "mountPath": SOCKETS_DIR})
}

fn controller(options: &Options, spec: &AaqSpec, has_sidecars: bool) -> Value {
    let mut args = vec!["run", "--namespace", &options.namespace, "--drain", DRAIN];
    args.extend(has_sidecars.then_some(["--sidecar-dir", SOCKETS_DIR]).into_iter().flatten());
    let env = [("RUST_LOG", "info,kube_client=off,tollgate_service=debug")];
    let mut container = parts::container(CONTROLLER, &options.image, &args, if options.debug { &env } else { &[] });
    push(&mut container["ports"], json!({"name": "webhooks", "containerPort": WEBHOOK_PORT, "protocol": "TCP"}));
    container["imagePullPolicy"] = spec.image_pull_policy.map_or(json!(options.pull_policy), |policy| json!(policy));
    // No limits: a replica that is throttled or killed holds up every gated namespace.
    container["resources"] = json!({"requests": {"cpu": "50m", "memory": "150Mi"}});
    if has_sidecars {
        container["volumeMounts"] = json!([sockets_mount()]);
    }
    container
}

/// As written, with the sockets' folder, and what the `restricted` level needs where it says nothing else.
fn sidecar(written: &Container) -> Value {
    let mut container = json!(written);
    if !written.volume_mounts.iter().flatten().any(|mount| mount.mount_path.trim_end_matches('/') == SOCKETS_DIR) {
        push(&mut container["volumeMounts"], sockets_mount());
    }
    let context = &mut container["securityContext"];
    if context["privileged"] != true {
        for (field, value) in [("allowPrivilegeEscalation", json!(false)), ("capabilities", json!({"drop": ["ALL"]}))] {
            if context[field].is_null() {
                context[field] = value;
            }
        }
    }
    container
}

pub fn wanted(options: &Options, spec: &AaqSpec, around: &Surroundings) -> Value {
    let sidecars = spec.configuration.as_ref().and_then(|all| all.sidecar_evaluators.as_deref()).unwrap_or_default();
    let containers = [controller(options, spec, !sidecars.is_empty())].into_iter().chain(sidecars.iter().map(sidecar));
    let mut template = parts::pod(replica_labels(), CONTROLLER, containers.collect());
    template["metadata"]["annotations"] = json!({annotation::VERSION: options.version});

    let (pod, infra) = (&mut template["spec"], spec.infra.clone().unwrap_or_default());
    for (key, value) in infra.node_selector.into_iter().flatten() {
        pod["nodeSelector"][key] = value.into();
    }
    infra.tolerations.into_iter().flatten().for_each(|toleration| push(&mut pod["tolerations"], json!(toleration)));
    pod["affinity"] = json!(infra.affinity);
    pod["priorityClassName"] = json!(around.priority_class);
    pod["imagePullSecrets"] = around.pull_secrets.clone();
    // A preference, so that both replicas start on a cluster with one node. Each release spreads its own.
    pod["topologySpreadConstraints"] = json!([{
        "topologyKey": "kubernetes.io/hostname",
        "maxSkew": 1,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": replica_labels()},
        "matchLabelKeys": ["pod-template-hash"],
    }]);
    if !sidecars.is_empty() {
        pod["volumes"] = json!([{"name": SOCKETS_VOLUME, "emptyDir": {}}]);
        // Only its owner may connect to a socket that was made with the usual umask.
        pod["securityContext"]["runAsUser"] = json!((!around.assigns_users).then_some(USER));
    }

    // An affinity that keeps replicas apart may leave no node for a third, so then one goes first.
    let apart = pod.pointer("/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution");
    let unavailable = u8::from(apart.is_some());
    let spec = json!({
        "replicas": REPLICAS,
        "selector": {"matchLabels": {MANAGED_LABEL: CONTROLLER}},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": unavailable}},
        "revisionHistoryLimit": 2,
        "template": template,
    });
    object(Kind::DEPLOYMENT, &options.namespace, CONTROLLER, json!({"spec": spec}))
}

/// The API server fills a Deployment with defaults, among which a field that someone added cannot be told. So it
/// carries a digest of what was written and the generation that this gave, and any later generation is drift.
pub async fn ensure(cluster: &Cluster, mut wanted: Value) -> Result<()> {
    let (namespace, name) = objects::place(&wanted);
    let live: Option<Value> = cluster.get_opt(&Kind::DEPLOYMENT.path(namespace, name)).await?;
    let [digest, _] = fingerprint([wanted.to_string().as_str()]);
    let mark = |generation: i64| json!(format!("{digest:016x}/{generation}"));
    let (meta, restarted) = match &live {
        Some(live) => (&live["metadata"], &live["spec"]["template"]["metadata"]["annotations"][RESTARTED]),
        None => (&Value::Null, &Value::Null),
    };
    let generation = meta["generation"].as_i64().unwrap_or_default();
    if meta["annotations"][annotation::APPLIED] == mark(generation) {
        return Ok(());
    }
    if restarted.is_string() {
        wanted["spec"]["template"]["metadata"]["annotations"][RESTARTED] = restarted.clone();
    }
    wanted["metadata"]["annotations"][annotation::APPLIED] = mark(generation + 1);
    let written = objects::put(cluster, Kind::DEPLOYMENT, &wanted, live).await;
    written.with_context(|| format!("cannot write Deployment {CONTROLLER}"))
}

#[derive(Clone, Debug, Default)]
pub struct Rollout {
    /// Our replicas that are ready and not going, of any version. Their sidecars may be failing.
    pub ready: i32,
    /// Some are, but a failing sidecar keeps each one's pod from being ready.
    pub hidden: bool,
    /// The Deployment has as many pods as it should, all as it now describes them, and no other still runs.
    pub replaced: bool,
    /// The Deployment is bringing in pods of a new template, rather than making up for lost ones.
    pub updating: bool,
    /// A pod that is being deleted may still run.
    pub leaving: bool,
    /// Why the Deployment cannot get its pods.
    pub stuck: Option<String>,
}

fn is_ready(status: &PodStatus) -> bool {
    status.conditions.iter().flatten().any(|is| is.type_ == "Ready" && is.status == "True")
}

/// The controller is ready, and a sidecar is not. On a node that has died, all containers still look ready.
fn is_hampered(status: &PodStatus) -> bool {
    let containers = || status.container_statuses.iter().flatten();
    !is_ready(status)
        && containers().any(|one| one.name == CONTROLLER && one.ready)
        && containers().any(|one| !one.ready)
}

pub async fn rollout(cluster: &Cluster, namespace: &str) -> Result<Rollout> {
    let live: Deployment = cluster.get_opt(&Kind::DEPLOYMENT.path(namespace, CONTROLLER)).await?.unwrap_or_default();
    let selector = escape(&format!("{MANAGED_LABEL}={CONTROLLER},{}={}", APP_LABEL.0, APP_LABEL.1));
    let pods: Vec<Pod> = cluster.list(Kind::POD, namespace, &format!("labelSelector={selector}")).await?;

    let staying = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
    let statuses = staying.filter_map(|pod| pod.status.as_ref());
    let ready = statuses.clone().filter(|status| is_ready(status)).count() as i32;
    let hampered = statuses.filter(|status| is_hampered(status)).count() as i32;
    // One on a dead node never goes, so each counts only until its grace period ends.
    let now = jiff::Timestamp::now();
    let leaving = pods.iter().any(|pod| pod.metadata.deletion_timestamp.as_ref().is_some_and(|end| end.0 > now));
    let status = live.status.unwrap_or_default();
    let is_current = status.observed_generation.is_some() && status.observed_generation == live.metadata.generation;
    let conditions = status.conditions.unwrap_or_default();
    let has_finished = conditions.iter().any(|is| is.reason.as_deref() == Some("NewReplicaSetAvailable"));
    let stuck = conditions.into_iter().filter(|_| is_current).find(|is| {
        matches!((is.type_.as_str(), is.status.as_str()), ("ReplicaFailure", "True") | ("Progressing", "False"))
    });
    Ok(Rollout {
        ready: ready + hampered,
        hidden: ready == 0 && hampered > 0,
        replaced: is_current && [status.replicas, status.updated_replicas] == [Some(REPLICAS); 2] && !leaving,
        updating: !is_current || !has_finished || status.replicas != status.updated_replicas,
        leaving,
        stuck: stuck.map(|condition| condition.message.unwrap_or(condition.type_)),
    })
}
