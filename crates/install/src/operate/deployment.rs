//! The controller's Deployment.

use super::options::Options;
use crate::{objects, shapes};
use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use k8s_openapi::api::core::v1::{Container, LocalObjectReference, PodSpec, PodTemplateSpec, Volume, VolumeMount};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;
use tollgate_api::crd::aaq::AaqSpec;
use tollgate_api::kind::Kind;
use tollgate_api::names::PRIORITY_CLASS;
use tollgate_api::names::{
    APP_LABEL, CONTROLLER, MANAGED_LABEL, SOCKETS_DIR, SOCKETS_VOLUME, WEBHOOK_PORT, annotation,
};
use tollgate_api::view::meta::Head;
use tollgate_core::Uid;
use tollgate_kube::Cluster;
use tollgate_kube::apply::Drift;

/// These select our replicas. The first alone would select AAQ's too.
pub const REPLICA_LABELS: [(&str, &str); 2] = [(MANAGED_LABEL, CONTROLLER), APP_LABEL];
pub const REPLICAS: i32 = 2;
const DEFAULT_PRIORITY: &str = "kubevirt-cluster-critical";
/// Seconds for every node to stop sending to a replica that is going.
const DRAIN: &str = "5";
/// Both come from what the kernel reports on a real node. See `docs/real-node.md`.
const MEMORY_REQUEST: &str = "48Mi";
const MEMORY_LIMIT: &str = "1Gi";
/// The user in Tollgate's image.
const USER: i64 = 65532;
/// How `kubectl rollout restart` asks for new pods.
const RESTARTED: &str = "kubectl.kubernetes.io/restartedAt";

/// What the pods depend on besides the `AAQ`.
pub struct Surroundings {
    /// The class that the `AAQ` asks for, or else ours. A pod that named a missing one could not be created.
    priority_class: String,
    /// A pod's token dies with its account, and the kubelet gets no new one for most of an hour.
    account: Uid,
    /// OpenShift gives all containers one user, and refuses any other.
    assigns_users: bool,
    /// The operator's own.
    pull_secrets: Option<Vec<LocalObjectReference>>,
}

impl Surroundings {
    pub async fn read(
        cluster: &Cluster,
        namespace: &str,
        spec: &AaqSpec,
        operator: Option<&Deployment>,
    ) -> Result<Self> {
        let class = spec.priority_class.as_deref().filter(|class| !class.is_empty()).unwrap_or(DEFAULT_PRIORITY);
        let found: Option<Head> = cluster.get_opt(&Kind::PRIORITY_CLASS.path("", class)).await?;
        let account: Head = cluster.get(&Kind::SERVICE_ACCOUNT.path(namespace, CONTROLLER)).await?;
        let namespace: Head = cluster.get(&Kind::NAMESPACE.path("", namespace)).await?;
        Ok(Self {
            priority_class: found.map_or(PRIORITY_CLASS, |_| class).into(),
            account: account.metadata.uid,
            assigns_users: namespace.metadata.annotation("openshift.io/sa.scc.uid-range").is_some(),
            pull_secrets: operator
                .and_then(|operator| operator.spec.as_ref()?.template.spec.as_ref()?.image_pull_secrets.clone()),
        })
    }
}

fn sockets_mount() -> VolumeMount {
    VolumeMount { name: SOCKETS_VOLUME.into(), mount_path: SOCKETS_DIR.into(), ..VolumeMount::default() }
}

fn controller(options: &Options, spec: &AaqSpec, has_sidecars: bool) -> Container {
    let mut args = vec!["run", "--namespace", &options.namespace, "--drain", DRAIN];
    args.extend(has_sidecars.then_some(["--sidecar-dir", SOCKETS_DIR]).into_iter().flatten());
    let env = [("RUST_LOG", "info,kube_client=off,tollgate=debug")];
    let mut container = shapes::container(CONTROLLER, &options.image, &args, if options.debug { &env } else { &[] });
    container.ports.get_or_insert_default().push(shapes::port("webhooks", WEBHOOK_PORT));
    Container {
        image_pull_policy: Some(
            spec.image_pull_policy.map_or_else(|| options.pull_policy.clone(), |policy| format!("{policy:?}")),
        ),
        // With calculators a replica keeps every pod whole, so its size is the tenants' to say.
        resources: shapes::resources("50m", MEMORY_REQUEST, (!has_sidecars).then_some(MEMORY_LIMIT)),
        volume_mounts: has_sidecars.then(|| vec![sockets_mount()]),
        ..container
    }
}

/// As written, with the sockets' folder, and what the `restricted` level needs where it says nothing else.
fn sidecar(written: &Container) -> Container {
    let mut container = written.clone();
    let mounts = container.volume_mounts.get_or_insert_default();
    if !mounts.iter().any(|mount| mount.mount_path.trim_end_matches('/') == SOCKETS_DIR) {
        mounts.push(sockets_mount());
    }
    let context = container.security_context.get_or_insert_default();
    if context.privileged != Some(true) {
        context.allow_privilege_escalation.get_or_insert(false);
        context.capabilities.get_or_insert_with(shapes::no_capabilities);
    }
    container
}

fn pod(options: &Options, spec: &AaqSpec, around: Surroundings) -> PodSpec {
    let sidecars = spec.configuration.as_ref().and_then(|all| all.sidecar_evaluators.as_deref()).unwrap_or_default();
    let containers = [controller(options, spec, !sidecars.is_empty())].into_iter().chain(sidecars.iter().map(sidecar));
    let (mut pod, infra) = (shapes::pod(CONTROLLER, containers.collect()), spec.infra.clone().unwrap_or_default());
    pod.node_selector.get_or_insert_default().extend(infra.node_selector.into_iter().flatten());
    pod.tolerations.get_or_insert_default().extend(infra.tolerations.into_iter().flatten());
    if !sidecars.is_empty() {
        pod.volumes = Some(vec![Volume {
            name: SOCKETS_VOLUME.into(),
            empty_dir: Some(Default::default()),
            ..Volume::default()
        }]);
        // Only its owner may connect to a socket that was made with the usual umask.
        pod.security_context.get_or_insert_default().run_as_user = (!around.assigns_users).then_some(USER);
    }
    PodSpec {
        affinity: infra.affinity,
        priority_class_name: Some(around.priority_class),
        image_pull_secrets: around.pull_secrets,
        topology_spread_constraints: Some(vec![shapes::spread(&REPLICA_LABELS)]),
        ..pod
    }
}

pub async fn ensure(cluster: &Cluster, options: &Options, spec: &AaqSpec, around: Surroundings) -> Result<()> {
    let live: Option<Value> = cluster.get_opt(&Kind::DEPLOYMENT.path(&options.namespace, CONTROLLER)).await?;
    let restarted =
        |live| Deployment::deserialize(live).ok()?.spec?.template.metadata?.annotations?.remove_entry(RESTARTED);
    let version = (annotation::VERSION.into(), options.version.clone());
    let annotations = Some(
        [version, (annotation::ACCOUNT.into(), around.account.into())]
            .into_iter()
            .chain(live.as_ref().and_then(restarted))
            .collect(),
    );
    let pod = pod(options, spec, around);

    // An affinity that keeps replicas apart may leave no node for a third, so then one goes first.
    let repulsion = pod.affinity.as_ref().and_then(|affinity| affinity.pod_anti_affinity.as_ref());
    let are_apart = repulsion.is_some_and(|terms| terms.required_during_scheduling_ignored_during_execution.is_some());
    let metadata = ObjectMeta { labels: shapes::map(&REPLICA_LABELS), annotations, ..ObjectMeta::default() };
    let spec = DeploymentSpec {
        replicas: Some(REPLICAS),
        selector: shapes::selector(&REPLICA_LABELS[..1]),
        strategy: shapes::rolling(1, are_apart.into()),
        revision_history_limit: Some(2),
        template: PodTemplateSpec { metadata: Some(metadata), spec: Some(pod) },
        ..DeploymentSpec::default()
    };
    let wanted =
        Deployment { metadata: shapes::labelled(&options.namespace, CONTROLLER), spec: Some(spec), status: None };
    objects::apply(cluster, Kind::DEPLOYMENT, &wanted, live, Drift::Unknown)
        .await
        .with_context(|| format!("cannot write Deployment {CONTROLLER}"))
}
