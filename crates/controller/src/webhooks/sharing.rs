//! The webhooks for SharedQuotas and Grants: who may write one, and whether the tree stays sound.

use super::quotas::QuotaWebhook;
use super::review::{Allowed, Denied, Operation, Reply, Request};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use serde_json::value::RawValue;
use tollgate_api::kind::Kind;
use tollgate_api::names::annotation;
use tollgate_api::view::decode;
use tollgate_api::view::meta::Head;
use tollgate_api::view::quota::QuotaView;
use tollgate_api::view::sharing::GrantView;
use tollgate_core::Name;
use tollgate_core::limits::grants::Grant;
use tollgate_core::limits::quota::{QuotaKey, QuotaKind};
use tollgate_core::limits::tree::Forest;
use tollgate_core::policy::delegation::{self, DIVIDE, Mandate};
use tollgate_core::text::list;
use tollgate_kube::{ApiError, Cluster, clock};

pub struct SharingWebhook {
    pub cluster: &'static Cluster,
    pub quotas: &'static QuotaWebhook,
}

/// The trees on both sides of an edit to one node.
struct Edit {
    name: Name,
    before: Forest,
    after: Forest,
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

    async fn edit(&self, request: &Request<'_>, new: Option<&QuotaView>) -> Result<Edit, Denied> {
        let read_old = || QuotaView::read(QuotaKind::Shared, request.old_object());
        let old = (request.operation != Operation::Create).then(read_old).transpose()?;
        let name = new.or(old.as_ref()).map(|view| view.meta.name.clone()).unwrap_or_default();
        let with = |mut forest: Forest, view: Option<&QuotaView>| {
            forest.set(&name, view.and_then(|view| view.node.as_deref().cloned()));
            forest
        };
        let before = with(self.forest().await?, old.as_ref());
        Ok(Edit { after: with(before.clone(), new), before, name })
    }

    pub async fn note_ancestors(&self, request: &Request<'_>) -> Reply {
        let new = QuotaView::read(QuotaKind::Shared, request.object())?;
        let (Edit { name, before, after }, mut allowed) = (self.edit(request, Some(&new)).await?, Allowed::default());
        let ancestors = delegation::ancestry(&before, &after, &name).join(",");
        let (mut meta, value) = (decode::<Head>(request.object())?.metadata, Some(ancestors.as_str()));
        allowed.annotate(&mut meta, annotation::ANCESTORS, value.filter(|it| !it.is_empty()));
        Ok(allowed)
    }

    async fn node(&self, request: &Request<'_>) -> Reply {
        let read_new = || self.quotas.read(QuotaKind::Shared, request);
        let new = (request.operation != Operation::Delete).then(read_new).transpose()?;
        let Edit { name, before, after } = self.edit(request, new.as_ref()).await?;
        let soundness = delegation::check(&before, &after, &name).map_err(|bad| Denied::Invalid(bad.to_string()));
        // A lead who has misspelt the parent should hear that, and not that only an administrator may add a root.
        if after.is_stray(&name) && soundness.is_err() {
            return soundness.map(|()| Allowed::default());
        }
        for mandate in delegation::mandates(&before, &after, &name) {
            self.require(request, &mandate).await?;
        }
        soundness?;
        let [was, is] = [&before, &after].map(|forest| forest.node(&name));
        if was.is_some_and(|was| is.is_none_or(|is| is.parent != was.parent)) {
            self.leave_no_grant_behind(request, &name).await?;
        }
        if is.is_some_and(|is| is.ancestors != delegation::ancestry(&before, &after, &name)) {
            return Err(Denied::Unavailable("its ancestors have just changed".into()));
        }
        let Some(view) = new else { return Ok(Allowed::default()) };
        Ok(self.quotas.warn(&view, &self.quotas.selected(|namespace| after.reaches(&name, namespace))).await)
    }

    /// A grant goes by its quota's name, so a lead could otherwise raise whichever node gets that name next.
    async fn leave_no_grant_behind(&self, request: &Request<'_>, node: &Name) -> Result<(), Denied> {
        let all = self.cluster.list::<Box<RawValue>>(Kind::GRANT, "", "").await.map_err(unknown)?;
        let grants = all.iter().filter_map(|json| GrantView::read(json.get()).ok()?.grant.ok());
        let open = grants.filter(|grant| grant.quota == QuotaKey::node(node) && grant.until > clock::now().wall);
        match list(open.map(|grant| grant.name), ", ") {
            Some(names) if !self.may(request, DIVIDE, Kind::SHARED_QUOTA, ("", "")).await? => {
                Err(Denied::Forbidden(format!("delete its grants first: {names}")))
            }
            _ => Ok(()),
        }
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
