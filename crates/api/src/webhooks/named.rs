//! The namespaces that the webhooks for claims and new pods select by name, on their way from the leader to the operator.
//!
//! Only the leader knows them, and only the operator may write webhook configurations. The leader acts on
//! what it then sees registered, never on what it has asked for, so a slow operator opens no gap.

use k8s_openapi::api::core::v1::ConfigMap;
use std::collections::{BTreeMap, BTreeSet};
use tollgate_core::Name;
use tollgate_core::policy::naming::Named;
use tollgate_core::selector::is_namespace;

const CLAIMS_KEY: &str = "namespaces";
const PODS_KEY: &str = "pods";

/// The ConfigMap's `data`.
pub fn write(named: &Named) -> BTreeMap<String, String> {
    let lines = |names: &BTreeSet<Name>| names.iter().flat_map(|name| [name.as_str(), "\n"]).collect();
    [(CLAIMS_KEY.into(), lines(&named.claims)), (PODS_KEY.into(), lines(&named.pods))].into()
}

pub fn read(config_map: &ConfigMap) -> Named {
    let names = |key: &str| {
        let lines = config_map.data.iter().filter_map(|data| data.get(key)).flat_map(|text| text.lines());
        lines.filter(|line| is_namespace(line)).map(Name::from).collect()
    };
    Named { claims: names(CLAIMS_KEY), pods: names(PODS_KEY) }
}
