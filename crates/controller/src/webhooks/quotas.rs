//! The webhook for quotas: refuses a malformed one, and warns of whatever would defeat a sound one.

use crate::engine::SharedEngine;
use crate::policy::Policy;
use crate::quotas::served::ServedKinds;
use crate::webhooks::review::{Allowed, Denied, Reply, Request};
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_api::names::LAST_APPLIED;
use tollgate_api::view::decode;
use tollgate_api::view::meta::Head;
use tollgate_api::view::quota::{QuotaView, blank_limits};
use tollgate_core::Name;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_core::policy::conditions::Topic;
use tollgate_core::selector::Namespace;
use tollgate_core::text::list;
use tollgate_kube::Cluster;

pub struct QuotaWebhook {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub policy: &'static Policy,
    pub served: &'static ServedKinds,
}

impl QuotaWebhook {
    pub async fn review(&self, request: &Request<'_>) -> Reply {
        let kind = QuotaKind::OURS.into_iter().find(|kind| request.resource.resource == Kind::from(*kind).plural);
        let kind = kind.ok_or_else(|| Denied::BadRequest("this is no quota of Tollgate's".into()))?;
        let view = self.read(kind, request)?;
        let namespaces = match &view.quota.key.namespace {
            Some(name) => vec![(name.clone(), self.is_gated(name).await)],
            None => self.selected(|namespace| view.quota.selects(namespace)),
        };
        Ok(self.warn(&view, &namespaces).await)
    }

    /// The quota that is being written, unless it is malformed.
    pub(super) fn read(&self, kind: QuotaKind, request: &Request<'_>) -> Result<QuotaView, Denied> {
        let mut view = QuotaView::read(kind, request.object())?;
        let [before, after] =
            [request.old_object(), request.object()].map(|json| decode::<Head>(json).unwrap_or_default().metadata);
        if view.errors.is_empty() && before.annotation(LAST_APPLIED) != after.annotation(LAST_APPLIED) {
            view.errors = blank_limits(kind, &after);
        }
        let uncountable = || self.policy.inspect(&view.quota, |inspection| inspection.uncountable());
        list(&view.errors, "; ").or_else(uncountable).map_or(Ok(()), |errors| Err(Denied::Invalid(errors)))?;
        Ok(view)
    }

    pub(super) async fn warn(&self, view: &QuotaView, namespaces: &[(Name, bool)]) -> Allowed {
        let (mut allowed, served) = (Allowed::default(), self.served.now(&view.quota).await);
        // That one tells of the stored tree, which this edit may put right.
        let found =
            self.policy.findings(view, namespaces, served.as_deref()).into_iter().filter(|it| it.topic != Topic::Ready);
        allowed.warnings.extend(view.warnings.iter().cloned().chain(found.map(|finding| finding.message)));
        allowed
    }

    /// A namespace and its quota are often applied together, so a warning rests on a live read.
    async fn is_gated(&self, name: &Name) -> bool {
        let live =
            self.cluster.with_deadline(Duration::from_secs(2)).get::<Head>(&Kind::NAMESPACE.path("", name)).await;
        let engine = self.engine.lock();
        live.map_or_else(
            |_| engine.view().limits.is_gated(name),
            |live| engine.view().limits.settings().gates(&live.metadata.into_namespace()),
        )
    }

    /// In order, each with whether it is gated.
    pub(super) fn selected(&self, selects: impl Fn(&Namespace) -> bool) -> Vec<(Name, bool)> {
        let engine = self.engine.lock();
        let limits = engine.view().limits;
        let selected = limits.namespaces().filter(|namespace| selects(namespace));
        let mut selected: Vec<_> =
            selected.map(|namespace| (namespace.name.clone(), limits.is_gated(&namespace.name))).collect();
        selected.sort();
        selected
    }
}
