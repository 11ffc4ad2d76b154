//! The kinds that a check knows, and what it takes each for.

use super::input::Identity;
use tollgate_api::kind::Kind;
use tollgate_core::policy::counts::{Discovery, ServedKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The engine is told of it.
    Setting,
    Quota,
    /// It changes what other objects cost.
    Default,
    /// It makes pods or claims.
    Workload,
}

#[derive(Clone, Copy, Debug)]
pub struct Known {
    pub kind: Kind,
    pub role: Role,
    pub namespaced: bool,
}

const fn v1(group: &'static str, kind: &'static str, plural: &'static str) -> Kind {
    Kind { group, version: "v1", kind, plural }
}

const fn sizing(kind: &'static str, plural: &'static str) -> Kind {
    Kind { group: "instancetype.kubevirt.io", version: "v1beta1", kind, plural }
}

const fn namespaced(role: Role, kind: Kind) -> Known {
    Known { kind, role, namespaced: true }
}

const fn global(role: Role, kind: Kind) -> Known {
    Known { kind, role, namespaced: false }
}

pub const KNOWN: [Known; 40] = [
    namespaced(Role::Workload, Kind::POD),
    namespaced(Role::Workload, v1("apps", "Deployment", "deployments")),
    namespaced(Role::Workload, v1("apps", "StatefulSet", "statefulsets")),
    namespaced(Role::Workload, v1("apps", "DaemonSet", "daemonsets")),
    namespaced(Role::Workload, v1("apps", "ReplicaSet", "replicasets")),
    namespaced(Role::Workload, v1("", "ReplicationController", "replicationcontrollers")),
    namespaced(Role::Workload, v1("batch", "Job", "jobs")),
    namespaced(Role::Workload, Kind::CRON_JOB),
    namespaced(Role::Workload, Kind::CLAIM),
    namespaced(Role::Workload, Kind::DATA_VOLUME),
    namespaced(Role::Workload, Kind::VM),
    namespaced(Role::Workload, Kind::VMI),
    namespaced(
        Role::Workload,
        v1("kubevirt.io", "VirtualMachineInstanceReplicaSet", "virtualmachineinstancereplicasets"),
    ),
    namespaced(Role::Workload, Kind::new("pool.kubevirt.io", "v1beta1", "VirtualMachinePool", "virtualmachinepools")),
    namespaced(Role::Quota, Kind::QUOTA),
    namespaced(Role::Quota, Kind::NATIVE_QUOTA),
    global(Role::Quota, Kind::CLUSTER_QUOTA),
    global(Role::Quota, Kind::OPENSHIFT_QUOTA),
    global(Role::Quota, Kind::SHARED_QUOTA),
    global(Role::Quota, Kind::GRANT),
    global(Role::Setting, Kind::NAMESPACE),
    global(Role::Setting, Kind::AAQ),
    global(Role::Setting, Kind::CONFIG),
    global(Role::Setting, Kind::CDI_CONFIG),
    global(Role::Setting, Kind::CLASS),
    global(Role::Setting, Kind::PROFILE),
    global(Role::Setting, Kind::VOLUME),
    global(Role::Setting, Kind::NODE),
    global(Role::Setting, Kind::CSI_NODE),
    global(Role::Setting, Kind::DEVICE_CLASS),
    namespaced(Role::Setting, Kind::DEVICE_CLAIM),
    namespaced(Role::Setting, Kind::DEVICE_TEMPLATE),
    global(Role::Default, Kind::KUBEVIRT),
    namespaced(Role::Default, v1("", "LimitRange", "limitranges")),
    global(Role::Default, v1("scheduling.k8s.io", "PriorityClass", "priorityclasses")),
    global(Role::Default, v1("node.k8s.io", "RuntimeClass", "runtimeclasses")),
    namespaced(Role::Default, sizing("VirtualMachineInstancetype", "virtualmachineinstancetypes")),
    global(Role::Default, sizing("VirtualMachineClusterInstancetype", "virtualmachineclusterinstancetypes")),
    namespaced(Role::Default, sizing("VirtualMachinePreference", "virtualmachinepreferences")),
    global(Role::Default, sizing("VirtualMachineClusterPreference", "virtualmachineclusterpreferences")),
];

/// Kubernetes' own groups that have no kind that makes pods or claims, less their ending `.k8s.io`.
const INERT_GROUPS: [&str; 14] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
];

/// Other kinds that make neither.
const INERT: [&str; 11] = [
    "Service",
    "Secret",
    "ConfigMap",
    "ServiceAccount",
    "Endpoints",
    "Event",
    "PodTemplate",
    "PodDisruptionBudget",
    "ControllerRevision",
    Kind::QUOTA_COPY.kind,
    "AAQJobQueueConfig",
];

/// What GitOps repositories often hold, and what makes no lasting pod or claim: whole groups, or only some of their kinds.
const INERT_ADD_ONS: [(&str, &[&str]); 23] = [
    ("argoproj.io", &["AppProject"]),
    ("autoscaling.k8s.io", &[]),
    ("bitnami.com", &["SealedSecret"]),
    ("cert-manager.io", &[]),
    ("cilium.io", &[]),
    ("constraints.gatekeeper.sh", &[]),
    ("external-secrets.io", &[]),
    (
        "gateway.networking.k8s.io",
        &["BackendTLSPolicy", "GRPCRoute", "HTTPRoute", "ReferenceGrant", "TCPRoute", "TLSRoute"],
    ),
    ("image.openshift.io", &[]),
    ("image.toolkit.fluxcd.io", &[]),
    ("k8s.cni.cncf.io", &[]),
    ("kustomize.toolkit.fluxcd.io", &[]),
    ("kyverno.io", &[]),
    (
        "monitoring.coreos.com",
        &["AlertmanagerConfig", "PodMonitor", "Probe", "PrometheusRule", "ScrapeConfig", "ServiceMonitor"],
    ),
    ("networking.istio.io", &[]),
    ("notification.toolkit.fluxcd.io", &[]),
    ("route.openshift.io", &[]),
    ("secrets-store.csi.x-k8s.io", &[]),
    ("security.istio.io", &[]),
    ("snapshot.storage.k8s.io", &[]),
    ("source.toolkit.fluxcd.io", &[]),
    ("templates.gatekeeper.sh", &[]),
    ("traefik.io", &[]),
];

/// Whether a kind that a check does not know is taken to make nothing, whatever its fields.
pub fn passes(id: &Identity, ignored: &[String]) -> bool {
    let is_named = |name: &String| {
        let (kind, group) = name.split_once('.').unwrap_or((name, &id.group));
        kind.eq_ignore_ascii_case(&id.kind) && group == id.group
    };
    let is_inert =
        |(group, kinds): &(&str, &[&str])| *group == id.group && (kinds.is_empty() || kinds.contains(&&*id.kind));
    INERT_ADD_ONS.iter().any(is_inert) || ignored.iter().any(is_named)
}

/// The groups whose kinds a check knows in full, each with its namespaced kinds that [`KNOWN`] lacks.
const WHOLE_GROUPS: [(&str, &[&str]); 4] = [
    ("", &["configmaps", "endpoints", "events", "podtemplates", "secrets", "serviceaccounts", "services"]),
    ("apps", &["controllerrevisions"]),
    ("batch", &[]),
    ("kubevirt.io", &["kubevirts", "virtualmachineinstancemigrations", "virtualmachineinstancepresets"]),
];

/// Why nothing is charged to a `count/` limit. The input may define a kind that the cluster lacks, so a cluster's own
/// word is taken only where it has a suggestion.
pub fn uncounted(name: &str, served: Option<&Discovery>) -> Option<String> {
    let group = name.strip_prefix("count/")?.split_once('.').map_or("", |(_, group)| group);
    if WHOLE_GROUPS.iter().all(|(whole, _)| *whole != group) {
        return served.filter(|served| served.meant(name).is_some())?.uncounted(name);
    }
    let kind = |group: &str, plural: &str, namespaced| ServedKind {
        group: group.into(),
        plural: plural.into(),
        aliases: Vec::new(),
        namespaced,
        watchable: Some(Default::default()),
    };
    let others =
        WHOLE_GROUPS.iter().flat_map(|(group, plurals)| plurals.iter().map(move |plural| kind(group, plural, true)));
    let known = KNOWN.iter().filter(|known| known.kind != Kind::KUBEVIRT);
    let kinds = known.map(|known| kind(known.kind.group, known.kind.plural, known.namespaced)).chain(others);
    let kinds = kinds.chain(served.into_iter().flat_map(|served| served.kinds.iter().cloned()));
    Discovery { kinds: kinds.collect(), ..Discovery::default() }.uncounted(name)
}

pub fn find(id: &Identity) -> Option<&'static Known> {
    KNOWN.iter().find(|known| known.kind.kind == id.kind && known.kind.group == id.group)
}

pub fn role(id: &Identity) -> Option<Role> {
    find(id).map(|known| known.role)
}

fn is_ours(group: &str) -> bool {
    group == Kind::QUOTA.group || group == Kind::CONFIG.group
}

pub fn is_known(id: &Identity) -> bool {
    let is_inert = (!id.group.contains('.') || is_ours(&id.group)) && INERT.contains(&id.kind.as_str());
    is_inert
        || id.group.strip_suffix(".k8s.io").is_some_and(|group| INERT_GROUPS.contains(&group))
        || find(id).is_some()
}

/// What is wrong with an `apiVersion` and `kind` that no cluster would serve.
pub fn slip(id: &Identity, api_version: &str) -> Option<String> {
    // Several versions of the kinds for VMs, disks and devices are served, and which depends on the release.
    let has_one_version =
        |kind: &Kind| is_ours(kind.group) || !(kind.group.ends_with("kubevirt.io") || Kind::DEVICES.contains(kind));
    let version = api_version.rsplit('/').next();
    if let Some(Known { kind, .. }) =
        find(id).filter(|known| has_one_version(&known.kind) && version != Some(known.kind.version))
    {
        return Some(format!("not served in {api_version}; write apiVersion {}", kind.api_version()));
    }
    if is_known(id) {
        return None;
    }
    // Anyone's group may have a kind named `Job`.
    let could_be_meant = |kind: &&Kind| !id.group.contains('.') || id.group == kind.group || is_ours(kind.group);
    let mut kinds = KNOWN.iter().map(|known| &known.kind).filter(could_be_meant);
    match kinds.find(|kind| kind.kind.eq_ignore_ascii_case(&id.kind)) {
        Some(meant) => Some(format!("no such kind; write apiVersion {} and kind {}", meant.api_version(), meant.kind)),
        None => {
            (is_ours(&id.group) || ["", "apps", "batch"].contains(&id.group.as_str())).then(|| "no such kind".into())
        }
    }
}
