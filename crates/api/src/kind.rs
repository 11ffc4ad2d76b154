//! The kinds that Tollgate reads or writes, and their URLs.

use std::collections::BTreeSet;
use std::fmt::Write;
use tollgate_core::action::ActionKind;
use tollgate_core::limits::followed::Followed;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_core::object::workload::WorkloadKind;
use tollgate_core::{Name, Uid};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

const fn kind(group: &'static str, version: &'static str, kind: &'static str, plural: &'static str) -> Kind {
    Kind { group, version, kind, plural }
}

const fn aaq(name: &'static str, plural: &'static str) -> Kind {
    kind("aaq.kubevirt.io", "v1alpha1", name, plural)
}

const fn cdi(name: &'static str, plural: &'static str) -> Kind {
    kind("cdi.kubevirt.io", "v1beta1", name, plural)
}

const RBAC: &str = "rbac.authorization.k8s.io";
const DEVICES: &str = "resource.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

impl Kind {
    pub const POD: Self = kind("", "v1", "Pod", "pods");
    pub const NAMESPACE: Self = kind("", "v1", "Namespace", "namespaces");
    pub const EVENT: Self = kind("", "v1", "Event", "events");
    pub const SECRET: Self = kind("", "v1", "Secret", "secrets");
    pub const CONFIG_MAP: Self = kind("", "v1", "ConfigMap", "configmaps");
    pub const NATIVE_QUOTA: Self = kind("", "v1", "ResourceQuota", "resourcequotas");
    pub const LEASE: Self = kind("coordination.k8s.io", "v1", "Lease", "leases");
    pub const CRD: Self = kind("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions");
    pub const CLUSTER_ROLE: Self = kind(RBAC, "v1", "ClusterRole", "clusterroles");
    pub const CLUSTER_ROLE_BINDING: Self = kind(RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings");
    pub const ROLE: Self = kind(RBAC, "v1", "Role", "roles");
    pub const ROLE_BINDING: Self = kind(RBAC, "v1", "RoleBinding", "rolebindings");
    pub const SERVICE_ACCOUNT: Self = kind("", "v1", "ServiceAccount", "serviceaccounts");
    pub const SERVICE: Self = kind("", "v1", "Service", "services");
    pub const DEPLOYMENT: Self = kind("apps", "v1", "Deployment", "deployments");
    pub const REPLICA_SET: Self = kind("apps", "v1", "ReplicaSet", "replicasets");
    pub const REPLICATION_CONTROLLER: Self = kind("", "v1", "ReplicationController", "replicationcontrollers");
    pub const STATEFUL_SET: Self = kind("apps", "v1", "StatefulSet", "statefulsets");
    pub const DAEMON_SET: Self = kind("apps", "v1", "DaemonSet", "daemonsets");
    pub const JOB: Self = kind("batch", "v1", "Job", "jobs");
    pub const CRON_JOB: Self = kind("batch", "v1", "CronJob", "cronjobs");
    pub const DISRUPTION_BUDGET: Self = kind("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets");
    pub const PRIORITY_CLASS: Self = kind("scheduling.k8s.io", "v1", "PriorityClass", "priorityclasses");
    pub const MUTATING: Self = kind(ADMISSION, "v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations");
    pub const VALIDATING: Self =
        kind(ADMISSION, "v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations");
    pub const POLICY: Self = kind(ADMISSION, "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies");
    pub const POLICY_BINDING: Self =
        kind(ADMISSION, "v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings");
    pub const FLOW_SCHEMA: Self = kind("flowcontrol.apiserver.k8s.io", "v1", "FlowSchema", "flowschemas");
    pub const SELF_REVIEW: Self = kind("authentication.k8s.io", "v1", "SelfSubjectReview", "selfsubjectreviews");
    pub const TOKEN_REVIEW: Self = kind("authentication.k8s.io", "v1", "TokenReview", "tokenreviews");
    pub const SELF_ACCESS_REVIEW: Self =
        kind("authorization.k8s.io", "v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews");

    pub const SUBJECT_ACCESS_REVIEW: Self =
        kind("authorization.k8s.io", "v1", "SubjectAccessReview", "subjectaccessreviews");

    pub const CLAIM: Self = kind("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims");
    pub const VOLUME: Self = kind("", "v1", "PersistentVolume", "persistentvolumes");
    pub const NODE: Self = kind("", "v1", "Node", "nodes");
    pub const CLASS: Self = kind("storage.k8s.io", "v1", "StorageClass", "storageclasses");
    pub const CSI_NODE: Self = kind("storage.k8s.io", "v1", "CSINode", "csinodes");
    pub const SNAPSHOT: Self = kind("snapshot.storage.k8s.io", "v1", "VolumeSnapshot", "volumesnapshots");
    pub const DATA_VOLUME: Self = cdi("DataVolume", "datavolumes");
    pub const CDI_CONFIG: Self = cdi("CDIConfig", "cdiconfigs");
    pub const PROFILE: Self = cdi("StorageProfile", "storageprofiles");
    pub const CLONE_SOURCE: Self = cdi("VolumeCloneSource", "volumeclonesources");

    pub const DEVICE_CLASS: Self = kind(DEVICES, "v1", "DeviceClass", "deviceclasses");
    pub const DEVICE_CLAIM: Self = kind(DEVICES, "v1", "ResourceClaim", "resourceclaims");
    pub const DEVICE_TEMPLATE: Self = kind(DEVICES, "v1", "ResourceClaimTemplate", "resourceclaimtemplates");
    /// In the order of [`Followed::DEVICES`].
    pub const DEVICES: [Self; 3] = [Self::DEVICE_CLASS, Self::DEVICE_CLAIM, Self::DEVICE_TEMPLATE];

    pub const AAQ: Self = aaq("AAQ", "aaqs");
    pub const QUOTA: Self = aaq("ApplicationAwareResourceQuota", "applicationawareresourcequotas");
    pub const CLUSTER_QUOTA: Self =
        aaq("ApplicationAwareClusterResourceQuota", "applicationawareclusterresourcequotas");
    pub const QUOTA_COPY: Self =
        aaq("ApplicationAwareAppliedClusterResourceQuota", "applicationawareappliedclusterresourcequotas");
    pub const CONFIG: Self = kind("tollgate.dev", "v1alpha1", "TollgateConfig", "tollgateconfigs");
    pub const SHARED_QUOTA: Self = kind("tollgate.dev", "v1alpha1", "SharedQuota", "sharedquotas");
    pub const GRANT: Self = kind("tollgate.dev", "v1alpha1", "Grant", "grants");

    pub const USAGE_RECORD: Self = kind("tollgate.dev", "v1alpha1", "UsageRecord", "usagerecords");
    pub const VM: Self = kind("kubevirt.io", "v1", "VirtualMachine", "virtualmachines");
    pub const VMI: Self = kind("kubevirt.io", "v1", "VirtualMachineInstance", "virtualmachineinstances");
    pub const MIGRATION: Self =
        kind("kubevirt.io", "v1", "VirtualMachineInstanceMigration", "virtualmachineinstancemigrations");
    pub const KUBEVIRT: Self = kind("kubevirt.io", "v1", "KubeVirt", "kubevirts");
    pub const OPENSHIFT_QUOTA: Self = kind("quota.openshift.io", "v1", "ClusterResourceQuota", "clusterresourcequotas");

    pub const OPENSHIFT_API_SERVER: Self = kind("config.openshift.io", "v1", "APIServer", "apiservers");
    pub const SECURITY_CONSTRAINTS: Self =
        kind("security.openshift.io", "v1", "SecurityContextConstraints", "securitycontextconstraints");

    /// The kinds that replace their pods.
    pub const OWNERS: [(WorkloadKind, Self); 7] = [
        (WorkloadKind::Vm, Self::VM),
        (WorkloadKind::Deployment, Self::DEPLOYMENT),
        (WorkloadKind::ReplicaSet, Self::REPLICA_SET),
        (WorkloadKind::ReplicationController, Self::REPLICATION_CONTROLLER),
        (WorkloadKind::StatefulSet, Self::STATEFUL_SET),
        (WorkloadKind::DaemonSet, Self::DAEMON_SET),
        (WorkloadKind::Job, Self::JOB),
    ];

    pub fn as_owner(self) -> Option<WorkloadKind> {
        Self::OWNERS.into_iter().find(|(_, kind)| *kind == self).map(|(owner, _)| owner)
    }

    pub const fn new(group: &'static str, version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { group, version, kind: name, plural }
    }

    /// A kind that is known only at run time. Each distinct name stays in memory until the process ends.
    pub fn discovered(group: &str, version: &str, name: &str, plural: &str) -> Self {
        static NAMES: std::sync::Mutex<BTreeSet<&'static str>> = std::sync::Mutex::new(BTreeSet::new());
        let mut names = NAMES.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let [group, version, name, plural] = [group, version, name, plural].map(|text| {
            let kept = names.get(text).copied().unwrap_or_else(|| String::from(text).leak());
            names.insert(kept);
            kept
        });
        kind(group, version, name, plural)
    }

    /// The name of its CustomResourceDefinition.
    pub fn definition(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    /// `PLURAL` or `PLURAL.GROUP`.
    pub fn resource(&self) -> Name {
        Followed::counted(self.plural, self.group).to_string().into()
    }

    /// The uid that an object gets if it has none, as one from a file does not.
    pub fn uid_for(&self, namespace: &str, name: &str) -> Uid {
        Uid::parse(&format!("{}/{namespace}/{name}", self.plural))
    }

    /// Which kind of quota this is, if it is one. An applied copy is read as the cluster quota itself.
    pub fn as_quota(self) -> Option<QuotaKind> {
        let natives = QuotaKind::OURS.map(QuotaKind::native).into_iter().flatten();
        QuotaKind::OURS
            .into_iter()
            .chain(natives)
            .find(|quota| Self::from(*quota) == self)
            .or((self == Self::QUOTA_COPY).then_some(QuotaKind::Cluster))
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.into() } else { format!("{}/{}", self.group, self.version) }
    }

    /// An empty namespace means all, or a kind that has none. An empty name means the collection.
    pub fn path(&self, namespace: &str, name: &str) -> String {
        let mut path = format!("/{}/{}", if self.group.is_empty() { "api" } else { "apis" }, self.api_version());
        if !namespace.is_empty() {
            path = format!("{path}/namespaces/{}", escape(namespace));
        }
        path = format!("{path}/{}", self.plural);
        if name.is_empty() { path } else { format!("{path}/{}", escape(name)) }
    }
}

impl From<QuotaKind> for Kind {
    fn from(kind: QuotaKind) -> Self {
        match kind {
            QuotaKind::Namespace => Self::QUOTA,
            QuotaKind::Cluster => Self::CLUSTER_QUOTA,
            QuotaKind::Shared => Self::SHARED_QUOTA,
            QuotaKind::Native => Self::NATIVE_QUOTA,
            QuotaKind::OpenShift => Self::OPENSHIFT_QUOTA,
        }
    }
}

impl From<ActionKind> for Kind {
    fn from(kind: ActionKind) -> Self {
        match kind {
            ActionKind::Pod => Self::POD,
            ActionKind::Claim => Self::CLAIM,
            ActionKind::Vmi => Self::VMI,
            ActionKind::Vm => Self::VM,
            ActionKind::Followed => Self::DEVICE_CLAIM,
            ActionKind::Workload(owner) => Self::OWNERS.iter().find(|it| it.0 == owner).map_or(Self::POD, |it| it.1),
        }
    }
}

/// Makes any text one segment of a path, or one value of a query.
pub fn escape(text: &str) -> String {
    text.bytes().fold(String::with_capacity(text.len()), |mut escaped, byte| {
        if byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "%{byte:02X}");
        }
        escaped
    })
}
