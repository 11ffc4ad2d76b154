//! Adopts what an AAQ installation leaves.
//!
//! Quotas, managed quotas, gates and the Lease have the same names under both, and need no conversion. What is left
//! to do is an order: save the CRDs from the `AAQ`, stop AAQ's controller before ours starts, and keep AAQ's webhook
//! server until ours answers.

mod aaq;
mod definitions;
mod handover;
mod leftovers;
pub mod survey;

pub use definitions::disown_definitions;
pub use handover::{extend_trust, make_way};
pub use leftovers::remove_leftovers;

use serde_json::{Value, json};
use tollgate_api::names::CONTROLLER;
use tollgate_service::cluster::Kind;

/// The RBAC rules that a takeover needs: across the cluster, and in Tollgate's namespace.
pub fn rules() -> (Vec<Value>, Vec<Value>) {
    let rule = |kind: Kind, names: &[&str], verbs: &[&str]| {
        let mut rule = json!({"apiGroups": [kind.group], "resources": [kind.plural], "verbs": verbs});
        if !names.is_empty() {
            rule["resourceNames"] = json!(names);
        }
        rule
    };
    let definitions = definitions::names();
    let mut cluster = vec![
        rule(Kind::CRD, &definitions.each_ref().map(String::as_str), &["get", "patch"]),
        rule(Kind::DEPLOYMENT, &[CONTROLLER], &["get"]),
    ];
    cluster.extend(aaq::WEBHOOKS.map(|(kind, name)| rule(kind, &[name], &["get", "update"])));
    let mut namespaced = vec![rule(Kind::POD, &[], &["list"]), rule(Kind::DEPLOYMENT, &[CONTROLLER], &["delete"])];
    for leftover in leftovers::ALL {
        let rules = if leftover.namespaced { &mut namespaced } else { &mut cluster };
        rules.push(rule(leftover.kind, &[leftover.name], &["get", "delete"]));
    }
    (cluster, namespaced)
}
