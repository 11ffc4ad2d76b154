//! Every object that is valid under AAQ's CRDs must be valid under ours, and lose no field.

use serde_json::{Value, json};

/// Keywords that narrow a value, so ours may have one only where AAQ has the same.
const CONSTRAINTS: [&str; 13] = [
    "pattern",
    "format",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "maxProperties",
    "oneOf",
    "allOf",
    "x-kubernetes-validations",
    "x-kubernetes-list-map-keys",
];

/// The spec of each of AAQ's CRDs, with ours of the same name.
fn pairs() -> impl Iterator<Item = (Value, Value)> {
    tollgate_testkit::aaq_definitions().into_iter().map(|theirs| {
        let name = theirs["metadata"]["name"].as_str();
        let ours = tollgate_api::crd::definitions().into_iter().find(|crd| crd.metadata.name.as_deref() == name);
        (theirs["spec"].clone(), json!(ours.unwrap_or_else(|| panic!("we lack {name:?}")).spec))
    })
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Where `ours` refuses or drops something that `theirs` keeps.
fn gaps(path: &str, theirs: &Value, ours: &Value) -> Vec<String> {
    if ours.is_null() {
        return vec![format!("{path} is missing")];
    }
    let mut found = Vec::new();
    let set = CONSTRAINTS.into_iter().filter(|keyword| !ours[keyword].is_null());
    for keyword in ["type", "x-kubernetes-int-or-string"].into_iter().chain(set) {
        if ours[keyword] != theirs[keyword] {
            found.push(format!("{path} has {keyword} {}, not {}", ours[keyword], theirs[keyword]));
        }
    }
    for field in list(&ours["required"]).iter().filter(|field| !list(&theirs["required"]).contains(field)) {
        found.push(format!("{path} also requires {field}"));
    }
    let (their_values, our_values) = (list(&theirs["enum"]), list(&ours["enum"]));
    if !our_values.is_empty() && (their_values.is_empty() || their_values.iter().any(|it| !our_values.contains(it))) {
        found.push(format!("{path} allows only {}", ours["enum"]));
    }
    for (name, property) in theirs["properties"].as_object().into_iter().flatten() {
        // The API server keeps these whether or not a schema lists them.
        if path.contains('.') || !["apiVersion", "kind", "metadata"].contains(&name.as_str()) {
            found.extend(gaps(&format!("{path}.{name}"), property, &ours["properties"][name]));
        }
    }
    for inner in ["items", "additionalProperties"].into_iter().filter(|inner| theirs[inner].is_object()) {
        found.extend(gaps(&format!("{path}[]"), &theirs[inner], &ours[inner]));
    }
    found
}

#[test]
fn our_schemas_accept_all_that_aaqs_do() {
    let schema = |spec: &Value| spec["versions"][0]["schema"]["openAPIV3Schema"].clone();
    let found: Vec<_> = pairs()
        .flat_map(|(theirs, ours)| gaps(theirs["names"]["kind"].as_str().unwrap(), &schema(&theirs), &schema(&ours)))
        .collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn kinds_keep_their_names_scope_and_subresources() {
    for (theirs, ours) in pairs() {
        let kind = &theirs["names"]["kind"];
        for field in [
            "/group",
            "/scope",
            "/names/kind",
            "/names/plural",
            "/names/singular",
            "/names/shortNames",
            "/versions/0/name",
            "/versions/0/subresources/status",
        ] {
            assert_eq!(ours.pointer(field), theirs.pointer(field), "{kind} {field}");
        }
        assert!(!list(&ours["names"]["categories"]).contains(&json!("all")), "{kind}");
    }
}
