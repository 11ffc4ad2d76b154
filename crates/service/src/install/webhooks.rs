//! The webhook configurations. Every default is spelt out, so that they compare equal to what is stored.

use super::conditions::{self, Condition};
use crate::cluster::Kind;
use crate::http::route::Route;
use crate::state::State;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use tollgate_api::names::{self, cdi, kubevirt};
use tollgate_core::Name;
use tollgate_core::disks::Protection;

const NAME_LABEL: &str = "kubernetes.io/metadata.name";
/// Starts the name of a webhook that selects namespaces by name. See [`crate::quota::handover`].
const NAMED: &str = "named-";

/// One configuration as it should be. With no webhooks, it should not exist.
pub struct Configuration {
    pub kind: Kind,
    pub name: &'static str,
    pub webhooks: Value,
}

impl Configuration {
    pub fn object(&self) -> Value {
        json!({"metadata": {"name": self.name, "labels": {names::MANAGED_LABEL: "true"}}, "webhooks": self.webhooks})
    }
}

pub fn bundle_of(hook: &Value) -> String {
    let bytes = BASE64_STANDARD.decode(hook["clientConfig"]["caBundle"].as_str().unwrap_or_default());
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
}

/// The namespaces that a stored configuration selects by name.
pub fn named_in(configuration: &Value) -> BTreeSet<Name> {
    let hooks = configuration["webhooks"].as_array().into_iter().flatten();
    let named = hooks.filter(|hook| hook["name"].as_str().is_some_and(|name| name.starts_with(NAMED)));
    let values = named.filter_map(|hook| hook["namespaceSelector"]["matchExpressions"][0]["values"].as_array());
    values.flatten().filter_map(Value::as_str).map(Name::from).collect()
}

fn rule(kind: Kind, operations: &[&str], subresources: &[&str]) -> Value {
    let resources: Vec<String> = [kind.plural.into()]
        .into_iter()
        .chain(subresources.iter().map(|part| format!("{}/{part}", kind.plural)))
        .collect();
    json!({"apiGroups": [kind.group], "apiVersions": [kind.version], "operations": operations, "resources": resources, "scope": "*"})
}

fn test(key: &str, operator: &str, values: impl serde::Serialize) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}

struct Hook(Value);

impl Hook {
    fn set(mut self, field: &str, value: impl serde::Serialize) -> Self {
        self.0[field] = json!(value);
        self
    }

    fn within(self, namespaces: &Value) -> Self {
        self.set("namespaceSelector", namespaces)
    }

    fn labelled(self, tests: &[Value]) -> Self {
        self.set("objectSelector", json!({"matchExpressions": tests}))
    }

    fn when(self, conditions: &[Condition]) -> Self {
        let conditions: Vec<_> =
            conditions.iter().map(|(name, expression)| json!({"name": name, "expression": expression})).collect();
        self.set("matchConditions", conditions)
    }

    fn prefixed(self, prefix: &str) -> Self {
        let name = format!("{prefix}{}", self.0["name"].as_str().unwrap_or_default());
        self.set("name", name)
    }

    fn once(self) -> Self {
        self.set("reinvocationPolicy", "Never")
    }

    fn reinvoked(self) -> Self {
        self.set("reinvocationPolicy", "IfNeeded")
    }
}

/// The selector without the empty fields that the API server would drop.
fn as_stored(mut selector: LabelSelector) -> Value {
    selector.match_labels.take_if(|labels| labels.is_empty());
    selector.match_expressions.take_if(|expressions| expressions.is_empty());
    for expression in selector.match_expressions.iter_mut().flatten() {
        expression.values.take_if(|values| values.is_empty());
    }
    json!(selector)
}

/// `None` unless this replica stands alone and has seen the `AAQ`.
pub fn configurations(state: &State) -> Option<[Configuration; 3]> {
    let url = state.options.webhook_url.as_ref()?.to_string();
    let (installation, config) = (state.installation.read().clone()?, state.config.read().clone());
    let (keys, bundle) = (state.trust.keys(), BASE64_STANDARD.encode(state.trust.bundle()));
    let hook = |route: Route, rules: &[Value]| {
        Hook(json!({
            "name": format!("{}.tollgate.dev", route.name()),
            "clientConfig": {"url": format!("{}{}", url.trim_end_matches('/'), route.path(&keys)), "caBundle": bundle},
            "rules": rules,
            "failurePolicy": if route.fails_open() { "Ignore" } else { "Fail" },
            "matchPolicy": "Equivalent",
            "namespaceSelector": {},
            "objectSelector": {},
            "sideEffects": "NoneOnDryRun",
            "timeoutSeconds": 10,
            "admissionReviewVersions": ["v1"],
        }))
    };

    // A selector costs the API server far less than a match condition, and these webhooks see every pod.
    let (written, exempt) = (as_stored(installation.selector.clone()), &installation.engine.exempt);
    let excluding = |names: Vec<&Name>| {
        let (mut selector, tests) = (written.clone(), written["matchExpressions"].as_array().into_iter().flatten());
        selector["matchExpressions"] = tests.cloned().chain([test(NAME_LABEL, "NotIn", names)]).collect();
        selector
    };
    let gated = excluding(exempt.iter().collect());
    let named = crate::quota::handover::named_namespaces(state);
    // Exactly one webhook of each pair sees a claim.
    let unnamed = excluding(exempt.iter().chain(&named).collect());
    let named = (!named.is_empty()).then(|| json!({"matchExpressions": [test(NAME_LABEL, "In", named)]}));

    let (not_ours, write) = (conditions::not_from(&state.user), |kind| rule(kind, &["CREATE", "UPDATE"], &[]));
    let new_pod = [rule(Kind::POD, &["CREATE"], &[])];
    let claims = |route| {
        let claim = move |namespaces| {
            hook(route, &[write(Kind::CLAIM)]).within(namespaces).when(&[conditions::claim_price_changes()])
        };
        [claim(&unnamed)].into_iter().chain(named.as_ref().map(|named| claim(named).prefixed(NAMED)))
    };

    // AAQ's users read the selector off the first webhook, so that one carries it unchanged.
    let of_kubevirt = test(kubevirt::ROLE_LABEL, "In", [kubevirt::LAUNCHER, kubevirt::ATTACHMENT]);
    let mut mutators = vec![
        hook(Route::Gate, &new_pod)
            .within(&written)
            .labelled(&[of_kubevirt])
            .when(&[conditions::not_in(exempt)])
            .once(),
        hook(Route::Admit, &new_pod).within(&gated).reinvoked(),
        (hook(Route::Announce, &[rule(Kind::POD, &["UPDATE"], &["resize"])]).within(&gated))
            .when(&[not_ours.clone(), conditions::pod_may_cost_more()])
            .reinvoked(),
    ];
    mutators.extend(claims(Route::ClaimAnnounce).map(Hook::reinvoked));

    let mut validators = vec![
        hook(Route::Reserve, &new_pod).within(&gated),
        (hook(Route::Guard, &[rule(Kind::POD, &["UPDATE"], &["resize", "ephemeralcontainers"])]).within(&gated))
            .when(&[not_ours, conditions::pod_needs_guarding()]),
        hook(Route::Quotas, &[write(Kind::QUOTA), write(Kind::CLUSTER_QUOTA)]).when(&[conditions::spec_changes()]),
        hook(Route::Settings, &[write(Kind::AAQ), write(Kind::CONFIG)])
            .when(&[conditions::spec_changes(), conditions::not_starting(&state.user)]),
    ];
    validators.extend(claims(Route::ClaimReserve));
    if config.policy.protection != Protection::Off {
        validators.push(
            hook(Route::ClaimDelete, &[Kind::CLAIM, Kind::DATA_VOLUME].map(|kind| rule(kind, &["DELETE"], &[])))
                .within(&gated),
        );
    }

    // A selector cannot say "or", so each label has a webhook, and no claim matches both.
    let [label, earlier] = cdi::RENDER_LABELS;
    let render = |tests: &[Value]| hook(Route::Render, &[rule(Kind::CLAIM, &["CREATE"], &[])]).labelled(tests).once();
    let renderers = vec![
        render(&[test(label, "In", ["true"])]),
        render(&[test(earlier, "In", ["true"]), test(label, "NotIn", ["true"])]).prefixed("earlier-"),
    ];

    let configuration = |kind, name, hooks: Vec<Hook>, wanted: bool| Configuration {
        kind,
        name,
        webhooks: if wanted { hooks.into_iter().map(|hook| hook.0).collect() } else { Value::Null },
    };
    Some([
        configuration(Kind::MUTATING, names::MUTATING_WEBHOOKS, mutators, true),
        configuration(Kind::VALIDATING, names::VALIDATING_WEBHOOKS, validators, true),
        configuration(Kind::MUTATING, names::RENDER_WEBHOOKS, renderers, config.policy.rendering),
    ])
}
