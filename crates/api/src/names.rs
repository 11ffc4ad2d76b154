//! Names that users and other programs rely on.

pub const GATE: &str = "ApplicationAwareQuotaGate";
/// With no `namespaceSelector`, namespaces that have this label are gated.
pub const GATING_LABEL: &str = "application-aware-quota/enable-gating";
/// Marks the objects that Tollgate derives from a quota.
pub const MANAGED_LABEL: &str = "aaq.kubevirt.io";

pub const MUTATING_WEBHOOKS: &str = "gating-mutator";
pub const VALIDATING_WEBHOOKS: &str = "aaq-validator";
pub const LEASE: &str = "aaq-controller";
pub const SERVICE: &str = "aaq-server";
pub const CA_SECRET: &str = "aaq-server";
pub const LEAF_SECRET: &str = "aaq-server-cert";
pub const BUNDLE_CONFIG_MAP: &str = "aaq-server-signer-bundle";
pub const BUNDLE_KEY: &str = "ca-bundle.crt";
pub const KEYS_SECRET: &str = "tollgate-keys";
pub const CONFIG: &str = "tollgate";

/// Annotations of ours.
pub mod annotation {
    /// On a quota: `BestEffort` or `Strict`.
    pub const ORDER: &str = "tollgate.dev/order";
    /// On a pod: who created it. See [`crate::proof`].
    pub const PROOF: &str = "tollgate.dev/proof";
    /// On a launcher: the guest size that it was released at.
    pub const GUEST: &str = "tollgate.dev/guest";
    /// On a pod: when it was gated, in microseconds since the epoch.
    pub const QUEUED_AT: &str = "tollgate.dev/queued-at";
    /// On a pod: the version at which a lift of unknown outcome was cut off.
    pub const FENCED: &str = "tollgate.dev/fenced";
    /// On the Lease: what its holder has given away.
    pub const JOURNAL: &str = "tollgate.dev/journal";
    /// On the Lease: where the other replicas reach its holder.
    pub const ADDRESS: &str = "tollgate.dev/address";
}

/// KubeVirt's marks on its pods.
pub mod kubevirt {
    pub const ROLE_LABEL: &str = "kubevirt.io";
    pub const LAUNCHER: &str = "virt-launcher";
    pub const ATTACHMENT: &str = "hotplug-disk";
    pub const MIGRATION_LABEL: &str = "kubevirt.io/migrationJobUID";
    pub const OVERHEAD_ANNOTATION: &str = "kubevirt.io/memory-overhead-bytes";
}
