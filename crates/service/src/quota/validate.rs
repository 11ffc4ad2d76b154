//! The webhook for quotas: refuses a malformed one, and warns of whatever would defeat a sound one.

use super::{findings, served};
use crate::cluster::Kind;
use crate::http::review::{Allowed, Denied, Reply, Request};
use crate::state::State;
use std::time::Duration;
use tollgate_api::names::LAST_APPLIED;
use tollgate_api::view::decode;
use tollgate_api::view::meta::Head;
use tollgate_api::view::quota::{QuotaView, blank_limits};
use tollgate_core::Name;

pub async fn review(state: &State, request: &Request<'_>) -> Reply {
    let mut view = QuotaView::read(request.object()).map_err(Denied::Invalid)?;
    let [before, after] =
        [request.old_object(), request.object()].map(|json| decode::<Head>(json).unwrap_or_default().metadata);
    if view.errors.is_empty() && before.annotation(LAST_APPLIED) != after.annotation(LAST_APPLIED) {
        view.errors = blank_limits(&after);
    }
    if let Some(errors) = findings::list(&view.errors, "; ").or_else(|| findings::uncountable(state, &view)) {
        return Err(Denied::Invalid(errors));
    }
    let namespaces = match (&view.quota.key.namespace, &view.quota.selector) {
        (Some(name), _) => vec![(name.clone(), is_gated(state, name).await)],
        (None, selector) => {
            let engine = &state.core().engine;
            let selected = engine
                .namespaces()
                .filter(|namespace| selector.as_ref().is_some_and(|selector| selector.matches(namespace)));
            let mut selected: Vec<_> =
                selected.map(|namespace| (namespace.name.clone(), engine.is_gated(&namespace.name))).collect();
            selected.sort();
            selected
        }
    };
    let mut allowed = Allowed::default();
    let found = findings::find(state, &view, &namespaces, served::now(state, &view.quota).await.as_deref());
    allowed.warnings.extend(view.warnings.iter().cloned().chain(found.into_iter().map(|finding| finding.message)));
    Ok(allowed)
}

/// A namespace and its quota are often applied together, so a warning rests on a live read.
async fn is_gated(state: &State, name: &Name) -> bool {
    let live = state.cluster.with_deadline(Duration::from_secs(2)).get::<Head>(&Kind::NAMESPACE.path("", name)).await;
    let engine = &state.core().engine;
    live.map_or_else(|_| engine.is_gated(name), |live| engine.settings().gates(&live.metadata.into_namespace()))
}
