//! Quotas of any kind, ours and native, read into one shape.

use super::meta::{Head, Meta};
use super::{WithSpec, decode, selector, sharing};
use crate::crd::ResourceList;
use crate::crd::quota::{ClusterQuotaSpec, ClusterQuotaStatus, NamespaceSelector, QuotaSpec};
use crate::crd::sharing::{SharedQuotaSpec, SharedQuotaStatus};
use crate::kind::Kind;
use crate::names::{LAST_APPLIED, SHARED_COPY_SUFFIX, annotation};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tollgate_core::Amount;
use tollgate_core::error::FieldError;
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::native::NativeQuota;
use tollgate_core::limits::quota::{Order, Quota, QuotaKey, QuotaKind, Require};
use tollgate_core::limits::tree::Node;
use tollgate_core::policy::advice::distance;
use tollgate_core::policy::validate;
use tollgate_core::policy::validate::Expression;

#[derive(Clone, Debug, PartialEq)]
pub struct QuotaView {
    pub meta: Meta,
    /// As written.
    pub spec: QuotaSpec,
    /// As written, for a cluster quota.
    pub selector: Option<NamespaceSelector>,
    /// The part that is well formed.
    pub quota: Quota,
    /// For a SharedQuota.
    pub node: Option<Box<Node>>,
    pub errors: Vec<FieldError>,
    /// One for each label or annotation that looks like a setting of ours, and is none.
    pub warnings: Vec<String>,
}

impl QuotaView {
    /// Fails only if its metadata cannot be read.
    pub fn read(kind: QuotaKind, json: &str) -> Result<Self, FieldError> {
        let mut meta = decode::<Head>(json)?.metadata;
        let ancestors = meta.annotations.remove(annotation::ANCESTORS).unwrap_or_default();
        let warnings = unknown_keys(&meta, &annotation::OF_QUOTAS);
        meta.annotations.retain(|key, _| key.starts_with("tollgate.dev/"));
        let mut shared = SharedQuotaSpec::default();
        let (written, path) = if kind == QuotaKind::Shared {
            let whole = decode::<WithSpec<SharedQuotaSpec>>(json).map(|whole| shared = whole.spec);
            (whole.map(|()| (QuotaSpec { hard: shared.hard.clone(), ..QuotaSpec::default() }, None)), "spec")
        } else if !kind.is_namespaced() {
            let whole = decode::<WithSpec<ClusterQuotaSpec>>(json);
            (whole.map(|whole| (whole.spec.quota, Some(whole.spec.selector))), "spec.quota")
        } else {
            (decode::<WithSpec<QuotaSpec>>(json).map(|whole| (whole.spec, None)), "spec")
        };
        let mut errors = Vec::new();
        let (spec, selector) = written.unwrap_or_else(|why| {
            errors.push(why);
            Default::default()
        });

        let checked = check(&spec, path);
        errors.extend(checked.errors);
        let order = choose(
            &meta,
            annotation::ORDER,
            &[("BestEffort", Order::BestEffort), ("Strict", Order::Strict)],
            &mut errors,
        );
        let audit = choose(&meta, annotation::MODE, &[("Enforce", false), ("Audit", true)], &mut errors);
        let rules = [
            ("Limits", Require::Limits),
            ("RequestsAndLimits", Require::RequestsAndLimits),
            ("Nothing", Require::Nothing),
        ];
        let require = choose(&meta, annotation::REQUIRE, &rules, &mut errors);

        let mut quota = Quota {
            key: QuotaKey::new(kind, &meta.namespace, &meta.name),
            uid: meta.uid,
            selector: selector
                .as_ref()
                .and_then(|written| read_selector(written).map_err(|error| errors.push(error)).ok()),
            limits: checked.limits,
            scopes: checked.scopes,
            order,
            audit,
            require,
        };
        let node = (kind == QuotaKind::Shared).then(|| {
            let ancestors = ancestors.split_terminator(',').map(Into::into).collect();
            Box::new(Node { ancestors, ..sharing::node(&meta, &shared, &mut quota, &mut errors) })
        });
        let selector =
            selector.or(shared.namespace_selector.map(|it| NamespaceSelector { labels: Some(it), annotations: None }));
        Ok(Self { meta, spec, selector, quota, node, errors, warnings })
    }
}

/// The status in a quota's JSON. One that cannot be read is empty.
fn status<S: DeserializeOwned + Default>(json: &str) -> S {
    #[derive(Deserialize)]
    struct WithStatus<S> {
        #[serde(default)]
        status: S,
    }
    decode::<WithStatus<S>>(json).map(|whole| whole.status).unwrap_or_default()
}

/// A quota of any kind, with its status.
#[derive(Clone, Debug)]
pub struct StoredQuota {
    pub view: QuotaView,
    /// That of any kind but a cluster quota is a total with no parts.
    pub status: ClusterQuotaStatus,
    /// For a SharedQuota.
    pub borrowed: Option<ResourceList>,
}

impl StoredQuota {
    pub fn read(kind: QuotaKind, json: &str) -> Result<Self, FieldError> {
        let view = QuotaView::read(kind, json)?;
        if !kind.is_namespaced() && kind != QuotaKind::Shared {
            return Ok(Self { view, status: status(json), borrowed: None });
        }
        let SharedQuotaStatus { amounts, borrowed, report, .. } = status(json);
        Ok(Self {
            view,
            status: ClusterQuotaStatus { total: amounts, report, ..ClusterQuotaStatus::default() },
            borrowed,
        })
    }

    pub fn key(&self) -> &QuotaKey {
        &self.view.quota.key
    }

    /// What its status says is used under the limit of this name.
    pub fn used(&self, name: &str) -> Option<Amount> {
        self.status.total.used_of(name)
    }

    /// For a native quota, the quota of ours that it was made for.
    pub fn manager(&self) -> Option<QuotaKey> {
        let kind = self.key().kind.manager()?;
        let owner = self.view.meta.owner(Kind::from(kind).group, Kind::from(kind).kind)?;
        Some(QuotaKey::new(kind, &self.view.meta.namespace, &owner.name))
    }

    /// What the engine is told of it.
    pub fn change(&self) -> LimitsChange {
        let quota = self.view.quota.clone();
        if let Some(node) = &self.view.node {
            return LimitsChange::Node(Box::new(Node { quota, ..(**node).clone() }));
        } else if quota.key.kind.manager().is_none() {
            return LimitsChange::Quota(quota);
        }
        let amounts = |list: &Option<ResourceList>| {
            let entries = list.iter().flatten();
            entries.filter_map(|(name, amount)| Some((name.into(), amount.text().parse().ok()?))).collect()
        };
        let (in_force, used) = (amounts(&self.status.total.hard), amounts(&self.status.total.used));
        LimitsChange::Native(NativeQuota {
            quota,
            manager: self.manager().map(|key| key.name),
            in_force,
            used,
            is_changing: false,
        })
    }
}

/// The key of a quota's managed quota, and of the one that stands in while that is replaced. The names are AAQ's.
pub fn managed_keys(key: &QuotaKey) -> [QuotaKey; 2] {
    const MAX_NAME: usize = 253;
    let short = if key.kind.is_namespaced() { "rq" } else { "crq" };
    ["x", "next"].map(|end| {
        let suffix = format!("-non-schedulable-resources-managed-{short}-{end}");
        let name = if key.name.len() + suffix.len() <= MAX_NAME {
            format!("{}{suffix}", key.name)
        } else {
            let start = &key.name[..key.name.floor_char_boundary(MAX_NAME - suffix.len() - 17)];
            format!(
                "{}-{:016x}{suffix}",
                start.trim_end_matches('.'),
                crate::proof::fingerprint([key.name.as_str()])[0]
            )
        };
        QuotaKey { kind: key.kind.native().unwrap_or(key.kind), namespace: key.namespace.clone(), name: name.into() }
    })
}

/// The name of the applied copies of a cluster quota or a SharedQuota.
pub fn copy_name(key: &QuotaKey) -> tollgate_core::Name {
    if key.is_node() { format!("{}{SHARED_COPY_SUFFIX}", key.name).into() } else { key.name.clone() }
}

/// The setting that an annotation names. With none, or a wrong one, the default holds.
fn choose<T: Copy + Default>(meta: &Meta, key: &str, choices: &[(&str, T)], errors: &mut Vec<FieldError>) -> T {
    let Some(written) = meta.annotation(key) else { return T::default() };
    choices.iter().find(|(word, _)| *word == written).map(|(_, choice)| *choice).unwrap_or_else(|| {
        let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
        errors.push(FieldError::new(format!("metadata.annotations[{key}]"), format!("must be {}", words.join(" or "))));
        T::default()
    })
}

/// Says of each key under our name that is not among the `known` annotations what was probably meant.
pub fn unknown_keys(meta: &Meta, known: &[&str]) -> Vec<String> {
    let keys = (meta.labels.keys().map(|key| ("label", key)))
        .chain(meta.annotations.keys().filter(|key| !known.contains(&key.as_str())).map(|key| ("annotation", key)));
    let advice = |(place, key): (&str, &tollgate_core::Name)| {
        let meant = known.iter().min_by_key(|known| distance(key, known))?;
        let advice = if distance(key, meant) <= 4 {
            format!("did you mean the annotation {meant}?")
        } else {
            format!("Tollgate reads only the annotations {} here", known.join(", "))
        };
        Some(format!("the {place} {} has no effect: {advice}", key.escape_debug()))
    };
    keys.filter(|(_, key)| key.starts_with("tollgate.")).filter_map(advice).collect()
}

/// The blank limits in what `kubectl apply` was given. It turns those into removals, so the quota itself shows none.
pub fn blank_limits(kind: QuotaKind, meta: &Meta) -> Vec<FieldError> {
    let applied = meta.annotation(LAST_APPLIED).and_then(|json| serde_json::from_str::<serde_json::Value>(json).ok());
    let (path, pointer) = if kind == QuotaKind::Cluster { ("spec.quota", "/spec/quota") } else { ("spec", "/spec") };
    let spec = applied.as_ref().and_then(|applied| QuotaSpec::deserialize(applied.pointer(pointer)?).ok());
    let blanks = spec.and_then(|spec| spec.hard).into_iter().flatten().filter(|(_, amount)| amount.text().is_empty());
    check(&QuotaSpec { hard: Some(blanks.collect()), ..QuotaSpec::default() }, path).errors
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
