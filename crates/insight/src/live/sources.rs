//! The kinds that a view reads, and what it means to be without one.

use super::Scope;
use http::StatusCode;
use serde::Serialize;
use tollgate_api::names;
use tollgate_service::cluster::watch::Source;
use tollgate_service::cluster::{ApiError, Kind};

const OUR_EVENTS: &str = "source=tollgate";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Forbidden,
    /// The cluster does not have it.
    Absent,
    Failed(String),
}

/// Something that could not be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    pub kind: Kind,
    pub cause: Cause,
}

pub(super) fn of(scope: &Scope) -> Vec<Source> {
    let of = |kind| Source::of(kind).optional();
    let namespaced = [
        of(Kind::QUOTA),
        of(Kind::POD),
        of(Kind::CLAIM),
        of(Kind::VMI),
        of(Kind::VM),
        of(Kind::MIGRATION),
        of(Kind::DATA_VOLUME),
        of(Kind::NATIVE_QUOTA),
        of(Kind::EVENT).matching(OUR_EVENTS),
    ];
    let global = [
        of(Kind::AAQ),
        of(Kind::CONFIG).named(names::CONFIG),
        of(Kind::CLUSTER_QUOTA),
        of(Kind::KUBEVIRT),
        of(Kind::CDI_CONFIG).named(names::cdi::CONFIG),
        of(Kind::CLASS),
        of(Kind::PROFILE),
        of(Kind::VOLUME),
        of(Kind::NODE).metadata(),
        of(Kind::CSI_NODE),
        of(Kind::LEASE).within(&scope.own_namespace).named(names::LEASE),
    ];
    let by_scope = match &scope.namespace {
        Some(namespace) => vec![of(Kind::QUOTA_COPY).within(namespace)],
        None => vec![of(Kind::NAMESPACE).metadata(), of(Kind::OPENSHIFT_QUOTA)],
    };
    let within = |source: Source| source.within(scope.namespace.as_deref().unwrap_or_default());
    namespaced.into_iter().map(within).chain(global).chain(by_scope).collect()
}

impl Gap {
    /// `None` for an add-on that is not installed, which is the same as there being none of its objects.
    pub(super) fn of(kind: Kind, error: &ApiError) -> Option<Self> {
        let cause = if error.is(StatusCode::FORBIDDEN) {
            Cause::Forbidden
        } else if error.is(StatusCode::NOT_FOUND) {
            Cause::Absent
        } else {
            Cause::Failed(error.to_string())
        };
        (cause != Cause::Absent || [Kind::QUOTA, Kind::SECRET, Kind::NAMESPACE].contains(&kind))
            .then_some(Self { kind, cause })
    }

    /// What a view does without it.
    pub fn effect(&self) -> &'static str {
        match self.kind {
            Kind::QUOTA => "no namespace quota is shown",
            Kind::CLUSTER_QUOTA => "cluster quotas are shown as their applied copies have them",
            Kind::QUOTA_COPY => "a cluster quota may be missing",
            Kind::POD => "what waits, and which pods use a quota, is not shown",
            Kind::CLAIM => "claims are not shown, and a pod's claims look missing",
            Kind::VMI | Kind::VM | Kind::MIGRATION | Kind::KUBEVIRT => "a VM's recomputed price may be off",
            Kind::DATA_VOLUME | Kind::CDI_CONFIG => "a worker may look charged though it is free",
            Kind::EVENT => "reasons are recomputed, and not the leader's own",
            Kind::AAQ => "the VM mode is inferred from the published figures, and calculators are unknown",
            Kind::CONFIG => "the default settings for claims and workers are assumed",
            Kind::SECRET => "proofs that KubeVirt or CDI made an object are believed unchecked",
            Kind::NAMESPACE => "which namespaces are gated or selected is not recomputed",
            Kind::LEASE => "whether Tollgate is running is unknown",
            _ if self.kind.plural == "limitranges" => "a pod that would get a default limit may be listed as refused",
            _ if matches!(self.kind.group, "apps" | "batch") || self.kind.plural == "replicationcontrollers" => {
                "templates of this kind are not looked at"
            }
            _ => "checks on volumes are not recomputed in full",
        }
    }
}

impl Serialize for Gap {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Written<'a> {
            resource: &'a str,
            cause: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            message: Option<&'a str>,
            effect: &'a str,
        }
        let (cause, message) = match &self.cause {
            Cause::Forbidden => ("Forbidden", None),
            Cause::Absent => ("NotFound", None),
            Cause::Failed(why) => ("Failed", Some(why.as_str())),
        };
        Written { resource: self.kind.plural, cause, message, effect: self.effect() }.serialize(to)
    }
}
