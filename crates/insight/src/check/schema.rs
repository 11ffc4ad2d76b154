//! Refuses an object of one of our own kinds as the API server would: by its CRD's schema, and by its name.

use super::input::Document;
use super::report::BadInput;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaProps as Schema, JSONSchemaPropsOrArray as Items, JSONSchemaPropsOrBool as Others,
};
use serde_json::Value;
use std::collections::HashMap;
use std::sync::LazyLock;
use tollgate_api::kind::Kind;
use tollgate_api::names::CONFIG;
use tollgate_core::error::FieldError;
use tollgate_core::policy::advice::distance;
use tollgate_core::selector::{is_dns_subdomain, is_label_value, is_qualified_name};

const METADATA: [&str; 15] = [
    "name",
    "generateName",
    "namespace",
    "labels",
    "annotations",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "ownerReferences",
    "finalizers",
    "managedFields",
    "selfLink",
];

static SCHEMAS: LazyLock<HashMap<String, Schema>> = LazyLock::new(|| {
    let all = tollgate_api::crd::definitions().into_iter().map(|crd| crd.spec);
    all.filter_map(|mut crd| Some((crd.names.kind, crd.versions.pop()?.schema?.open_api_v3_schema?))).collect()
});

fn unknown<'a>(path: String, field: &str, known: impl Iterator<Item = &'a str> + Clone) -> FieldError {
    let nearest = known.clone().min_by_key(|it| distance(field, it)).filter(|it| distance(field, it) <= 3);
    FieldError::new(
        path,
        match nearest {
            Some(meant) => format!("unknown field; did you mean {meant}?"),
            None if known.clone().any(|it| it == "hard") => "unknown field; limits go under hard".into(),
            None => format!("unknown field; those here are {}", Vec::from_iter(known).join(", ")),
        },
    )
}

fn walk(value: &Value, schema: &Schema, path: &str) -> Result<(), FieldError> {
    let wrong = |problem: String| Err(FieldError::new(path, problem));
    let fits = match schema.type_.as_deref().unwrap_or_default() {
        "object" => value.is_object(),
        "array" => value.is_array(),
        "string" => value.is_string(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_i64(),
        _ => true,
    };
    if !fits && !value.is_null() {
        return wrong(format!("must be of type {}", schema.type_.as_deref().unwrap_or_default()));
    }
    if let Some(choices) = schema.enum_.as_ref().filter(|all| all.iter().all(|it| it.0 != *value)) {
        return wrong(format!(
            "must be one of {}",
            Vec::from_iter(choices.iter().filter_map(|it| it.0.as_str())).join(", ")
        ));
    }
    if let (Value::Array(items), Some(Items::Schema(schema))) = (value, &schema.items) {
        return items.iter().enumerate().try_for_each(|(at, item)| walk(item, schema, &format!("{path}[{at}]")));
    }
    let Value::Object(members) = value else { return Ok(()) };
    for (field, member) in members {
        let path = format!("{path}.{field}");
        match (schema.properties.as_ref().and_then(|known| known.get(field)), &schema.additional_properties) {
            (Some(schema), _) => walk(member, schema, &path)?,
            (None, Some(Others::Schema(schema))) => walk(member, schema, &path)?,
            (None, None) if schema.x_kubernetes_preserve_unknown_fields != Some(true) => {
                return Err(unknown(path, field, schema.properties.iter().flatten().map(|(known, _)| known.as_str())));
            }
            _ => {}
        }
    }
    let mut missing = schema.required.iter().flatten().filter(|field| !members.contains_key(*field));
    missing
        .find(|field| schema.properties.as_ref().and_then(|all| all.get(*field)).is_none_or(|it| it.default.is_none()))
        .map_or(Ok(()), |field| wrong(format!("lacks the field {field}")))
}

fn only<'a>(object: &Value, path: &str, known: &'a [&'a str]) -> Result<(), FieldError> {
    let stray = object.as_object().into_iter().flatten().find(|(field, _)| !known.contains(&field.as_str()));
    stray.map_or(Ok(()), |(field, _)| Err(unknown(format!("{path}.{field}"), field, known.iter().copied())))
}

pub fn check(document: &Document, kind: Kind, object: &Value) -> Result<(), BadInput> {
    let is_ours = [Kind::QUOTA.group, Kind::CONFIG.group].contains(&kind.group);
    let Some(schema) = is_ours.then(|| SCHEMAS.get(kind.kind)).flatten() else { return Ok(()) };
    if !document.generated && !is_dns_subdomain(&document.id.name) {
        return Err(document.bad("metadata.name", "must be lower-case letters, digits, - and ., up to 253 of them"));
    }
    if kind == Kind::CONFIG && document.id.name != CONFIG {
        return Err(document.bad("metadata.name", &format!("must be {CONFIG}")));
    }
    let mut labels = object["metadata"]["labels"].as_object().into_iter().flatten();
    if let Some((key, value)) =
        labels.find(|(key, value)| !is_qualified_name(key) || !value.as_str().is_none_or(is_label_value))
    {
        return Err(document.bad("metadata.labels", &format!("{key:?}: {value} is no valid label")));
    }
    let spec = schema.properties.as_ref().and_then(|fields| fields.get("spec"));
    only(object, "", &["apiVersion", "kind", "metadata", "spec", "status"])
        .and_then(|()| only(&object["metadata"], "metadata", &METADATA))
        .and_then(|()| spec.map_or(Ok(()), |spec| walk(&object["spec"], spec, "spec")))
        .map_err(|why| document.bad_field("", &why))
}
