//! The match conditions that keep ordinary updates away from the webhooks.

use serde_json::{Value, json};
use tollgate_api::names::{GATE, annotation, cdi, kubevirt};
use tollgate_api::view::claim::CLASS_ANNOTATION;

/// A name, and an expression in CEL.
pub type Condition = (&'static str, String);

/// Text as a CEL literal. JSON's escapes are all CEL's too.
fn literal(text: impl serde::Serialize) -> Value {
    json!(text)
}

fn annotation(key: &str) -> String {
    format!("metadata.?annotations[?'{key}']")
}

fn label(key: &str) -> String {
    format!("metadata.?labels[?'{key}']")
}

fn any_differs(fields: impl IntoIterator<Item = String>) -> String {
    fields.into_iter().map(|field| format!("object.{field} != oldObject.{field}")).collect::<Vec<_>>().join(" || ")
}

pub fn not_from(user: &str) -> Condition {
    ("not-from-tollgate", format!("request.userInfo.username != {}", literal(user)))
}

pub fn not_in(namespaces: &[tollgate_core::Name]) -> Condition {
    ("not-exempt", format!("!(request.namespace in {})", literal(namespaces)))
}

/// A starting replica must be able to create the default `AAQ` before it serves.
pub fn not_starting(user: &str) -> Condition {
    let other = "oldObject != null || request.name != 'aaq' || object.?spec.orValue({}).size() > 0";
    ("not-tollgate-starting", format!("{} || {other}", not_from(user).1))
}

/// Finalizers and labels can change while Tollgate is down, so nothing gets stuck.
pub fn spec_changes() -> Condition {
    let fields = ["?spec".into(), annotation(annotation::ORDER), annotation(annotation::MODE)];
    ("spec-changes", format!("oldObject == null || {}", any_differs(fields)))
}

pub fn pod_may_cost_more() -> Condition {
    let deadline = "has(object.spec.activeDeadlineSeconds) != has(oldObject.spec.activeDeadlineSeconds)";
    ("may-cost-more", format!("request.?subResource.orValue('') == 'resize' || {deadline}"))
}

/// An update that [`crate::quota::update::guard`] has a view on.
pub fn pod_needs_guarding() -> Condition {
    let has_gate = |pod| format!("{pod}.spec.?schedulingGates.orValue([]).exists(gate, gate.name == '{GATE}')");
    let special = |pod| {
        let roles = literal([kubevirt::LAUNCHER, kubevirt::ATTACHMENT]);
        format!(
            "{pod}.{}.orValue('') in {roles} || {pod}.{}.hasValue()",
            label(kubevirt::ROLE_LABEL),
            annotation(annotation::PROOF)
        )
    };
    let fields = [
        "metadata.?ownerReferences",
        "spec.containers.map(c, c.?image)",
        "spec.?initContainers.orValue([]).map(c, c.?image)",
        "spec.?ephemeralContainers.orValue([]).size()",
    ];
    let sealed = (fields.map(String::from).into_iter())
        .chain([kubevirt::ROLE_LABEL, kubevirt::MIGRATION_LABEL].map(label))
        .chain([kubevirt::OVERHEAD_ANNOTATION, cdi::SEND_TO, cdi::MEASURED_FOR, cdi::MEASURED_FOR_UID].map(annotation));
    let clauses = [
        pod_may_cost_more().1,
        format!("{} && !{}", has_gate("oldObject"), has_gate("object")),
        any_differs(annotation::POD_MARKS.map(annotation)),
        format!("({} || {}) && ({})", special("object"), special("oldObject"), any_differs(sealed)),
    ];
    ("needs-guarding", clauses.map(|clause| format!("({clause})")).join(" || "))
}

/// A create, or an update that changes what a claim costs.
pub fn claim_price_changes() -> Condition {
    let priced = ["spec.?resources", "spec.?storageClassName", "spec.?volumeAttributesClassName"].map(String::from);
    let priced = any_differs(priced.into_iter().chain([CLASS_ANNOTATION, annotation::PROOF].map(annotation)));
    let sealed = any_differs(["metadata.?ownerReferences".into(), label(kubevirt::STATE_LABEL)]);
    let proven = format!("oldObject.{}.hasValue()", annotation(annotation::PROOF));
    ("price-changes", format!("oldObject == null || {priced} || ({proven} && ({sealed}))"))
}
