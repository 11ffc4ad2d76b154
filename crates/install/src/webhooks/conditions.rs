//! The match conditions that keep ordinary updates away from the webhooks.

use serde_json::{Value, json};
use tollgate_api::names::{GATE, LAST_APPLIED, RECLAIMABLE, annotation, kubevirt};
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

/// A starting replica must be able to create the default `AAQ` before it serves.
pub fn not_starting(user: &str) -> Condition {
    let other = "oldObject != null || request.name != 'aaq' || object.?spec.orValue({}).size() > 0";
    ("not-tollgate-starting", format!("{} || {other}", not_from(user).1))
}

/// Finalizers and labels can change while Tollgate is down, so nothing gets stuck.
pub fn spec_changes() -> Condition {
    ("spec-changes", "oldObject == null || object.?spec != oldObject.?spec".into())
}

/// Once a delete has been allowed, whoever holds a finalizer may remove it.
pub fn not_on_its_way_out() -> Condition {
    let lasts = "oldObject == null || !has(oldObject.metadata.deletionTimestamp)";
    ("not-on-its-way-out", format!("{lasts} || (object != null && ({}))", quota_changes().1))
}

/// The same for a quota, whose settings are also in keys under our name, and in what `kubectl apply` left blank.
pub fn quota_changes() -> Condition {
    let ours_differ = |field: &str, one: &str, other: &str| {
        let (one, other) = (format!("{one}.metadata.?{field}"), format!("{other}.metadata.?{field}"));
        format!("{one}.orValue({{}}).exists(key, key.startsWith('tollgate.') && {one}[?key] != {other}[?key])")
    };
    let applied = annotation(LAST_APPLIED);
    let clauses = [
        spec_changes().1,
        ours_differ("annotations", "object", "oldObject"),
        ours_differ("annotations", "oldObject", "object"),
        ours_differ("labels", "object", "oldObject"),
        format!("({} && object.{applied}.orValue('').contains(':null'))", any_differs([applied.clone()])),
    ];
    ("spec-changes", clauses.join(" || "))
}

/// VMIs have no status subresource, and virt-handler must never depend on us. So nothing else may match.
pub fn vmi_grows() -> Condition {
    let sizes = ["cpu.?sockets", "cpu.?cores", "cpu.?threads", "memory.?guest"].map(String::from).into_iter();
    let stated = ["requests", "limits"]
        .into_iter()
        .flat_map(|part| ["cpu", "memory"].map(|name| format!("resources.?{part}.?{name}")));
    let rises = sizes.chain(stated).map(|field| {
        let [new, old] =
            ["object", "oldObject"].map(|vmi| format!("string({vmi}.?spec.?domain.?{field}.orValue('0'))"));
        format!("(isQuantity({new}) && isQuantity({old}) && quantity({new}).isGreaterThan(quantity({old})))")
    });
    (
        "grows",
        format!("object.?spec.?domain != oldObject.?spec.?domain && ({})", rises.collect::<Vec<_>>().join(" || ")),
    )
}

/// The agents of a pod network run on the node's own, with one of Kubernetes' two priority classes.
pub fn is_network_pod_or_not() -> [Condition; 2] {
    let test =
        "object.spec.?hostNetwork.orValue(false) && object.spec.?priorityClassName.orValue('').startsWith('system-')";
    [("network", test.into()), ("not-network", format!("!({test})"))]
}

/// Or the probe would wait out two webhooks before the API server names one.
pub fn not_the_probe() -> Condition {
    (
        "not-the-probe",
        format!("!object.?spec.?workload.?nodeSelector[?'{}'].hasValue()", tollgate_api::names::probe::KEY),
    )
}

pub fn is_recovery() -> Condition {
    ("recovers", format!("request.?name.orValue('').startsWith({})", literal(kubevirt::RECOVERY_PREFIX)))
}

pub fn pod_may_cost_more() -> Condition {
    let deadline = "has(object.spec.activeDeadlineSeconds) != has(oldObject.spec.activeDeadlineSeconds)";
    ("may-cost-more", format!("request.?subResource.orValue('') == 'resize' || {deadline}"))
}

/// An update that the guard has a view on.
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
        .chain(kubevirt::PRICED_LABELS.map(label))
        .chain(annotation::PRICED.map(annotation));
    let clauses = [
        pod_may_cost_more().1,
        format!("{} && !{}", has_gate("oldObject"), has_gate("object")),
        any_differs(annotation::POD_MARKS.map(annotation).into_iter().chain([label(RECLAIMABLE)])),
        format!("({} || {}) && ({})", special("object"), special("oldObject"), any_differs(sealed)),
    ];
    ("needs-guarding", clauses.map(|clause| format!("({clause})")).join(" || "))
}

/// A create, or an update that changes what a claim costs.
pub fn claim_price_changes() -> Condition {
    let priced = ["spec.?resources", "spec.?storageClassName", "spec.?volumeAttributesClassName"].map(String::from);
    let priced = any_differs(priced.into_iter().chain([CLASS_ANNOTATION, annotation::PROOF].map(annotation)));
    // A migration hands the state over by labelling its claim with the VM that its name was made from. That changes no
    // price, and must not wait for Tollgate.
    let state = label(kubevirt::STATE_LABEL);
    let named_for = format!("'{}-' + object.{state}.orValue('') + '-'", kubevirt::STATE_LABEL);
    let hands_over =
        format!("!oldObject.{state}.hasValue() && oldObject.metadata.?generateName.orValue('') == {named_for}");
    let (owners, state) = (any_differs(["metadata.?ownerReferences".into()]), any_differs([state]));
    let sealed = format!("{owners} || ({state} && !({hands_over}))");
    let proven = format!("oldObject.{}.hasValue()", annotation(annotation::PROOF));
    ("price-changes", format!("oldObject == null || {priced} || ({proven} && ({sealed}))"))
}

/// What the controller manager puts into every namespace, and without which no pod starts there.
pub fn not_a_namespaces_own() -> Condition {
    let own =
        literal(["serviceaccounts/default", "configmaps/kube-root-ca.crt", "configmaps/openshift-service-ca.crt"]);
    let user = "request.userInfo.username";
    let is_manager = format!(
        "{user} == 'system:kube-controller-manager' || {user}.startsWith('system:serviceaccount:kube-system:')"
    );
    (
        "not-a-namespaces-own",
        format!("!(request.resource.resource + '/' + request.?name.orValue('') in {own} && ({is_manager}))"),
    )
}

/// A create, a claim's allocation, or a change to what a Service exposes.
pub fn object_may_grow() -> Condition {
    let allocates = "object.?status.?allocation.hasValue() && !oldObject.?status.?allocation.hasValue()";
    let exposed = any_differs(["spec.?type", "spec.?ports", "spec.?allocateLoadBalancerNodePorts"].map(String::from));
    let exposes = format!("object.spec.?type.orValue('') in ['NodePort', 'LoadBalancer'] && ({exposed})");
    ("may-grow", format!("oldObject == null || ({allocates}) || ({exposes})"))
}
