//! The webhook configurations. Every default is spelt out, so that they compare equal to what is stored.

use super::conditions::{self, Condition};
use super::named::Named;
use super::objects;
use crate::cluster::{Cluster, Kind};
use crate::http::route::Route;
use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use tollgate_api::names::{self, cdi, kubevirt};
use tollgate_api::proof::Keyring;
use tollgate_api::view::meta::Meta;
use tollgate_api::view::settings::{Config, Installation};
use tollgate_core::Name;
use tollgate_core::disks::Protection;

const DOMAIN: &str = ".tollgate.dev";
const NAME_LABEL: &str = "kubernetes.io/metadata.name";
/// These start the name of a webhook that selects namespaces by name, for claims and for pods. See `quota::handover`.
const NAMED: &str = "named-";
const COUNTED: &str = "counted-";

/// One configuration as it should be. With no webhooks, it should not exist.
pub struct Configuration {
    pub kind: Kind,
    pub name: &'static str,
    pub webhooks: Value,
}

/// Where the API server finds the webhooks.
pub enum Endpoint<'a> {
    Url(&'a http::Uri),
    /// Our Service, in this namespace.
    Service(&'a str),
}

/// All that the configurations depend on.
pub struct Webhooks<'a> {
    pub endpoint: Endpoint<'a>,
    /// The controller's user name.
    pub user: &'a str,
    pub installation: &'a Installation,
    pub config: &'a Config,
    pub keys: &'a Keyring,
    pub bundle: &'a str,
    pub named: &'a Named,
}

impl Configuration {
    pub fn is_met(&self, live: Option<&Value>) -> bool {
        *live.map_or(&Value::Null, |live| &live["webhooks"]) == self.webhooks
    }

    /// Writes it over `live`, if they differ. Should `live` be out of date, a watch is about to say so.
    pub async fn register(&self, cluster: &Cluster, live: Option<Value>) -> Result<()> {
        let written = match live {
            _ if self.is_met(live.as_ref()) => Ok(()),
            Some(live) if self.webhooks.is_null() => {
                cluster.delete(self.kind, &Meta::deserialize(&live["metadata"])?.id()).await
            }
            live => {
                let meta = json!({"name": self.name, "labels": {names::MANAGED_LABEL: "true"}});
                objects::put(cluster, self.kind, &json!({"metadata": meta, "webhooks": self.webhooks}), live).await
            }
        };
        let written = written.or_else(|error| if error.is_outdated() { Ok(()) } else { Err(error) });
        written.with_context(|| format!("cannot register {}", self.name))
    }
}

impl Endpoint<'_> {
    fn client_config(&self, path: &str, bundle: &str) -> Value {
        match self {
            Self::Url(url) => {
                json!({"url": format!("{}{path}", url.to_string().trim_end_matches('/')), "caBundle": bundle})
            }
            Self::Service(namespace) => {
                let service = json!({"namespace": namespace, "name": names::SERVICE, "port": 443, "path": path});
                json!({"service": service, "caBundle": bundle})
            }
        }
    }
}

fn hooks_of(configuration: &Value) -> impl Iterator<Item = &Value> {
    configuration["webhooks"].as_array().into_iter().flatten()
}

/// Whether a stored configuration is Tollgate's. Two of AAQ's have the same names.
pub fn is_ours(configuration: &Value) -> bool {
    hooks_of(configuration).any(|hook| hook["name"].as_str().is_some_and(|name| name.ends_with(DOMAIN)))
}

/// Whether every webhook of a stored configuration trusts this CA.
pub(super) fn trusts(configuration: &Value, ca_pem: &str) -> bool {
    hooks_of(configuration).all(|hook| {
        let bundle = BASE64_STANDARD.decode(hook["clientConfig"]["caBundle"].as_str().unwrap_or_default());
        String::from_utf8_lossy(&bundle.unwrap_or_default()).contains(ca_pem.trim())
    })
}

/// The namespaces that a stored configuration selects by name.
pub fn named_in(configuration: &Value) -> Named {
    let selected_by = |prefix: &str| {
        let hooks =
            hooks_of(configuration).filter(|hook| hook["name"].as_str().is_some_and(|name| name.starts_with(prefix)));
        let values = hooks.filter_map(|hook| hook["namespaceSelector"]["matchExpressions"][0]["values"].as_array());
        values.flatten().filter_map(Value::as_str).map(Name::from).collect()
    };
    Named { claims: selected_by(NAMED), pods: selected_by(COUNTED) }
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

#[derive(Clone)]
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

impl Webhooks<'_> {
    pub fn configurations(&self) -> [Configuration; 3] {
        let Self { endpoint, user, installation, config, keys, .. } = self;
        let bundle = BASE64_STANDARD.encode(self.bundle);
        let hook = |route: Route, rules: &[Value]| {
            Hook(json!({
                "name": format!("{}{DOMAIN}", route.name()),
                "clientConfig": endpoint.client_config(&route.path(keys), &bundle),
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
        // Exactly one webhook of each pair sees an object.
        let pair = |named: &BTreeSet<Name>, prefix: &str, hook: Hook| {
            let named: Vec<&Name> = named.iter().filter(|name| !exempt.contains(name)).collect();
            let by_name = json!({"matchExpressions": [test(NAME_LABEL, "In", &named)]});
            let by_name = (!named.is_empty()).then(|| hook.clone().within(&by_name).prefixed(prefix));
            [hook.within(&excluding(exempt.iter().chain(named).collect()))].into_iter().chain(by_name)
        };

        let (not_ours, write) = (conditions::not_from(user), |kind| rule(kind, &["CREATE", "UPDATE"], &[]));
        let new_pod = [rule(Kind::POD, &["CREATE"], &[])];
        let pods = |route| pair(&self.named.pods, COUNTED, hook(route, &new_pod));
        let claims = |route| {
            pair(
                &self.named.claims,
                NAMED,
                hook(route, &[write(Kind::CLAIM)]).when(&[conditions::claim_price_changes()]),
            )
        };
        let growth =
            |route| hook(route, &[rule(Kind::VMI, &["UPDATE"], &[])]).within(&gated).when(&[conditions::vmi_grows()]);

        // AAQ's users read the selector off the first webhook, so that one carries it unchanged.
        let launchers = test(kubevirt::ROLE_LABEL, "In", [kubevirt::LAUNCHER]);
        let mut mutators = vec![
            hook(Route::Gate, &new_pod)
                .within(&written)
                .labelled(&[launchers])
                .when(&[conditions::not_in(exempt)])
                .once(),
        ];
        mutators.extend(pods(Route::Admit).map(Hook::reinvoked));
        mutators.extend([
            (hook(Route::Announce, &[rule(Kind::POD, &["UPDATE"], &["resize"])]).within(&gated))
                .when(&[not_ours.clone(), conditions::pod_may_cost_more()])
                .reinvoked(),
            growth(Route::VmiAnnounce).reinvoked(),
            hook(Route::Job, &[rule(Kind::JOB, &["CREATE"], &[])])
                .within(&gated)
                .when(&[conditions::is_recovery()])
                .reinvoked(),
        ]);
        mutators.extend(claims(Route::ClaimAnnounce).map(Hook::reinvoked));

        let mut validators: Vec<Hook> = pods(Route::Reserve).collect();
        validators.extend([
            (hook(Route::Guard, &[rule(Kind::POD, &["UPDATE"], &["resize", "ephemeralcontainers"])]).within(&gated))
                .when(&[not_ours, conditions::pod_needs_guarding()]),
            hook(Route::Quotas, &[write(Kind::QUOTA), write(Kind::CLUSTER_QUOTA)]).when(&[conditions::quota_changes()]),
            hook(Route::Settings, &[write(Kind::AAQ), write(Kind::CONFIG)])
                .when(&[conditions::spec_changes(), conditions::not_starting(user)]),
            growth(Route::VmiGuard),
        ]);
        validators.extend(claims(Route::ClaimReserve));
        if config.policy.protection != Protection::Off {
            validators.push(
                hook(Route::ClaimDelete, &[Kind::CLAIM, Kind::DATA_VOLUME].map(|kind| rule(kind, &["DELETE"], &[])))
                    .within(&excluding(installation.never_gated.iter().collect())),
            );
        }

        // A selector cannot say "or", so each label has a webhook, and no claim matches both.
        let [label, earlier] = cdi::RENDER_LABELS;
        let render =
            |tests: &[Value]| hook(Route::Render, &[rule(Kind::CLAIM, &["CREATE"], &[])]).labelled(tests).once();
        let renderers = vec![
            render(&[test(label, "In", ["true"])]),
            render(&[test(earlier, "In", ["true"]), test(label, "NotIn", ["true"])]).prefixed("earlier-"),
        ];

        let configuration = |kind, name, hooks: Vec<Hook>, wanted: bool| {
            let mut webhooks = if wanted { hooks.into_iter().map(|hook| hook.0).collect() } else { Value::Null };
            installation.suspension.open(&mut webhooks);
            Configuration { kind, name, webhooks }
        };
        [
            configuration(Kind::MUTATING, names::MUTATING_WEBHOOKS, mutators, true),
            configuration(Kind::VALIDATING, names::VALIDATING_WEBHOOKS, validators, true),
            configuration(Kind::MUTATING, names::RENDER_WEBHOOKS, renderers, config.policy.rendering),
        ]
    }
}
