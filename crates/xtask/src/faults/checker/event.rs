//! What the checker keeps of each write.

use super::workload::{ORDINARY_CPU, Workload};
use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;
use tokio::time::Instant;

use super::{claims, pods};
use tollgate_testkit::{Amounts, amounts};
use tollgate_testkit::{items, text};

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct Event {
    pub revision: u64,
    pub at: Instant,
    /// Unique across kinds.
    pub key: String,
    pub change: Change,
}

#[derive(Clone, Debug)]
pub enum Change {
    Namespace {
        name: String,
        labels: Labels,
    },
    Quota(Quota),
    Workload(Workload),
    Deleted,
    /// etcd has been restored, and holds these and nothing else.
    Restored(Vec<Event>),
}

#[derive(Clone, Debug, Default)]
pub struct Quota {
    /// The labels of the namespaces that it covers.
    pub selector: Labels,
    pub hard: Amounts,
    /// What its status says.
    pub used: Amounts,
    /// What a cluster quota's status says of each namespace.
    pub used_by: Option<BTreeMap<String, Amounts>>,
}

impl Change {
    /// How to read the object under this key of etcd, if it matters. A new kind of workload needs one line here.
    pub fn reader(key: &str) -> Option<fn(&Value) -> Result<Self>> {
        Some(match key.split('/').collect::<Vec<_>>()[..] {
            ["namespaces", _] => namespace,
            ["aaq.kubevirt.io", "applicationawareresourcequotas", _, _] => namespace_quota,
            ["aaq.kubevirt.io", "applicationawareclusterresourcequotas", _] => cluster_quota,
            ["tollgate.dev", "sharedquotas", _] => shared_quota,
            ["pods", _, _] => |pod| pods::read(pod).map(Self::Workload),
            ["kubevirt.io", "virtualmachineinstances", _, _] => |vmi| pods::read_growth(vmi).map(Self::Workload),
            ["persistentvolumeclaims", _, _] => |claim| claims::read(claim).map(Self::Workload),
            _ => return None,
        })
    }
}

fn namespace(object: &Value) -> Result<Change> {
    let metadata = &object["metadata"];
    Ok(Change::Namespace { name: text(&metadata["name"]).into(), labels: labels(&metadata["labels"]) })
}

fn namespace_quota(object: &Value) -> Result<Change> {
    Ok(Change::Quota(Quota {
        selector: [("kubernetes.io/metadata.name".into(), text(&object["metadata"]["namespace"]).into())].into(),
        hard: amounts(&object["spec"]["hard"])?,
        used: amounts(&object["status"]["used"])?,
        used_by: None,
    }))
}

fn cluster_quota(object: &Value) -> Result<Change> {
    let entry = |entry: &Value| Ok((text(&entry["namespace"]).into(), amounts(&entry["status"]["used"])?));
    Ok(Change::Quota(Quota {
        selector: labels(&object["spec"]["selector"]["labels"]["matchLabels"]),
        hard: amounts(&object["spec"]["quota"]["hard"])?,
        used: amounts(&object["status"]["total"]["used"])?,
        used_by: Some(items(&object["status"]["namespaces"]).iter().map(entry).collect::<Result<_>>()?),
    }))
}

/// Each of the run's nodes has a selector that reaches no further than its parent's.
fn shared_quota(object: &Value) -> Result<Change> {
    let (spec, used) = (&object["spec"], amounts(&object["status"]["used"])?);
    let mut hard = amounts(&spec["hard"])?;
    hard.extend(amounts(&spec["guaranteed"])?.remove("requests.cpu").map(|cpu| (ORDINARY_CPU.into(), cpu)));
    Ok(Change::Quota(Quota { selector: labels(&spec["namespaceSelector"]["matchLabels"]), hard, used, used_by: None }))
}

fn labels(map: &Value) -> Labels {
    map.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), text(value).into())).collect()
}
