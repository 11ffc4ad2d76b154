//! A webhook configuration of either kind, and what a stored one says.

use super::named::Selection;
use super::route::Route;
use crate::kind::Kind;
use crate::proof::Keyring;
use crate::view::settings::{Config, Installation};
use k8s_openapi::api::admissionregistration::v1::{MatchCondition, MutatingWebhook};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeSet;
use tollgate_core::Name;
use tollgate_core::limits::followed::Followed;
use tollgate_core::policy::naming::Named;
use tollgate_core::settings::Suspension;

/// A validating webhook is a mutating one with no `reinvocationPolicy`.
pub type Webhook = MutatingWebhook;

/// Ends the name of each of our webhooks.
pub const DOMAIN: &str = ".tollgate.dev";
/// These start the name of a webhook that selects namespaces by name, for claims and for pods.
pub const NAMED: &str = "named-";
pub const COUNTED: &str = "counted-";
/// And this of one that selects them by a label of ours.
pub const LABELLED: &str = "labelled-";
const NOT_SUSPENDED: &str = "not-suspended";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Configuration {
    pub metadata: ObjectMeta,
    pub webhooks: Vec<Webhook>,
}

impl Configuration {
    /// Two of AAQ's have the same names as ours.
    pub fn is_ours(&self) -> bool {
        self.webhooks.iter().any(|hook| hook.name.ends_with(DOMAIN))
    }

    /// Whether every webhook trusts this CA.
    pub fn trusts(&self, ca_pem: &str) -> bool {
        let mut bundles = self.webhooks.iter().map(|hook| hook.client_config.ca_bundle.as_ref());
        bundles.all(|bundle| bundle.is_some_and(|bundle| String::from_utf8_lossy(&bundle.0).contains(ca_pem.trim())))
    }

    /// The namespaces that it selects by name.
    pub fn named(&self) -> Named {
        let selected_by = |prefix: &str| {
            let hooks = self.webhooks.iter().filter(|hook| hook.name.starts_with(prefix));
            let tests = hooks.filter_map(|hook| hook.namespace_selector.as_ref()?.match_expressions.as_ref()?.first());
            tests.flat_map(|test| test.values.iter().flatten()).map(Name::from).collect()
        };
        Named { claims: selected_by(NAMED), pods: selected_by(COUNTED) }
    }

    /// The further kinds whose writes it has the API server ask about.
    pub fn reviewed(&self) -> BTreeSet<Followed> {
        let hooks = self.webhooks.iter().filter(|hook| hook.name.starts_with(Route::ObjectReserve.name()));
        let kind = |rule: &k8s_openapi::api::admissionregistration::v1::RuleWithOperations| {
            let (plural, group) = (rule.resources.as_ref()?.first()?, rule.api_groups.as_ref()?.first()?);
            Some(if plural.contains('/') { Followed::DeviceClaims } else { Followed::counted(plural, group) })
        };
        hooks.flat_map(|hook| hook.rules.iter().flatten()).filter_map(kind).collect()
    }

    pub fn selection(&self) -> Selection {
        Selection { named: self.named(), reviewed: self.reviewed() }
    }

    pub fn reads_labels(&self) -> bool {
        self.webhooks.iter().any(|hook| hook.name.starts_with(LABELLED))
    }

    /// Where it has been opened by [`Configuration::open`].
    pub fn openings(&self) -> Suspension {
        let mut conditions = self.webhooks.iter().flat_map(|hook| hook.match_conditions.iter().flatten());
        let Some(spared) = conditions.find(|condition| condition.name == NOT_SUSPENDED) else {
            return Suspension::default();
        };
        let names = spared.expression.split_once(" in ").and_then(|(_, names)| names.strip_suffix(')'));
        names.and_then(|names| serde_json::from_str(names).ok()).map_or(Suspension::Everywhere, Suspension::In)
    }

    /// Spares just the suspended namespaces the webhooks.
    ///
    /// Those for our own resources stay on, to warn, but fail open while all is suspended. The one for deletes always
    /// fails open, and stays on so that KubeVirt and CDI can still delete a claim that has our finalizer. The one that says
    /// who may edit a tree stays closed, since an edit outlasts the suspension.
    pub fn open(&mut self, suspension: &Suspension) {
        let expression = match suspension {
            Suspension::Everywhere => Some("false".into()),
            Suspension::In(names) => (!names.is_empty()).then(|| format!("!(request.namespace in {})", json!(names))),
        };
        for hook in &mut self.webhooks {
            let rule = hook.rules.iter().flatten().next().cloned().unwrap_or_default();
            let starts_with = |list: Option<Vec<String>>, first: &str| {
                list.into_iter().flatten().next().is_some_and(|it| it == first)
            };
            if starts_with(rule.resources, Kind::SHARED_QUOTA.plural) {
                continue;
            } else if starts_with(rule.api_groups, Kind::AAQ.group) {
                if *suspension == Suspension::Everywhere {
                    hook.failure_policy = Some("Ignore".into());
                }
            } else if !starts_with(rule.operations, "DELETE") {
                let mut conditions = hook.match_conditions.take().unwrap_or_default();
                conditions.retain(|condition| condition.name != NOT_SUSPENDED);
                conditions.extend(
                    expression.clone().map(|expression| MatchCondition { name: NOT_SUSPENDED.into(), expression }),
                );
                hook.match_conditions = (!conditions.is_empty()).then_some(conditions);
            }
        }
    }
}

/// All that our configurations depend on, apart from where the webhooks are served.
#[derive(Clone, Copy)]
pub struct WebhookInputs<'a> {
    /// The controller's user name.
    pub user: &'a str,
    pub installation: &'a Installation,
    pub config: &'a Config,
    pub keys: &'a Keyring,
    pub bundle: &'a str,
    pub selection: &'a Selection,
}

/// One configuration as it should be. With no webhooks, it should not exist.
#[derive(Clone, Debug)]
pub struct WantedWebhooks {
    pub kind: Kind,
    pub name: &'static str,
    pub webhooks: Vec<Webhook>,
}

impl WantedWebhooks {
    pub fn is_met(&self, live: Option<&Configuration>) -> bool {
        live.map_or(self.webhooks.is_empty(), |live| live.webhooks == self.webhooks && !self.webhooks.is_empty())
    }
}
