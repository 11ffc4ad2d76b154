//! The namespaces that the webhooks for claims and new pods select by name, on their way from the leader to the operator.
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

/// The most names in all. Each stands twice in a configuration, which must stay well under 1.5 MiB.
pub const MAX_NAMED: usize = 5000;

const CLAIMS_KEY: &str = "namespaces";
const PODS_KEY: &str = "pods";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Named {
    pub claims: BTreeSet<Name>,
    pub pods: BTreeSet<Name>,
}

impl Named {
    pub fn has_room(&self) -> bool {
        self.claims.len() + self.pods.len() < MAX_NAMED
    }

    /// As many of these as fit. One that is `registered` keeps its place, since the ledger may be counting for it.
    pub fn fitted(mut self, registered: &Self) -> Self {
        let mut kept = Self { claims: &self.claims & &registered.claims, pods: &self.pods & &registered.pods };
        while kept.has_room() {
            match (self.claims.pop_first(), self.pods.is_empty()) {
                (Some(name), _) => drop(kept.claims.insert(name)),
                (None, false) => kept.pods.extend(self.pods.pop_first()),
                (None, true) => break,
            }
        }
        kept
    }
}

pub fn config_map(namespace: &str, named: &Named) -> Value {
    let lines = |names: &BTreeSet<Name>| names.iter().flat_map(|name| [name.as_str(), "\n"]).collect::<String>();
    let data = json!({CLAIMS_KEY: lines(&named.claims), PODS_KEY: lines(&named.pods)});
    json!({"metadata": {"namespace": namespace, "name": NAMED_CONFIG_MAP}, "data": data})
}

pub fn read(config_map: &Value) -> Named {
    let names = |key: &str| {
        let lines = config_map["data"][key].as_str().unwrap_or_default().lines();
        lines.filter(|line| is_namespace(line)).map(Name::from).collect()
    };
    Named { claims: names(CLAIMS_KEY), pods: names(PODS_KEY) }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_namespace_never_takes_the_place_of_a_registered_one() {
        let many: BTreeSet<Name> = (0..MAX_NAMED).map(|number| format!("team-{number}").into()).collect();
        let registered = Named { claims: many.clone(), ..Named::default() };
        let mut wanted = Named { claims: many, pods: ["b".into()].into() };
        wanted.claims.insert("a".into());
        assert_eq!(wanted.clone().fitted(&registered), registered);

        wanted.claims.remove("team-7");
        assert!(wanted.fitted(&registered).claims.contains("a"));
    }
}
