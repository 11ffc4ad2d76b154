//! The namespaces that the claim webhooks select by name, on their way from the leader to the operator.
//!
//! Only the leader knows them, and only the operator may write webhook configurations. The leader acts on
//! what it then sees registered, never on what it has asked for, so a slow operator opens no gap.

use super::objects;
use crate::cluster::Kind;
use crate::state::State;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use tollgate_api::names::NAMED_CONFIG_MAP;
use tollgate_api::view::suspension::is_namespace;
use tollgate_core::Name;

const KEY: &str = "namespaces";

pub fn config_map(namespace: &str, named: &BTreeSet<Name>) -> Value {
    let lines: String = named.iter().flat_map(|name| [name.as_str(), "\n"]).collect();
    json!({"metadata": {"namespace": namespace, "name": NAMED_CONFIG_MAP}, "data": {KEY: lines}})
}

pub fn read(config_map: &Value) -> BTreeSet<Name> {
    let lines = config_map["data"][KEY].as_str().unwrap_or_default().lines();
    lines.filter(|line| is_namespace(line)).map(Name::from).collect()
}

pub(super) async fn publish(state: &State) -> Result<()> {
    let (namespace, cluster) = (&state.options.namespace, &state.cluster);
    let publish = async {
        let live: Value = cluster.get(&Kind::CONFIG_MAP.path(namespace, NAMED_CONFIG_MAP)).await?;
        let named = crate::quota::handover::named_namespaces(state);
        if read(&live) == named {
            return Ok(());
        }
        objects::put(cluster, Kind::CONFIG_MAP, &config_map(namespace, &named), Some(live)).await
    };
    publish.await.with_context(|| format!("cannot write ConfigMap {NAMED_CONFIG_MAP}, which the operator creates"))
}
