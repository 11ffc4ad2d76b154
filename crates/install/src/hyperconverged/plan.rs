//! What to do, given the `HyperConverged` objects and the `AAQ` that exist.

use super::{AAQ_NAME, HCO, KIND, MANAGED_BY, SOURCE_NAME, US, derive};
use serde::Deserialize;
use serde_json::{Value, json};
use tollgate_api::crd::aaq::AaqSpec;
use tollgate_api::view::meta::Meta;
use tollgate_core::ids::ObjectRef;

/// Where HCO is installed, upstream and on OpenShift.
const HCO_NAMESPACES: [&str; 2] = ["kubevirt-hyperconverged", "openshift-cnv"];

#[derive(Debug, PartialEq)]
pub enum Step {
    Nothing,
    Create(Value),
    /// The live object with our spec and label, so that the write is conditional and keeps all else.
    Replace(Value),
    Delete(ObjectRef),
    /// Changes nothing, for a reason that the administrator has to hear.
    Refuse(String),
}

/// The kind is namespaced, and an object in a tenant's namespace must not configure the whole cluster.
pub fn namespaces(own: &str) -> Vec<&str> {
    [own].into_iter().chain(HCO_NAMESPACES.into_iter().filter(|namespace| *namespace != own)).collect()
}

pub fn meta(object: &Value) -> Meta {
    Meta::deserialize(&object["metadata"]).unwrap_or_default()
}

pub fn plan(sources: &[Value], installations: &[Value]) -> Step {
    let derived = installations.iter().map(|aaq| (aaq, meta(aaq))).find(|(_, meta)| meta.name == AAQ_NAME);
    if derived.as_ref().is_some_and(|(_, meta)| meta.is_deleting()) {
        return Step::Nothing;
    }
    if derived.as_ref().is_some_and(|(_, meta)| meta.label(MANAGED_BY) == Some(HCO)) {
        return Step::Refuse(format!(
            "HCO manages the AAQ {AAQ_NAME}, so Tollgate leaves it alone; if HCO has gone, remove its label {MANAGED_BY}"
        ));
    }
    // With no HCO to remove its finalizer, a deleted object may stay for ever.
    let sources: Vec<&Value> = sources.iter().filter(|source| !meta(source).is_deleting()).collect();
    let wanted = match sources[..] {
        [] => None,
        [source] => match derive::spec(source) {
            Ok(wanted) => wanted,
            Err(why) => return Step::Refuse(format!("the AAQ stays as it is: {why}")),
        },
        _ => {
            let namespaces: Vec<_> = sources.iter().map(|source| meta(source).namespace).collect();
            return Step::Refuse(format!(
                "the AAQ stays as it is: there is a {KIND} {SOURCE_NAME} in each of {}; delete all but one",
                namespaces.join(", ")
            ));
        }
    };
    match (wanted, derived) {
        (None, Some((_, meta))) if meta.label(MANAGED_BY) == Some(US) => Step::Delete(meta.id()),
        (None, _) => Step::Nothing,
        (Some(spec), None) => match installations.first() {
            None => Step::Create(derive::object(&spec)),
            Some(other) => Step::Refuse(format!(
                "the AAQ {} was not derived from this object, and only one may exist; delete it to have one derived",
                meta(other).name
            )),
        },
        (Some(spec), Some((live, meta))) => {
            if meta.label(MANAGED_BY) == Some(US) && AaqSpec::deserialize(&live["spec"]).is_ok_and(|has| has == spec) {
                return Step::Nothing;
            }
            let mut object = live.clone();
            object["spec"] = json!(spec);
            object["metadata"]["labels"][MANAGED_BY] = US.into();
            Step::Replace(object)
        }
    }
}
