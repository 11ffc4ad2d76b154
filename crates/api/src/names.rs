//! Names that users and other programs rely on.

pub use tollgate_core::object::pod::{GATE, RECLAIMABLE};

/// With no `namespaceSelector`, namespaces that have this label are gated.
pub const GATING_LABEL: &str = "application-aware-quota/enable-gating";
/// Marks the objects that Tollgate derives from a quota.
pub const MANAGED_LABEL: &str = "aaq.kubevirt.io";

pub const MUTATING_WEBHOOKS: &str = "gating-mutator";
pub const VALIDATING_WEBHOOKS: &str = "aaq-validator";
pub const RENDER_WEBHOOKS: &str = "tollgate-render";
pub const WEBHOOK_CONFIGURATIONS: [&str; 3] = [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, RENDER_WEBHOOKS];
/// The operator's Deployment, container, account, Role and bindings.
pub const OPERATOR: &str = "aaq-operator";
pub const OPERATOR_CLUSTER_ROLE: &str = "aaq-operator-cluster";
/// AAQ's operator holds the same Lease, so the two take turns.
pub const OPERATOR_LEASE: &str = "aaq-operator-leader-election-helper";
/// The ConfigMap in which the operator keeps the last valid settings.
pub const OPERATOR_RECORD: &str = "tollgate-operator";
/// On the `AAQ`, until the operator has removed the installation.
pub const OPERATOR_FINALIZER: &str = "operator.aaq.kubevirt.io";
/// The controller's Deployment, container, disruption budget, account, roles and bindings.
pub const CONTROLLER: &str = "aaq-controller";
/// The label that Tollgate's pods and installed objects have, and AAQ's lack.
pub const APP_LABEL: (&str, &str) = ("app.kubernetes.io/name", "tollgate");
/// The ClusterRole and binding that let the controller patch claims.
pub const PROTECTION_ROLE: &str = "tollgate-protect-claims";
/// The ClusterRole and binding that let the controller evict reclaimable work.
pub const RECLAIM_ROLE: &str = "tollgate-reclaim";
/// The aggregated ClusterRole, and its binding, through which an administrator lets the controller count more kinds.
pub const COUNTING_ROLE: &str = "tollgate-counting";
/// Ends the name of a SharedQuota's applied copy.
pub const SHARED_COPY_SUFFIX: &str = ".shq";
/// The Role and binding that let Prometheus find the replicas.
pub const MONITORING_ROLE: &str = "tollgate-monitoring";
/// The ClusterRole that lets whoever may view a namespace read its quotas.
pub const VIEWER_ROLE: &str = "tollgate-view-quotas";
/// For the operator's pods, and for the controller's where the class that the `AAQ` names is absent.
pub const PRIORITY_CLASS: &str = "tollgate-critical";
pub const FLOW_SCHEMA: &str = "tollgate-lease";
/// The ConfigMap in which the leader tells the operator whose claims and pods must reach it, whatever their labels.
pub const NAMED_CONFIG_MAP: &str = "tollgate-claim-namespaces";
pub const SOCKETS_VOLUME: &str = "sockets-dir";
pub const SOCKETS_DIR: &str = "/var/run/aaq-sockets";
pub const WEBHOOK_PORT: u16 = 8443;
pub const HTTP_PORT: u16 = 8080;
pub const LEASE: &str = "aaq-controller";
pub const SERVICE: &str = "aaq-server";
pub const CA_SECRET: &str = "aaq-server";
pub const LEAF_SECRET: &str = "aaq-server-cert";
pub const BUNDLE_CONFIG_MAP: &str = "aaq-server-signer-bundle";
pub const BUNDLE_KEY: &str = "ca-bundle.crt";
pub const KEYS_SECRET: &str = "tollgate-keys";
pub const CONFIG: &str = "tollgate";
/// Tollgate's namespace, unless it was installed in another.
pub const DEFAULT_NAMESPACE: &str = "aaq";
/// Every namespace has this label, with its name.
pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";
/// A Deployment puts this on its ReplicaSets and their pods.
pub const TEMPLATE_HASH_LABEL: &str = "pod-template-hash";
/// The leader puts these on a namespace whose claims, or whose new pods, must reach the webhooks even if it is ungated.
pub const COUNTING_LABELS: [&str; 2] = ["tollgate.dev/counts-claims", "tollgate.dev/counts-pods"];
/// Keeps a deleted claim until its last holder has gone.
pub const FINALIZER: &str = "tollgate.dev/in-use";

/// What `kubectl apply` last sent, unless it applied on the server's side.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The operator's question whether the API server reaches a replica that works. It is a dry run that adds a key to the
/// `AAQ`'s `spec.workload.nodeSelector`, which places nothing.
pub mod probe {
    pub const KEY: &str = "tollgate.dev/probe";
    /// The warning with which a replica says yes.
    pub const ANSWER: &str = "Tollgate is at work";
}

/// Annotations of ours.
pub mod annotation {
    /// On a quota: `BestEffort` or `Strict`.
    pub const ORDER: &str = "tollgate.dev/order";
    /// On a quota: `Enforce` or `Audit`.
    pub const MODE: &str = "tollgate.dev/mode";
    /// On a quota: `Limits`, `RequestsAndLimits` or `Nothing`.
    pub const REQUIRE: &str = "tollgate.dev/require";
    /// On a SharedQuota: its ancestors at its last edit, from the parent up. Tollgate writes it.
    pub const ANCESTORS: &str = "tollgate.dev/ancestors";
    pub const OF_QUOTAS: [&str; 3] = [ORDER, MODE, REQUIRE];
    /// On the `AAQ`: where enforcement is suspended. Only administrators write that object, and no webhook of ours
    /// sees a change to its annotations, so this can be set while Tollgate is down.
    pub const SUSPENDED: &str = "tollgate.dev/suspended";
    /// On the `AAQ`: Tollgate is being removed, so every replica stops and nothing is repaired.
    pub const UNINSTALLING: &str = "tollgate.dev/uninstalling";
    /// On a pod, a claim or a recovery Job: who created it. See [`crate::proof`].
    pub const PROOF: &str = "tollgate.dev/proof";
    /// On a launcher: the guest size that it was released at.
    pub const GUEST: &str = "tollgate.dev/guest";
    /// On a launcher with no proof: that Tollgate saw it created, and by which service account if not by a tenant.
    pub const CREATOR: &str = "tollgate.dev/creator";
    /// On a migration's target: the scopes and the size that it took over from its source.
    pub const INHERITED: &str = "tollgate.dev/inherited";
    /// On a VMI: the size that it was let grow to.
    pub const GROWN: &str = "tollgate.dev/grown";
    /// On a VMI: the room that a refused growth lacks.
    pub const DEFERRED_GROWTH: &str = "tollgate.dev/deferred-growth";
    /// On a volume: the deleted claim that it is kept for. See [`crate::view::rescue`].
    pub const RESCUE: &str = "tollgate.dev/rescue";
    /// On a claim, until it is bound: `tollgate rescue` made it.
    pub const RESCUED: &str = "tollgate.dev/rescued";
    /// On a pod: when it was gated, in microseconds since the epoch.
    pub const QUEUED_AT: &str = "tollgate.dev/queued-at";
    /// On a pod that has waited for a second or more: when its gate was removed.
    pub const RELEASED_AT: &str = "tollgate.dev/released-at";
    /// On a pod: how many pods of its group must be able to start together.
    pub const GROUP_SIZE: &str = "tollgate.dev/group-size";
    /// On a pod: the name of its group, if that is not the pods of its controller.
    pub const GROUP: &str = "tollgate.dev/group";
    /// On a pod: the version at which an ungating of unknown outcome was cut off.
    pub const FENCED: &str = "tollgate.dev/fenced";
    /// On a worker: it was let in free. It stays so, and counts against the cap, until it ends.
    pub const WAIVED: &str = "tollgate.dev/waived";
    /// On a pod: that it was created as reclaimable.
    pub const BORN_RECLAIMABLE: &str = "tollgate.dev/created-reclaimable";
    /// On a reclaimable pod: when its eviction began.
    pub const RECLAIMED_AT: &str = "tollgate.dev/reclaimed-at";
    /// On a pod that was gated: the price at which each of its requests for devices was let in.
    pub const DEVICES: &str = "tollgate.dev/devices";
    /// Those that only Tollgate writes on a pod, and that its price or its eviction depends on.
    pub const POD_MARKS: [&str; 8] =
        [PROOF, GUEST, WAIVED, CREATOR, INHERITED, BORN_RECLAIMABLE, RECLAIMED_AT, DEVICES];
    /// KubeVirt's and CDI's own, which a pod's price depends on too.
    pub const PRICED: [&str; 4] = [
        super::kubevirt::OVERHEAD_ANNOTATION,
        super::cdi::SEND_TO,
        super::cdi::MEASURED_FOR,
        super::cdi::MEASURED_FOR_UID,
    ];
    /// On a claim: the size that was asked for. A claim that has it gets no overhead added.
    pub const RENDERED: &str = "tollgate.dev/rendered";
    /// On a claim: when CDI or KubeVirt asked to delete it, which nothing may postpone.
    pub const DISMISSED: &str = "tollgate.dev/dismissed";
    /// On a CRD or one of our pods: the release that it belongs to.
    pub const VERSION: &str = "tollgate.dev/version";
    /// On a replica: the uid of the service account that its token is bound to.
    pub const ACCOUNT: &str = "tollgate.dev/account";
    /// On the Lease: what its holder has given away.
    pub const JOURNAL: &str = "tollgate.dev/journal";
    /// On the Lease: the time up to which usage has been recorded.
    pub const METERED: &str = "tollgate.dev/metered";
    /// On the Lease: where the other replicas reach its holder.
    pub const ADDRESS: &str = "tollgate.dev/address";
}

/// How Kueue's users mark a group of pods.
pub mod kueue {
    pub const GROUP_LABEL: &str = "kueue.x-k8s.io/pod-group-name";
    pub const GROUP_SIZE: &str = "kueue.x-k8s.io/pod-group-total-count";
}

/// KubeVirt's marks on its pods and claims.
pub mod kubevirt {
    /// The name of its controller's service account, and of that account's ClusterRoleBinding.
    pub const ACCOUNT: &str = "kubevirt-controller";
    /// Starts the name of the Job that it runs after a broken migration.
    pub const RECOVERY_PREFIX: &str = "recover-";
    pub const ROLE_LABEL: &str = "kubevirt.io";
    pub const LAUNCHER: &str = "virt-launcher";
    pub const ATTACHMENT: &str = "hotplug-disk";
    pub const CREATED_BY_LABEL: &str = "kubevirt.io/created-by";
    pub const STATE_LABEL: &str = "persistent-state-for";
    pub const MIGRATION_LABEL: &str = "kubevirt.io/migrationJobUID";
    /// The labels that a pod's price depends on.
    pub const PRICED_LABELS: [&str; 2] = [ROLE_LABEL, MIGRATION_LABEL];
    pub const OVERHEAD_ANNOTATION: &str = "kubevirt.io/memory-overhead-bytes";
}

/// CDI's marks on claims and pods.
pub mod cdi {
    pub const GROUP: &str = "cdi.kubevirt.io";
    /// The name of its controller's service account, and of that account's ClusterRoleBinding.
    pub const ACCOUNT: &str = "cdi-sa";
    /// The value of label `app`.
    pub const APP: &str = "containerized-data-importer";
    /// The label that CDI's own webhook selects, then the earlier one that it ignores.
    pub const RENDER_LABELS: [&str; 2] = ["cdi.kubevirt.io/applyStorageProfile", "cdi.kubevirt.io/useStorageProfile"];
    pub const RENDER_WEBHOOKS: &str = "cdi-api-pvc-mutate";
    pub const FROM_PROFILE: &str = "FromStorageProfile";
    pub const CONFIG: &str = "config";

    pub const CONTENT_TYPE: &str = "cdi.kubevirt.io/storage.contentType";
    pub const MINIMUM_SIZE: &str = "cdi.kubevirt.io/minimumSupportedPvcSize";
    pub const SOURCE_NAMESPACE: &str = "cdi.kubevirt.io/dataSourceNamespace";
    pub const CLONE_TYPE: &str = "cdi.kubevirt.io/cloneType";
    pub const CREATED_FOR: &str = "cdi.kubevirt.io/createdForDataVolume";
    /// With the name of a DataVolume, it makes that DataVolume adopt the claim as it is.
    pub const POPULATED_FOR: &str = "cdi.kubevirt.io/storage.populatedFor";
    pub const POD_PHASE: &str = "cdi.kubevirt.io/storage.pod.phase";
    pub const CLONE_REQUEST: &str = "k8s.io/CloneRequest";
    pub const CLONE_DONE: &str = "k8s.io/CloneOf";

    /// These three tie a worker that has no owner to what it works for.
    pub const SEND_TO: &str = "cdi.kubevirt.io/storage.ownerRef";
    pub const MEASURED_FOR: &str = "cdi.kubevirt.io/ownedByDataVolume";
    pub const MEASURED_FOR_UID: &str = "cdi.kubevirt.io/ownerUID";
}
