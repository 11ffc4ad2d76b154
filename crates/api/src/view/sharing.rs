//! SharedQuotas and Grants.

use super::meta::{Head, Meta};
use super::{decode, selector};
use crate::crd::ResourceList;
use crate::crd::quota::Granted;
use crate::crd::sharing::{GrantSpec, GrantStatus, Level, SharedQuotaSpec};
use crate::kind::Kind;
use crate::names::annotation;
use serde::Deserialize;
use tollgate_core::amount::resource::Meter;
use tollgate_core::error::FieldError;
use tollgate_core::limits::grants::Grant;
use tollgate_core::limits::quota::{Limit, Order, Quota, QuotaKey, QuotaKind};
use tollgate_core::limits::tree::{MAX_WEIGHT, Node};
use tollgate_core::policy::following::{countable, why_uncountable};
use tollgate_core::policy::validate;
use tollgate_core::selector::NamespaceSelector;
use tollgate_core::{Name, Resource, Time, Uid};

/// So that its copies' names are valid too.
const MAX_NAME: usize = 63;

fn read_limits(list: &ResourceList, field: &str, errors: &mut Vec<FieldError>) -> Vec<Limit> {
    let texts: Vec<_> = list.iter().map(|(name, amount)| (name, amount.text())).collect();
    validate::limits(&Vec::from_iter(texts.iter().map(|(name, text)| (name.as_str(), text.as_ref()))), field, errors)
}

/// A tree has no managed quota, so it limits only what the ledger counts.
fn drop_uncounted(limits: &mut Vec<Limit>, field: &str, errors: &mut Vec<FieldError>) {
    let is_uncounted = |it: &mut Limit| {
        it.resource.meter() == Meter::Object && it.resource != Resource::POD_COUNT && countable(&it.resource).is_none()
    };
    let refuse = |limit: Limit| FieldError::new(format!("{field}[{}]", limit.name), why_uncountable(&limit));
    errors.extend(limits.extract_if(.., is_uncounted).map(refuse));
}

/// Completes `quota`, which has what every kind of quota has, and adds the rest.
pub(super) fn node(meta: &Meta, spec: &SharedQuotaSpec, quota: &mut Quota, errors: &mut Vec<FieldError>) -> Node {
    drop_uncounted(&mut quota.limits, "spec.hard", errors);
    let mut read = |list: &Option<ResourceList>, field: &str| {
        let mut limits = list.as_ref().map(|list| read_limits(list, field, errors)).unwrap_or_default();
        drop_uncounted(&mut limits, field, errors);
        limits
    };
    let (guaranteed, each_namespace) =
        (read(&spec.guaranteed, "spec.guaranteed"), read(&spec.each_namespace, "spec.eachNamespace"));
    quota.selector = spec.namespace_selector.as_ref().map(|written| {
        // With no selector at all, its children would select more widely.
        let labels = selector::read(written, "spec.namespaceSelector").unwrap_or_else(|error| {
            errors.push(error);
            selector::nothing()
        });
        NamespaceSelector { labels, ..NamespaceSelector::default() }
    });
    let written = spec.weight.unwrap_or(1);
    let weight = u32::try_from(written).ok().filter(|weight| (1..=MAX_WEIGHT).contains(weight));
    errors.extend(
        weight
            .is_none()
            .then(|| FieldError::new("spec.weight", format!("is {written}, and must be from 1 to {MAX_WEIGHT}"))),
    );
    if std::mem::take(&mut quota.order) == Order::Strict {
        let field = format!("metadata.annotations[{}]", annotation::ORDER);
        errors.push(FieldError::new(field, "a SharedQuota cannot be Strict, since its tree sets the order"));
    }
    if meta.name.len() > MAX_NAME {
        errors.push(FieldError::new("metadata.name", format!("must have at most {MAX_NAME} characters")));
    }
    let parent = spec.parent.as_deref().filter(|parent| !parent.is_empty()).map(Name::from);
    Node {
        quota: quota.clone(),
        parent,
        ancestors: Vec::new(),
        created: meta.created(),
        guaranteed,
        each_namespace,
        weight: weight.unwrap_or(1),
    }
}

impl Level {
    /// The node that this tells of. `like` gives what a copy does not say.
    pub fn node(&self, parent: Option<&Self>, like: &Quota) -> Node {
        let [limits, guaranteed, each_namespace] =
            [&self.hard, &self.guaranteed, &self.each_namespace].map(|list| read_limits(list, "", &mut Vec::new()));
        let quota = Quota { key: QuotaKey::node(&self.name), limits, audit: self.audit, ..like.clone() };
        let parent = parent.map(|parent| parent.name.as_str().into());
        Node { quota, parent, ancestors: Vec::new(), created: Time::default(), guaranteed, each_namespace, weight: 1 }
    }
}

fn time(text: &str, field: &str) -> Result<Time, FieldError> {
    let at = text
        .parse::<jiff::Timestamp>()
        .map_err(|_| FieldError::new(field, "must be a time such as 2027-01-08T17:00:00Z"))?;
    Ok(Time::from(at))
}

impl Granted {
    pub fn of(grant: &Grant) -> Self {
        let text = |at: Time| jiff::Timestamp::from(at).to_string();
        let extra = crate::crd::listed(&grant.extra);
        Self { name: grant.name.to_string(), extra, from: grant.from.map(text), until: text(grant.until) }
    }

    /// The grant that a quota's status tells of.
    pub fn grant(&self, quota: &QuotaKey) -> Option<Grant> {
        Some(Grant {
            name: self.name.as_str().into(),
            uid: Uid::default(),
            quota: quota.clone(),
            extra: read_limits(&self.extra, "", &mut Vec::new()),
            from: self.from.as_deref().map(|from| time(from, "")).transpose().ok()?,
            until: time(&self.until, "").ok()?,
        })
    }
}

#[derive(Clone, Debug)]
pub struct GrantView {
    pub meta: Meta,
    /// One that is wrong in any part raises nothing.
    pub grant: Result<Grant, FieldError>,
    pub status: GrantStatus,
}

impl GrantView {
    /// Fails only if its metadata cannot be read.
    pub fn read(json: &str) -> Result<Self, FieldError> {
        #[derive(Deserialize)]
        struct WithSpec {
            spec: GrantSpec,
        }
        #[derive(Deserialize)]
        struct WithStatus {
            status: GrantStatus,
        }
        let meta = decode::<Head>(json)?.metadata;
        let grant = decode::<WithSpec>(json).and_then(|whole| grant(&meta, &whole.spec));
        Ok(Self { meta, grant, status: decode::<WithStatus>(json).map(|whole| whole.status).unwrap_or_default() })
    }
}

fn grant(meta: &Meta, GrantSpec { quota, extra, from, until, .. }: &GrantSpec) -> Result<Grant, FieldError> {
    let names = QuotaKind::OURS.map(|kind| Kind::from(kind).kind);
    let kind = QuotaKind::OURS.into_iter().find(|kind| Kind::from(*kind).kind == quota.kind);
    let kind =
        kind.ok_or_else(|| FieldError::new("spec.quota.kind", format!("must be one of {}", names.join(", "))))?;
    let namespace = quota.namespace.as_deref().unwrap_or_default();
    let mut errors = Vec::new();
    let mut require =
        |holds: bool, field: &str, problem: &str| errors.extend((!holds).then(|| FieldError::new(field, problem)));
    let problem = if kind.is_namespaced() { "is required for this kind" } else { "must be left out for this kind" };
    require(namespace.is_empty() != kind.is_namespaced(), "spec.quota.namespace", problem);
    require(!quota.name.is_empty(), "spec.quota.name", "must not be empty");
    require(!extra.is_empty(), "spec.extra", "must name at least one resource");
    let (from, until) = (from.as_deref().map(|from| time(from, "spec.from")).transpose()?, time(until, "spec.until")?);
    require(from.is_none_or(|from| from < until), "spec.until", "must be later than spec.from");
    let extra = read_limits(extra, "spec.extra", &mut errors);
    let quota = QuotaKey::new(kind, namespace, &quota.name);
    errors
        .into_iter()
        .next()
        .map_or(Ok(Grant { name: meta.name.clone(), uid: meta.uid, quota, extra, from, until }), Err)
}
