//! The webhook for SharedQuotas and Grants: who may write one, and whether the tree stays sound.

use super::quotas::QuotaWebhook;
use super::review::{Allowed, Denied, Operation, Reply, Request};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use serde_json::value::RawValue;
use tollgate_api::kind::Kind;
use tollgate_api::view::quota::QuotaView;
use tollgate_api::view::sharing::GrantView;
use tollgate_core::limits::grants::Grant;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_core::limits::tree::Forest;
use tollgate_core::policy::delegation::{self, DIVIDE, Mandate};
use tollgate_core::text::list;
use tollgate_kube::{ApiError, Cluster, clock};

pub struct SharingWebhook {
    pub cluster: &'static Cluster,
    pub quotas: &'static QuotaWebhook,
}

fn unknown(error: ApiError) -> Denied {
    Denied::Unavailable(format!("Tollgate cannot tell whether this edit is allowed: {error}"))
}

impl SharingWebhook {
    pub async fn review(&self, request: &Request<'_>) -> Reply {
        if request.resource.resource == Kind::GRANT.plural {
            self.grant(request).await
        } else {
            self.node(request).await
        }
    }

    /// A parent and its children are often applied together, so this is read live.
    async fn forest(&self) -> Result<Forest, Denied> {
        let all = self.cluster.list::<Box<RawValue>>(Kind::SHARED_QUOTA, "", "").await.map_err(unknown)?;
        Ok(all.iter().filter_map(|json| Some(*QuotaView::read(QuotaKind::Shared, json.get()).ok()?.node?)).collect())
    }

    async fn node(&self, request: &Request<'_>) -> Reply {
        let read_new = || self.quotas.read(QuotaKind::Shared, request);
        let read_old = || QuotaView::read(QuotaKind::Shared, request.old_object());
        let new = (request.operation != Operation::Delete).then(read_new).transpose()?;
        let old = (request.operation != Operation::Create).then(read_old).transpose()?;
        let name = new.iter().chain(&old).map(|view| view.meta.name.clone()).next().unwrap_or_default();
        let with = |mut forest: Forest, view: &Option<QuotaView>| {
            forest.set(&name, view.as_ref().and_then(|view| view.node.as_deref().cloned()));
            forest
        };
        let before = with(self.forest().await?, &old);
        let after = with(before.clone(), &new);
        let soundness = delegation::check(&before, &after, &name).map_err(|bad| Denied::Invalid(bad.to_string()));
        // A lead who has misspelt the parent should hear that, and not that only an administrator may add a root.
        if after.node(&name).is_some_and(|node| node.parent.is_some())
            && after.roots().contains(&name)
            && soundness.is_err()
        {
            return soundness.map(|()| Allowed::default());
        }
        for mandate in delegation::mandates(&before, &after, &name) {
            self.require(request, &mandate).await?;
        }
        soundness?;
        let Some(view) = new else { return Ok(Allowed::default()) };
        Ok(self.quotas.warn(&view, &self.quotas.selected(|namespace| after.reaches(&name, namespace))).await)
    }

    async fn grant(&self, request: &Request<'_>) -> Reply {
        let read = |json| GrantView::read(json).and_then(|view| view.grant);
        let new = (request.operation != Operation::Delete).then(|| read(request.object())).transpose()?;
        // One that cannot be read raises nothing, so there is nothing to protect.
        let old = read(request.old_object()).ok().filter(|old| new.as_ref().is_none_or(|new| new.quota != old.quota));
        for Grant { quota, .. } in new.iter().chain(&old) {
            let (kind, namespace) = (Kind::from(quota.kind), quota.namespace.as_deref().unwrap_or_default());
            if quota.is_node() {
                self.require(request, &delegation::mandate(&self.forest().await?, &quota.name)).await?;
            } else if !self.may(request, "update", kind, (namespace, &quota.name)).await? {
                let why = format!("a grant for {} {quota} takes the right to update that quota", kind.kind);
                return Err(Denied::Forbidden(why));
            }
        }
        let mut allowed = Allowed::default();
        if let Some(grant) = new {
            let engine = self.quotas.engine.lock();
            let finding = grant.finding(engine.view().limits.as_written(&grant.quota), clock::now().wall);
            allowed.warnings.extend((!finding.is_ready).then_some(finding.message));
        }
        Ok(allowed)
    }

    async fn require(&self, request: &Request<'_>, Mandate { nodes, selects }: &Mandate) -> Result<(), Denied> {
        // Whoever may divide all may divide each by name too.
        for name in nodes.iter().map(|name| name.as_str()).chain(nodes.is_empty().then_some("")) {
            if self.may(request, DIVIDE, Kind::SHARED_QUOTA, ("", name)).await? {
                return Ok(());
            }
        }
        let what = if *selects { "changing which namespaces it selects" } else { "this" };
        let on =
            list(nodes.iter().map(|name| format!("sharedquotas/{name}")), " or ").unwrap_or("all sharedquotas".into());
        Err(Denied::Forbidden(format!(
            "{what} takes the verb {DIVIDE} on {on}, which {:?} lacks",
            request.user_info.username
        )))
    }

    async fn may(
        &self,
        request: &Request<'_>,
        verb: &str,
        kind: Kind,
        (namespace, name): (&str, &str),
    ) -> Result<bool, Denied> {
        let (user, text) = (&request.user_info, |text: &str| Some(text.to_owned()));
        let attributes = ResourceAttributes {
            verb: text(verb),
            group: text(kind.group),
            resource: text(kind.plural),
            namespace: text(namespace),
            name: text(name),
            ..ResourceAttributes::default()
        };
        let spec = SubjectAccessReviewSpec {
            user: text(&user.username),
            uid: user.uid.clone(),
            groups: Some(user.groups.iter().map(ToString::to_string).collect()),
            extra: Some(user.extra.clone()),
            resource_attributes: Some(attributes),
            non_resource_attributes: None,
        };
        let review = SubjectAccessReview { spec, ..Default::default() };
        let review: SubjectAccessReview =
            self.cluster.create(Kind::SUBJECT_ACCESS_REVIEW, "", &review).await.map_err(unknown)?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }
}
