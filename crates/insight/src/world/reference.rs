//! Names an object that can be explained.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;
use tollgate_api::kind::Kind;
use tollgate_core::Name;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::quota::{QuotaKey, QuotaKind};

/// In JSON, the Kubernetes kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ObjectKind {
    Pod,
    #[serde(rename = "VirtualMachine")]
    Vm,
    #[serde(rename = "VirtualMachineInstance")]
    Vmi,
    #[serde(rename = "PersistentVolumeClaim")]
    Claim,
    DataVolume,
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    #[serde(rename = "ApplicationAwareResourceQuota")]
    Quota,
    #[serde(rename = "ApplicationAwareClusterResourceQuota")]
    ClusterQuota,
    SharedQuota,
}

impl ObjectKind {
    pub const ALL: [Self; 12] = [
        Self::Pod,
        Self::Vm,
        Self::Vmi,
        Self::Claim,
        Self::DataVolume,
        Self::Deployment,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::Job,
        Self::Quota,
        Self::ClusterQuota,
        Self::SharedQuota,
    ];

    /// Its API kind, and its short names. The first is the one to print.
    fn entry(self) -> (Kind, &'static [&'static str]) {
        match self {
            Self::Pod => (Kind::POD, &["pod", "po"]),
            Self::Vm => (Kind::VM, &["vm", "vms"]),
            Self::Vmi => (Kind::VMI, &["vmi", "vmis"]),
            Self::Claim => (Kind::CLAIM, &["pvc", "pvcs", "claim", "claims"]),
            Self::DataVolume => (Kind::DATA_VOLUME, &["dv", "dvs"]),
            Self::Deployment => (Kind::DEPLOYMENT, &["deployment", "deploy"]),
            Self::StatefulSet => (Kind::STATEFUL_SET, &["statefulset", "sts"]),
            Self::DaemonSet => (Kind::DAEMON_SET, &["daemonset", "ds"]),
            Self::Job => (Kind::JOB, &["job"]),
            Self::Quota => (Kind::QUOTA, &["arq", "arqs", "quota", "quotas"]),
            Self::SharedQuota => (Kind::SHARED_QUOTA, &["shq", "shqs"]),
            Self::ClusterQuota => (
                Kind::CLUSTER_QUOTA,
                &["acrq", "acrqs", "clusterquota", "aacrq", "aacrqs", Kind::QUOTA_COPY.kind, Kind::QUOTA_COPY.plural],
            ),
        }
    }

    pub fn api(self) -> Kind {
        self.entry().0
    }

    pub fn is_namespaced(self) -> bool {
        self.api().as_quota().is_none_or(QuotaKind::is_namespaced)
    }

    pub fn short(self) -> &'static str {
        self.entry().1.first().copied().unwrap_or_default()
    }

    pub fn of(kind: Kind) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.api() == kind)
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is no kind that can be explained; use one of {known}", known = ObjectKind::ALL.map(ObjectKind::short).join(", "))]
pub struct UnknownKind(String);

/// As kubectl reads a kind: in any case, singular, plural or short, and perhaps with its version and group.
impl FromStr for ObjectKind {
    type Err = UnknownKind;

    fn from_str(text: &str) -> Result<Self, UnknownKind> {
        let (name, suffix) = text.split_once('.').unwrap_or((text, ""));
        let is_meant = |candidate: &Self| {
            let (kind, short) = candidate.entry();
            let group = suffix.strip_prefix(kind.version).map_or(suffix, |rest| rest.trim_start_matches('.'));
            (suffix.is_empty() || group == kind.group)
                && short.iter().chain(&[kind.kind, kind.plural]).any(|known| known.eq_ignore_ascii_case(name))
        };
        Self::ALL.into_iter().find(is_meant).ok_or_else(|| UnknownKind(text.into()))
    }
}

/// Prints as kubectl takes it, such as `vm/web`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Reference {
    /// Empty for a cluster quota and for a SharedQuota, unless it stands for that node's defaults in one namespace.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub namespace: Name,
    pub kind: ObjectKind,
    pub name: Name,
}

impl Reference {
    pub fn new(kind: ObjectKind, namespace: &str, name: &str) -> Self {
        let namespace = if kind.is_namespaced() { namespace } else { "" };
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    pub fn of(kind: ObjectKind, id: &ObjectRef) -> Self {
        Self { kind, namespace: id.namespace.clone(), name: id.name.clone() }
    }

    /// `None` unless it names a quota.
    pub fn quota_key(&self) -> Option<QuotaKey> {
        let namespace = (!self.namespace.is_empty()).then(|| self.namespace.clone());
        Some(QuotaKey { kind: self.kind.api().as_quota()?, namespace, name: self.name.clone() })
    }
}

impl From<&QuotaKey> for Reference {
    fn from(key: &QuotaKey) -> Self {
        let kind = ObjectKind::of(key.kind.manager().unwrap_or(key.kind).into()).unwrap_or(ObjectKind::Quota);
        Self { kind, namespace: key.namespace.clone().unwrap_or_default(), name: key.name.clone() }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.short(), self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_is_read_as_kubectl_reads_it() {
        for text in ["deploy", "Deployment", "deployments.apps", "deployment.v1.apps"] {
            assert_eq!(text.parse(), Ok(ObjectKind::Deployment), "{text}");
        }
        assert_eq!("aacrq".parse(), Ok(ObjectKind::ClusterQuota));
        for text in ["", "deployments.batch", "secret"] {
            assert!(text.parse::<ObjectKind>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_kind_is_written_as_kubernetes_names_it() {
        for kind in ObjectKind::ALL {
            assert_eq!(serde_json::json!(kind), kind.api().kind);
        }
    }
}
