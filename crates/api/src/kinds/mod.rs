//! Every kind that Tollgate watches or lists, with its decoder and the rights that it takes.
//!
//! The controller's watches, its RBAC rules and the sources of the read-only views all come from [`KINDS`]. The kinds for
//! devices, and those that are [`counted`], are watched only while a quota needs them.

pub mod decoder;
mod decoders;
pub mod row;
pub mod update;

use crate::kind::Kind;
use crate::names;
use row::Home::{AnyNamespace, Cluster, OwnNamespace};
use row::Row;
use row::Views::{All, OfOneNamespace, OfTheCluster};

const MANAGE: &[&str] = &["create", "update", "delete"];
const VM_PRICE: &str = "a VM's recomputed price may be off";
const WORKERS: &str = "a worker may look charged though it is free";
const DEVICES: &str = "devices are not priced in full";
const VOLUME_CHECKS: &str = "checks on volumes are not recomputed in full";

/// No limit depends on an owner, so releases go on while its watch is silent.
const fn owner(kind: Kind) -> Row {
    Row::new(kind, AnyNamespace, decoders::OWNERS)
        .for_upkeep()
        .in_views(All, "why a group waits is not recomputed in full")
}

/// A view names the kinds that it cannot read in this order.
pub const KINDS: &[Row] = &[
    Row::new(Kind::QUOTA, AnyNamespace, decoders::QUOTAS)
        .for_decisions()
        .writing_status()
        .in_views(All, "no namespace quota is shown"),
    Row::new(Kind::POD, AnyNamespace, decoders::PODS)
        .for_decisions()
        .writing(&["patch"])
        .in_views(All, "what waits, and which pods use a quota, is not shown"),
    Row::new(Kind::CLAIM, AnyNamespace, decoders::CLAIMS)
        .for_decisions()
        .in_views(All, "claims are not shown, and a pod's claims look missing"),
    Row::new(Kind::VMI, AnyNamespace, decoders::VMIS)
        .optional()
        .for_decisions()
        .writing(&["patch"])
        .in_views(All, VM_PRICE),
    Row::new(Kind::VM, AnyNamespace, decoders::VMS).optional().for_decisions().in_views(All, VM_PRICE),
    Row::new(Kind::MIGRATION, AnyNamespace, decoders::MIGRATIONS).optional().for_decisions().in_views(All, VM_PRICE),
    Row::new(Kind::DATA_VOLUME, AnyNamespace, decoders::DATA_VOLUMES).optional().for_decisions().in_views(All, WORKERS),
    owner(Kind::DEPLOYMENT),
    // A Deployment speaks for its own, which are most of them.
    owner(Kind::REPLICA_SET).labelled("!pod-template-hash"),
    owner(Kind::REPLICATION_CONTROLLER),
    owner(Kind::STATEFUL_SET),
    owner(Kind::DAEMON_SET),
    owner(Kind::JOB),
    Row::new(Kind::NATIVE_QUOTA, AnyNamespace, decoders::QUOTAS)
        .for_upkeep()
        .writing(MANAGE)
        .in_views(All, VOLUME_CHECKS),
    Row::new(Kind::EVENT, AnyNamespace, decoders::NOTICES)
        .matching("source=tollgate")
        .in_views(All, "reasons are recomputed, and not the leader's own"),
    Row::new(Kind::AAQ, Cluster, decoders::AAQ)
        .for_decisions()
        .writing_status()
        .in_views(All, "the VM mode is inferred from the published figures, and calculators are unknown"),
    Row::new(Kind::CONFIG, Cluster, decoders::CONFIG)
        .named(names::CONFIG)
        .for_decisions()
        .in_views(All, "the default settings for claims and workers are assumed"),
    Row::new(Kind::CLUSTER_QUOTA, Cluster, decoders::QUOTAS)
        .for_decisions()
        .writing_status()
        .in_views(All, "cluster quotas are shown as their applied copies have them"),
    Row::new(Kind::SHARED_QUOTA, Cluster, decoders::QUOTAS)
        .for_decisions()
        .writing_status()
        .in_views(OfTheCluster, "no SharedQuota is shown"),
    // The views have the grants from each quota's status, which tenants can read too.
    Row::new(Kind::GRANT, Cluster, decoders::GRANTS).for_decisions().writing_status(),
    Row::new(Kind::KUBEVIRT, Cluster, decoders::KUBEVIRT).optional().for_decisions().in_views(All, VM_PRICE),
    Row::new(Kind::CDI_CONFIG, Cluster, decoders::CDI_CONFIG)
        .named(names::cdi::CONFIG)
        .optional()
        .for_decisions()
        .in_views(All, WORKERS),
    Row::new(Kind::CLASS, Cluster, decoders::CLASSES).for_decisions().in_views(All, VOLUME_CHECKS),
    Row::new(Kind::PROFILE, Cluster, decoders::PROFILES).optional().for_upkeep().in_views(All, VOLUME_CHECKS),
    Row::new(Kind::VOLUME, Cluster, decoders::VOLUMES).for_decisions().in_views(All, VOLUME_CHECKS),
    Row::new(Kind::NODE, Cluster, decoders::NODES).metadata().for_upkeep().in_views(All, VOLUME_CHECKS),
    Row::new(Kind::CSI_NODE, Cluster, decoders::CSI_NODES).for_upkeep().in_views(All, VOLUME_CHECKS),
    Row::new(Kind::DEVICE_CLASS, Cluster, decoders::DEVICE_CLASSES).optional().in_views(All, DEVICES),
    Row::new(Kind::DEVICE_CLAIM, AnyNamespace, decoders::DEVICE_CLAIMS).optional().in_views(All, DEVICES),
    Row::new(Kind::DEVICE_TEMPLATE, AnyNamespace, decoders::DEVICE_TEMPLATES).optional().in_views(All, DEVICES),
    Row::new(Kind::LEASE, OwnNamespace, decoders::LEASE)
        .named(names::LEASE)
        .in_views(All, "whether Tollgate is running is unknown"),
    Row::new(Kind::QUOTA_COPY, AnyNamespace, decoders::COPIES)
        .for_upkeep()
        .writing(MANAGE)
        .in_views(OfOneNamespace, "a cluster quota may be missing"),
    Row::new(Kind::NAMESPACE, Cluster, decoders::NAMESPACES)
        .writing(&["patch"])
        .metadata()
        .for_decisions()
        .in_views(OfTheCluster, "which namespaces are gated or selected is not recomputed"),
    Row::new(Kind::OPENSHIFT_QUOTA, Cluster, decoders::QUOTAS)
        .optional()
        .for_upkeep()
        .writing(MANAGE)
        .in_views(OfTheCluster, VOLUME_CHECKS),
    Row::new(Kind::CLUSTER_ROLE_BINDING, Cluster, decoders::KUBEVIRT_USERS)
        .confined_to(names::kubevirt::ACCOUNT)
        .for_decisions(),
    Row::new(Kind::CLUSTER_ROLE_BINDING, Cluster, decoders::CDI_USERS).confined_to(names::cdi::ACCOUNT).for_decisions(),
    Row::new(Kind::OPENSHIFT_API_SERVER, Cluster, decoders::CLUSTER_TLS).confined_to("cluster").optional().for_upkeep(),
    Row::new(Kind::CRD, Cluster, decoders::DEFINITIONS).metadata().for_upkeep(),
    Row::new(Kind::MUTATING, Cluster, decoders::WEBHOOKS).for_upkeep(),
    Row::new(Kind::VALIDATING, Cluster, decoders::WEBHOOKS).named(names::VALIDATING_WEBHOOKS).for_upkeep(),
    Row::new(Kind::CLUSTER_ROLE, Cluster, decoders::VIEWER_ROLE).named(names::VIEWER_ROLE).metadata().for_upkeep(),
    Row::new(Kind::SECRET, OwnNamespace, decoders::CREDENTIALS).confined_to(names::KEYS_SECRET).metadata().for_upkeep(),
    Row::new(Kind::SECRET, OwnNamespace, decoders::CREDENTIALS).confined_to(names::LEAF_SECRET).metadata().for_upkeep(),
    Row::new(Kind::CONFIG_MAP, OwnNamespace, decoders::CREDENTIALS)
        .confined_to(names::BUNDLE_CONFIG_MAP)
        .metadata()
        .for_upkeep(),
];

/// The first row of a kind.
pub fn row(kind: Kind) -> Option<&'static Row> {
    KINDS.iter().find(|row| row.kind == kind)
}

/// The row for counting the objects of any kind.
pub fn counted(kind: Kind) -> Row {
    let row = Row::new(kind, AnyNamespace, decoders::COUNTED).optional();
    if kind.resource() == crate::view::counted::SERVICES { row } else { row.metadata() }
}
