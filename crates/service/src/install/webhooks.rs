//! The webhook configurations. Every default is spelt out, so that they compare equal to what is stored.

use crate::cluster::Kind;
use crate::http::route::Route;
use crate::state::State;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tollgate_api::names::{self, GATE, annotation, kubevirt};

pub fn bundle_of(hook: &Value) -> String {
    let bytes = BASE64_STANDARD.decode(hook["clientConfig"]["caBundle"].as_str().unwrap_or_default());
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
}

fn rule(kind: Kind, operations: &[&str], resources: &[&str]) -> Value {
    json!({"apiGroups": [kind.group], "apiVersions": [kind.version], "operations": operations, "resources": resources, "scope": "*"})
}

/// Text as a CEL literal. JSON's escapes are all CEL's too.
fn literal(text: impl serde::Serialize) -> Value {
    json!(text)
}

fn differs(field: &str) -> String {
    format!("object.{field} != oldObject.{field}")
}

/// A pod update that can raise what the pod is charged.
fn may_cost_more() -> String {
    "request.?subResource.orValue('') == 'resize' || has(object.spec.activeDeadlineSeconds) != has(oldObject.spec.activeDeadlineSeconds)".into()
}

/// A pod update that [`crate::quota::update::guard`] has a view on. No other reaches it.
fn needs_guarding() -> String {
    let has_gate = |pod| format!("{pod}.spec.?schedulingGates.orValue([]).exists(gate, gate.name == '{GATE}')");
    let annotation = |key| format!("metadata.?annotations[?'{key}']");
    let label = |key| format!("metadata.?labels[?'{key}']");
    let special = |pod| {
        let roles = literal([kubevirt::LAUNCHER, kubevirt::ATTACHMENT]);
        format!(
            "{pod}.{}.orValue('') in {roles} || {pod}.{}.hasValue()",
            label(kubevirt::ROLE_LABEL),
            annotation(annotation::PROOF)
        )
    };
    let sealed = [
        label(kubevirt::ROLE_LABEL),
        label(kubevirt::MIGRATION_LABEL),
        annotation(kubevirt::OVERHEAD_ANNOTATION),
        "metadata.?ownerReferences".into(),
        "spec.containers.map(c, c.?image)".into(),
        "spec.?initContainers.orValue([]).map(c, c.?image)".into(),
        "spec.?ephemeralContainers.orValue([]).size()".into(),
    ];
    [
        may_cost_more(),
        format!("{} && !{}", has_gate("oldObject"), has_gate("object")),
        differs(&annotation(annotation::PROOF)),
        differs(&annotation(annotation::GUEST)),
        format!(
            "({} || {}) && ({})",
            special("object"),
            special("oldObject"),
            sealed.map(|field| differs(&field)).join(" || ")
        ),
    ]
    .map(|clause| format!("({clause})"))
    .join(" || ")
}

/// The two configurations with their kinds and names. `None` unless this replica stands alone and has seen the `AAQ`.
pub fn configurations(state: &State) -> Option<[(Kind, &'static str, Value); 2]> {
    let url = state.options.webhook_url.as_ref()?.to_string();
    let installation = state.installation.read().clone()?;
    let (keys, bundle) = (state.trust.keys(), BASE64_STANDARD.encode(state.trust.bundle()));

    // The API server drops empty fields of a selector.
    let mut written = installation.selector.clone();
    written.match_labels.take_if(|labels| labels.is_empty());
    written.match_expressions.take_if(|expressions| expressions.is_empty());
    for expression in written.match_expressions.iter_mut().flatten() {
        expression.values.take_if(|values| values.is_empty());
    }
    // A selector costs the API server far less than a match condition, and these webhooks see every pod.
    let exempt = &installation.engine.exempt;
    let mut gated = json!(written);
    let not_exempt = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": exempt});
    gated["matchExpressions"] =
        written.match_expressions.iter().flatten().map(|expression| json!(expression)).chain([not_exempt]).collect();

    let hook = |route: Route, namespaces: &Value, rules: Vec<Value>, conditions: &[(&str, String)]| {
        let mut hook = json!({
            "name": format!("{}.tollgate.dev", route.name()),
            "clientConfig": {"url": format!("{}{}", url.trim_end_matches('/'), route.path(&keys)), "caBundle": bundle},
            "rules": rules,
            "failurePolicy": if route.is_secret() { "Ignore" } else { "Fail" },
            "matchPolicy": "Equivalent",
            "namespaceSelector": namespaces,
            "objectSelector": {},
            "sideEffects": "NoneOnDryRun",
            "timeoutSeconds": 10,
            "admissionReviewVersions": ["v1"],
        });
        if !conditions.is_empty() {
            hook["matchConditions"] =
                conditions.iter().map(|(name, expression)| json!({"name": name, "expression": expression})).collect();
        }
        hook
    };
    let mutating = |mut hook: Value, reinvocation: &str| {
        hook["reinvocationPolicy"] = reinvocation.into();
        hook
    };
    let create = || vec![rule(Kind::POD, &["CREATE"], &["pods"])];
    let update = |resources| vec![rule(Kind::POD, &["UPDATE"], resources)];
    let write = |kind: Kind| rule(kind, &["CREATE", "UPDATE"], &[kind.plural]);
    let not_ours = ("not-from-tollgate", format!("request.userInfo.username != {}", literal(&state.user)));
    // Finalizers and labels can change while Tollgate is down, so nothing gets stuck.
    let edited = ["?spec", &format!("metadata.?annotations[?'{}']", annotation::ORDER)].map(differs).join(" || ");
    let edited = ("spec-changes", format!("oldObject == null || {edited}"));

    // A starting replica must be able to create the default `AAQ` before it serves.
    let not_bootstrap =
        format!("{} || oldObject != null || request.name != 'aaq' || object.spec.size() > 0", not_ours.1);
    let not_bootstrap = ("not-tollgate-starting", not_bootstrap);

    // AAQ's users read the selector off the first webhook, so that one carries it unchanged.
    let mut gate = hook(
        Route::Gate,
        &json!(written),
        create(),
        &[("not-exempt", format!("!(request.namespace in {})", literal(exempt)))],
    );
    let of_kubevirt =
        json!({"key": kubevirt::ROLE_LABEL, "operator": "In", "values": [kubevirt::LAUNCHER, kubevirt::ATTACHMENT]});
    gate["objectSelector"] = json!({"matchExpressions": [of_kubevirt]});
    let mutators = [
        mutating(gate, "Never"),
        mutating(hook(Route::Admit, &gated, create(), &[]), "IfNeeded"),
        mutating(
            hook(
                Route::Announce,
                &gated,
                update(&["pods", "pods/resize"]),
                &[not_ours.clone(), ("may-cost-more", may_cost_more())],
            ),
            "IfNeeded",
        ),
    ];
    let guarded = update(&["pods", "pods/resize", "pods/ephemeralcontainers"]);
    let validators = [
        hook(Route::Reserve, &gated, create(), &[]),
        hook(Route::Guard, &gated, guarded, &[not_ours.clone(), ("needs-guarding", needs_guarding())]),
        hook(
            Route::Quotas,
            &json!({}),
            vec![write(Kind::QUOTA), write(Kind::CLUSTER_QUOTA)],
            std::slice::from_ref(&edited),
        ),
        hook(
            Route::Settings,
            &json!({}),
            vec![write(Kind::AAQ), write(Kind::CONFIG)],
            &[edited.clone(), not_bootstrap],
        ),
    ];
    let configuration = |kind, name, webhooks: &[Value]| {
        (
            kind,
            name,
            json!({"metadata": {"name": name, "labels": {names::MANAGED_LABEL: "true"}}, "webhooks": webhooks}),
        )
    };
    Some([
        configuration(Kind::MUTATING, names::MUTATING_WEBHOOKS, &mutators),
        configuration(Kind::VALIDATING, names::VALIDATING_WEBHOOKS, &validators),
    ])
}
