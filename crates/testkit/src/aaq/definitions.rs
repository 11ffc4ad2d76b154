//! CRDs with the fields that AAQ's have, built from a table of facts.

use std::iter::Peekable;

use serde_json::{Value, json};

use crate::vocabulary::push;

/// What Kubernetes takes for a quantity.
const QUANTITY: &str = r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$";

/// A line of the table: its depth, and its words.
type Row = (usize, Vec<&'static str>);

/// The `AAQ`'s definition, and then those of the three kinds of quota.
pub fn aaq_definitions() -> Vec<Value> {
    let lines = include_str!("fields.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let row = |line: &'static str| -> Row { (line.len() - line.trim_start().len(), line.split_whitespace().collect()) };
    let (mut rows, mut definitions) = (lines.map(row).peekable(), Vec::new());
    while let Some((_, words)) = rows.next() {
        let [kind, plural, scope, short_names, status] = words[..] else { panic!("{words:?} describes no kind") };
        let short_names: Vec<_> = short_names.split(',').collect();
        let version = json!({
            "name": "v1alpha1", "served": true, "storage": true,
            "schema": {"openAPIV3Schema": schema(&["object"], 0, &mut rows)},
            "subresources": if status == "subresource" { json!({"status": {}}) } else { json!({}) },
        });
        let names = json!({"kind": kind, "plural": plural, "singular": kind.to_lowercase(), "shortNames": short_names});
        definitions.push(json!({
            "metadata": {"name": format!("{plural}.aaq.kubevirt.io")},
            "spec": {"group": "aaq.kubevirt.io", "scope": scope, "names": names, "versions": [version]},
        }));
    }
    definitions
}

/// Takes the rows below a field that has these facts.
fn schema(facts: &[&str], depth: usize, rows: &mut Peekable<impl Iterator<Item = Row>>) -> Value {
    let mut field = json!({});
    for fact in facts {
        let list = |text: &str| json!(text.split(',').collect::<Vec<_>>());
        match fact.split_once('=').unwrap_or((fact, "")) {
            ("required", _) => {}
            ("int-or-string", _) => field["x-kubernetes-int-or-string"] = true.into(),
            ("nullable", _) => field["nullable"] = true.into(),
            ("quantity", _) => field["pattern"] = QUANTITY.into(),
            ("format", format) => field["format"] = format.into(),
            ("values", values) => field["enum"] = list(values),
            ("default", value) => field["default"] = serde_json::from_str(value).expect("a default should be JSON"),
            ("keys", keys) => {
                (field["x-kubernetes-list-type"], field["x-kubernetes-list-map-keys"]) = ("map".into(), list(keys))
            }
            (name, _) => field["type"] = name.into(),
        }
    }
    while let Some((_, words)) = rows.next_if(|(below, _)| *below > depth) {
        let inner = schema(&words[1..], depth + 1, rows);
        match words[0] {
            "[]" => field["items"] = inner,
            "*" => field["additionalProperties"] = inner,
            name => field["properties"][name] = inner,
        }
        if words[1..].contains(&"required") {
            push(&mut field["required"], words[0].into());
        }
    }
    field
}
