//! The words that cluster tests are written in.

pub(crate) mod metrics;
pub(crate) mod objects;
pub(crate) mod pod;
pub(crate) mod quantity;
pub(crate) mod wait;

use serde_json::Value;

/// A JSON object of strings, as labels and resource lists are.
pub fn map(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().copied().collect()
}

/// Merges objects key by key, as a JSON merge patch does.
pub(crate) fn merge(target: &mut Value, patch: Value) {
    let Value::Object(patch) = patch else {
        *target = patch;
        return;
    };
    let mut fields = match target.take() {
        Value::Object(fields) => fields,
        _ => Default::default(),
    };
    for (key, value) in patch {
        if value.is_null() {
            fields.remove(&key);
        } else {
            merge(fields.entry(key).or_insert(Value::Null), value);
        }
    }
    *target = fields.into();
}

/// Appends to a list that may not exist yet.
pub(crate) fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = vec![item].into(),
    }
}

/// The items of a list that may be absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A string field, empty when absent.
pub fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}
