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

use tollgate_api::kind::Kind;
use tollgate_api::names::CONTROLLER;
use tollgate_api::rbac::{Rules, rule_for};

/// The RBAC rules that a takeover needs.
pub fn rules() -> Rules {
    let definitions = definitions::names();
    let mut cluster = vec![
        rule_for(Kind::CRD, &definitions.each_ref().map(String::as_str), &["get", "patch"]),
        rule_for(Kind::DEPLOYMENT, &[CONTROLLER], &["get"]),
    ];
    cluster.extend(aaq::WEBHOOKS.map(|(kind, name)| rule_for(kind, &[name], &["get", "update"])));
    let mut local = vec![rule_for(Kind::POD, &[], &["list"]), rule_for(Kind::DEPLOYMENT, &[CONTROLLER], &["delete"])];
    for leftover in leftovers::ALL {
        let rules = if leftover.namespaced { &mut local } else { &mut cluster };
        rules.push(rule_for(leftover.kind, &[leftover.name], &["get", "delete"]));
    }
    Rules { cluster, local }
}
