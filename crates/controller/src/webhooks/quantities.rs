//! The webhook that lets our kinds take `cpu: 1.5` unquoted, as Kubernetes' own do.
//!
//! A CRD can say "integer or string", and no more. This runs before the schema is checked, so what is stored is valid under
//! AAQ's CRDs too, and every release can read it.

use crate::webhooks::review::{Allowed, Reply, Request};
use serde_json::Value;
use tollgate_api::view::{WithSpec, decode};

pub fn review(request: &Request<'_>) -> Reply {
    let mut allowed = Allowed::default();
    quote_fractions(&decode::<WithSpec<Value>>(request.object())?.spec, "/spec", &mut allowed);
    Ok(allowed)
}

/// No field of ours holds a floating-point number, so each one stands for its text.
fn quote_fractions(value: &Value, path: &str, allowed: &mut Allowed) {
    match value {
        Value::Number(number) if !number.is_i64() => allowed.replace(path, number.to_string()),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, item)| quote_fractions(item, &format!("{path}/{at}"), allowed));
        }
        Value::Object(fields) => fields.iter().for_each(|(key, field)| {
            quote_fractions(field, &format!("{path}/{}", key.replace('~', "~0").replace('/', "~1")), allowed);
        }),
        _ => {}
    }
}
