//! Label selectors.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use std::collections::BTreeMap;
use tollgate_core::error::FieldError;
use tollgate_core::selector::{Selector, Test, is_label_value, is_qualified_name};

/// Selects by equality with every entry.
pub fn equal_to(entries: Option<&BTreeMap<String, String>>) -> Selector {
    Selector(entries.into_iter().flatten().map(|(key, value)| (key.into(), Test::In(vec![value.into()]))).collect())
}

/// No label has an empty key.
pub(super) fn nothing() -> Selector {
    Selector(vec![(Default::default(), Test::Exists)])
}

/// Reads a selector by the API server's rules, since it may be copied into a webhook configuration.
pub fn read(written: &LabelSelector, path: &str) -> Result<Selector, FieldError> {
    let check = |key: &str, values: &[String], field: &str| {
        if !is_qualified_name(key) {
            return Err(FieldError::new(field, format!("{key:?} is not a valid label key")));
        }
        let bad = values.iter().find(|value| !is_label_value(value));
        bad.map_or(Ok(()), |value| Err(FieldError::new(field, format!("{value:?} is not a valid label value"))))
    };
    for (key, value) in written.match_labels.iter().flatten() {
        check(key, std::slice::from_ref(value), &format!("{path}.matchLabels"))?;
    }
    let mut selector = equal_to(written.match_labels.as_ref());
    for (index, expression) in written.match_expressions.iter().flatten().enumerate() {
        let field = format!("{path}.matchExpressions[{index}]");
        let values = expression.values.as_deref().unwrap_or_default();
        check(&expression.key, values, &field)?;
        let test = Test::parse(&expression.operator, values);
        let test = test.map_err(|bad| FieldError::new(format!("{field}.{}", bad.field()), bad))?;
        selector.0.push((expression.key.as_str().into(), test));
    }
    Ok(selector)
}
