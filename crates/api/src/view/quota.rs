//! Quotas of any kind, ours and native, read into one shape.

use super::meta::{Head, Meta};
use super::{WithSpec, decode, selector};
use crate::crd::quota::{ClusterQuotaSpec, ClusterQuotaStatus, NamespaceSelector, QuotaSpec, QuotaStatus};
use crate::names::annotation;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tollgate_core::quota::validate::{self, Expression, FieldError};
use tollgate_core::quota::{Order, Quota, QuotaKey};

#[derive(Clone, Debug, PartialEq)]
pub struct QuotaView {
    pub meta: Meta,
    /// As written.
    pub spec: QuotaSpec,
    /// As written, for a cluster quota.
    pub selector: Option<NamespaceSelector>,
    /// The part that is well formed.
    pub quota: Quota,
    pub errors: Vec<FieldError>,
}

impl QuotaView {
    /// An object with no namespace is read as a cluster quota. Fails only if its metadata cannot be read.
    pub fn read(json: &str) -> Result<Self, String> {
        let mut meta = decode::<Head>(json)?.metadata;
        meta.annotations.retain(|key, _| key.starts_with("tollgate.dev/"));
        let (written, path) = if meta.namespace.is_empty() {
            let whole = decode::<WithSpec<ClusterQuotaSpec>>(json);
            (whole.map(|whole| (whole.spec.quota, Some(whole.spec.selector))), "spec.quota")
        } else {
            (decode::<WithSpec<QuotaSpec>>(json).map(|whole| (whole.spec, None)), "spec")
        };
        let mut errors = Vec::new();
        let (spec, selector) = written.unwrap_or_else(|why| {
            let (field, problem) = why.split_once(": ").unwrap_or((path, &why));
            errors.push(FieldError::new(field, problem));
            Default::default()
        });

        let checked = check(&spec, path);
        errors.extend(checked.errors);
        let mut is_second = |key: &str, [usual, other]: [&str; 2]| {
            let written = meta.annotation(key).unwrap_or(usual);
            if written != usual && written != other {
                let field = format!("metadata.annotations[{key}]");
                errors.push(FieldError::new(field, format!("must be {usual} or {other}")));
            }
            written == other
        };
        let strict = is_second(annotation::ORDER, ["BestEffort", "Strict"]);
        let audit = is_second(annotation::MODE, ["Enforce", "Audit"]);
        let namespace = Some(meta.namespace.clone()).filter(|name| !name.is_empty());
        let quota = Quota {
            key: QuotaKey { namespace, name: meta.name.clone() },
            uid: meta.uid,
            selector: selector
                .as_ref()
                .and_then(|written| read_selector(written).map_err(|error| errors.push(error)).ok()),
            limits: checked.limits,
            scopes: checked.scopes,
            order: if strict { Order::Strict } else { Order::BestEffort },
            audit,
        };
        Ok(Self { meta, spec, selector, quota, errors })
    }

    /// The status in the same JSON. A namespace quota's is a total with no parts, and one that cannot be read is empty.
    pub fn status(&self, json: &str) -> ClusterQuotaStatus {
        fn read<S: DeserializeOwned + Default>(json: &str) -> S {
            #[derive(Deserialize)]
            struct WithStatus<S> {
                #[serde(default)]
                status: S,
            }
            decode::<WithStatus<S>>(json).map(|whole| whole.status).unwrap_or_default()
        }
        if self.quota.key.namespace.is_none() {
            return read(json);
        }
        let QuotaStatus { amounts, report } = read(json);
        ClusterQuotaStatus { total: amounts, report, ..ClusterQuotaStatus::default() }
    }
}

fn check(spec: &QuotaSpec, path: &str) -> validate::Checked {
    let hard: Vec<_> = spec.hard.iter().flatten().map(|(name, quantity)| (name, quantity.text())).collect();
    let expressions = spec.scope_selector.iter().flat_map(|selector| selector.match_expressions.iter().flatten());
    let spec = validate::Spec {
        hard: hard.iter().map(|(name, text)| (name.as_str(), text.as_ref())).collect(),
        scopes: spec.scopes.as_deref().unwrap_or_default(),
        expressions: expressions
            .map(|written| Expression {
                scope: &written.scope_name,
                operator: &written.operator,
                values: written.values.as_deref().unwrap_or_default(),
            })
            .collect(),
    };
    validate::check(&spec, path)
}

fn read_selector(written: &NamespaceSelector) -> Result<tollgate_core::selector::NamespaceSelector, FieldError> {
    let labels = written.labels.as_ref().map(|labels| selector::read(labels, "spec.selector.labels")).transpose()?;
    let annotations = selector::equal_to(written.annotations.as_ref());
    Ok(tollgate_core::selector::NamespaceSelector { labels: labels.unwrap_or_default(), annotations })
}
