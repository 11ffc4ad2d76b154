//! Puts the input's settings, namespaces and quotas into a world, before any workload.

use super::input::Document;
use super::kinds::Role;
use super::present::Existing;
use super::report::{BadInput, Warning};
use super::tidy::at;
use super::{kinds, schema, tidy};
use crate::world::World;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_api::names::{GATING_LABEL, NAME_LABEL};
use tollgate_api::view::meta::Meta;
use tollgate_api::view::sharing::GrantView;
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::quota::QuotaKey;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_core::policy::advice::unchargeable;
use tollgate_core::policy::delegation::{self, BadEdit};
use tollgate_core::policy::following::{countable, why_uncountable};
use tollgate_core::selector::{Namespace, Selector, Test};
use tollgate_core::settings::{Mode, Settings};
use tollgate_core::text::list;
use tollgate_core::{Name, Uid};

pub fn set(
    world: &mut World,
    documents: &[Document],
    mode: Option<Mode>,
    existing: Option<&Existing>,
    warnings: &mut Vec<Warning>,
) -> Result<(), BadInput> {
    let known = || documents.iter().filter_map(|document| Some((document, kinds::find(&document.id)?)));
    for (document, known) in known().filter(|(_, known)| known.role == Role::Setting) {
        let object = read(document, known.kind, warnings)?;
        if known.kind == Kind::NAMESPACE {
            define_namespace(world, tidy::part(document, "metadata", &object["metadata"])?);
        } else {
            world.apply(known.kind, &object.to_string()).map_err(|why| document.bad_field("", &why))?;
        }
    }
    mode.into_iter().for_each(|mode| world.set_mode(mode));
    let named = known().filter(|(_, known)| known.namespaced).map(|(document, _)| document.id.namespace.clone());
    let undefined = gate(world, named.collect(), existing.is_some());
    let before = world.engine().limits.forest().clone();
    for (document, known) in known().filter(|(_, known)| known.role == Role::Quota) {
        quota(world, document, known.kind, existing, warnings)?;
    }
    // A file may have a child before its parent, and a grant before its quota.
    let of_kind = |kind| known().filter(move |(_, known)| known.kind == kind).map(|(document, _)| document);
    if let Some(first) = of_kind(Kind::SHARED_QUOTA).next() {
        delegation::check(&before, world.engine().limits.forest(), &first.id.name).map_err(|bad| {
            let is_culprit = |it: &&Document| matches!(&bad, BadEdit::Unsound(name, _) if *name == it.id.name);
            of_kind(Kind::SHARED_QUOTA).find(is_culprit).unwrap_or(first).bad("spec", &bad.to_string())
        })?;
    }
    of_kind(Kind::GRANT).try_for_each(|document| grant(world, document, warnings))?;
    let ours = known().filter_map(|(document, known)| {
        let kind = known.kind.as_quota().filter(|kind| kind.manager().is_none())?;
        Some((document, QuotaKey::new(kind, &document.id.namespace, &document.id.name)))
    });
    hold_anyway(world, &Vec::from_iter(ours), warnings);
    if let Some(second) = of_kind(Kind::AAQ).nth(1) {
        return Err(second.bad("metadata.name", "only one AAQ may exist"));
    }
    if world.engine().ledger.keys().any(|key| !key.kind.is_namespaced()) {
        warnings.extend(list(&undefined, ", ").map(|names| {
            Warning::general(format!(
                "with no Namespace in the input, a cluster quota cannot select these by label: {names}"
            ))
        }));
    }
    Ok(())
}

/// The object as it would be stored, once the controller that owns its status has been at it.
fn read(document: &Document, kind: Kind, warnings: &mut Vec<Warning>) -> Result<Value, BadInput> {
    let mut object = tidy::read(document, warnings)?;
    schema::check(document, kind, &object)?;
    tidy::set(&mut object, &["metadata", "namespace"], document.id.namespace.as_str());
    let derived = match kind {
        Kind::PROFILE => Some("claimPropertySets"),
        Kind::CDI_CONFIG => Some("filesystemOverhead"),
        _ => None,
    };
    if let Some(field) = derived.filter(|field| object["status"][field].is_null() && !object["spec"][field].is_null()) {
        let written = object["spec"][field].clone();
        tidy::set(&mut object, &["status", field], written);
    }
    if kind == Kind::CDI_CONFIG && at(&object, "status.filesystemOverhead.global").is_null() {
        let usual = tollgate_core::volumes::storage::catalog::Overhead::CDI_DEFAULT.as_f64();
        tidy::set(&mut object, &["status", "filesystemOverhead", "global"], usual.to_string());
    }
    Ok(object)
}

/// Like `kubectl apply`, it leaves the labels and annotations that others have set.
fn define_namespace(world: &mut World, meta: Meta) {
    let written = meta.into_namespace();
    let mut namespace = world.engine().limits.namespace(&written.name).cloned().unwrap_or_else(|| blank(&written.name));
    namespace.labels.extend(written.labels);
    namespace.annotations.extend(written.annotations);
    world.engine_mut().apply(namespace);
}

fn blank(name: &Name) -> Namespace {
    let labels = BTreeMap::from([(NAME_LABEL.into(), name.clone())]);
    Namespace { name: name.clone(), uid: Uid::parse(name), labels, ..Namespace::default() }
}

/// Gates the namespaces that the `AAQ` selects, and those that nothing defines. Returns the latter.
fn gate(world: &mut World, mut named: BTreeSet<Name>, live: bool) -> BTreeSet<Name> {
    let mut settings = world.engine().limits.settings().clone();
    // A tenant may not read the `AAQ`, and then cannot tell that a namespace is not gated.
    if world.installation().is_none() && !live {
        settings.gating = Some(Selector(vec![(GATING_LABEL.into(), Test::Exists)]));
    }
    let engine = world.engine_mut();
    named.retain(|name| engine.view().limits.namespace(name).is_none());
    named.iter().for_each(|name| engine.apply(blank(name)));
    engine.apply(Settings { assumed_gated: named.clone(), ..settings });
    named
}

fn grant(world: &mut World, document: &Document, warnings: &mut Vec<Warning>) -> Result<(), BadInput> {
    let object = read(document, Kind::GRANT, warnings)?;
    let grant =
        GrantView::read(&object.to_string()).and_then(|view| view.grant).map_err(|why| document.bad_field("", &why))?;
    let finding = grant.finding(world.engine().limits.as_written(&grant.quota), world.engine().now.wall);
    warnings.extend((finding.reason != "Active").then(|| document.warn("spec", &finding.message)));
    world.engine_mut().apply(LimitsChange::Grant(Box::new(grant)));
    Ok(())
}

fn quota(
    world: &mut World,
    document: &Document,
    kind: Kind,
    existing: Option<&Existing>,
    warnings: &mut Vec<Warning>,
) -> Result<(), BadInput> {
    let Some(key) = kind.as_quota().map(|kind| QuotaKey::new(kind, &document.id.namespace, &document.id.name)) else {
        return Ok(());
    };
    let mut object = read(document, kind, warnings)?;
    if key.is_node() {
        // Of two siblings the older has a namespace, and a node that is applied anew keeps its age.
        let (forest, now) = (world.engine().limits.forest(), world.engine().now.wall);
        let after = Duration::from_secs(forest.places().len() as u64);
        let created = forest.node(&key.name).map_or(now + after, |node| node.created);
        tidy::set(&mut object, &["metadata", "creationTimestamp"], jiff::Timestamp::from(created).to_string());
    }
    let spec = if key.kind.is_namespaced() || key.is_node() { "spec" } else { "spec.quota" };
    let mut fields = at(&object, spec).as_object().into_iter().flat_map(|spec| spec.keys());
    let is_stray = |field: &&String| {
        key.kind.manager().is_some() && !["hard", "scopes", "scopeSelector"].contains(&field.as_str())
    };
    if let Some(stray) = fields.find(is_stray) {
        return Err(document.bad(&format!("{spec}.{stray}"), "unknown field; limits go under hard"));
    }
    world.apply(kind, &object.to_string()).map_err(|why| document.bad_field("", &why))?;

    let engine = world.engine();
    let is_ours = key.kind.manager().is_none();
    let all = if is_ours { &world.published().quotas } else { &world.published().natives };
    let Some(view) = all.get(&key).map(|stored| &stored.view) else { return Ok(()) };
    if let Some(error) = view.errors.first() {
        return Err(document.bad(&error.field, &error.problem));
    }
    if view.quota.limits.is_empty() && view.node.is_none() {
        warnings.push(document.warn(&format!("{spec}.hard"), "it limits nothing"));
    }
    if !is_ours {
        return Ok(());
    }
    warnings.extend(view.warnings.iter().map(|warning| document.warn("metadata", warning)));
    for limit in &view.quota.limits {
        let uncounted = || kinds::uncounted(&limit.name, existing.and_then(|existing| existing.served.as_ref()));
        if key.kind == QuotaKind::Cluster
            && limit.resource.counted_kind().is_some()
            && countable(&limit.resource).is_none()
        {
            let (field, why) = (format!("{spec}.hard[{}]", limit.name), why_uncountable(limit));
            let (openshift, served) = (Kind::OPENSHIFT_QUOTA, existing.and_then(|existing| existing.served.as_ref()));
            match served.map(|served| served.kind(openshift.plural, openshift.group)) {
                Some(Some(_)) => {}
                Some(None) => return Err(document.bad(&field, &why)),
                None => warnings.push(document.warn(&field, &format!("except on OpenShift, it {why}"))),
            }
        }
        let advice = unchargeable(limit, &view.quota.scopes, engine.limits.settings().mode).or_else(uncounted);
        warnings.extend(advice.map(|advice| document.warn(&format!("{spec}.hard[{}]", limit.name), &advice)));
    }
    if key.kind == QuotaKind::Cluster && !engine.limits.settings().cluster_quotas {
        let switch = "spec.configuration.allowApplicationAwareClusterResourceQuota";
        warnings.push(document.warn("", &format!("not enforced until the AAQ sets {switch}")));
    }
    Ok(())
}

/// Whoever writes a quota means it to hold. So where the input's would not, that is said, and they are tried as if they did.
fn hold_anyway(world: &mut World, quotas: &[(&Document, QuotaKey)], warnings: &mut Vec<Warning>) {
    let (engine, mut settings) = (world.engine(), world.engine().limits.settings().clone());
    let cure = match world.installation().is_none_or(|it| it.default_selector) {
        true => format!("the label {GATING_LABEL} is missing"),
        false => "the AAQ's namespaceSelector does not match".into(),
    };
    for (document, usage) in quotas.iter().filter_map(|(document, key)| Some((document, engine.usage(key)?))) {
        let ungated = usage.namespaces.keys().filter(|name| !engine.limits.is_gated(name) && !world.is_stand_in(name));
        let (exempt, unlabelled): (Vec<_>, Vec<_>) = ungated.partition(|name| settings.exempt.contains(name));
        let never = |names| format!("namespace not gated, so its pods are counted but never held: {names}");
        let not_yet = |names| format!("{cure}, so the cluster would hold no pod in these namespaces: {names}");
        let said = list(exempt, ", ").map(never).into_iter().chain(list(&unlabelled, ", ").map(not_yet));
        warnings.extend(said.map(|message| document.warn("", &message)));
        settings.assumed_gated.extend(unlabelled.into_iter().filter(|_| !usage.quota.audit).cloned());
    }
    world.engine_mut().apply(settings);
}
