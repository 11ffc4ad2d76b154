//! The webhook that fills in a labelled claim's class, modes and size.

use super::read_claim;
use crate::counters::Counters;
use crate::engine::SharedEngine;
use crate::registration::Registration;
use crate::settings::LiveSettings;
use crate::webhooks::review::{Allowed, Denied, Reply, Request};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_api::names::{RENDER_WEBHOOKS, annotation, cdi};
use tollgate_api::view::claim::{ClaimView, Source};
use tollgate_api::view::{Number, WithSpec};
use tollgate_core::object::storage::Draft;
use tollgate_core::volumes::storage::catalog::Catalog;
use tollgate_core::volumes::storage::render::{CloneSource, Refusal, Rendered};
use tollgate_core::{Amount, Quantity};
use tollgate_kube::{ApiError, Cluster, storage};

const READ_WITHIN: Duration = Duration::from_secs(4);

/// A claim that has one of these has been stored before, with its final size.
const MARKS_OF_A_COPY: [&str; 3] = [annotation::RENDERED, annotation::RESCUED, "pv.kubernetes.io/bind-completed"];
const RESTORED_LABEL: &str = "velero.io/restore-name";

fn refuse(why: impl std::fmt::Display) -> Denied {
    Denied::BadRequest(format!("cannot render this claim: {why}"))
}

fn unreadable(error: ApiError) -> Denied {
    tracing::warn!(%error, "a read for rendering failed");
    refuse("the API server did not answer Tollgate's read; try again")
}

fn is_sized(draft: &Draft) -> bool {
    draft.request.is_some_and(|size| !size.is_zero())
}

fn patch(claim: &mut ClaimView, draft: &Draft, rendered: &Rendered) -> Allowed {
    let mut allowed = Allowed::default();
    claim.changes(rendered).into_iter().for_each(|(path, value)| allowed.add(path, value));
    if claim.metadata.annotation(annotation::RENDERED).is_none() {
        allowed.annotate(
            &mut claim.metadata,
            annotation::RENDERED,
            Some(&draft.request.unwrap_or_default().as_bytes()),
        );
    }
    allowed
}

/// Reads on the caller's behalf: in another namespace, only what the caller could read.
struct Lookup<'a> {
    cluster: &'a Cluster,
    request: &'a Request<'a>,
    namespace: &'a str,
}

impl Lookup<'_> {
    async fn require_access(&self, kind: Kind, name: &str) -> Result<(), Denied> {
        if self.namespace == self.request.namespace {
            return Ok(());
        }
        let user = &self.request.user_info;
        let attributes = ResourceAttributes {
            verb: Some("get".into()),
            group: Some(kind.group.into()),
            resource: Some(kind.plural.into()),
            namespace: Some(self.namespace.into()),
            name: Some(name.into()),
            ..ResourceAttributes::default()
        };
        let spec = SubjectAccessReviewSpec {
            user: Some(user.username.clone()),
            groups: Some(user.groups.iter().map(ToString::to_string).collect()),
            extra: Some(user.extra.clone()),
            resource_attributes: Some(attributes),
            ..SubjectAccessReviewSpec::default()
        };
        let (cluster, review) =
            (self.cluster.with_deadline(READ_WITHIN), SubjectAccessReview { spec, ..Default::default() });
        let answer: SubjectAccessReview =
            cluster.create(Kind::SUBJECT_ACCESS_REVIEW, "", &review).await.map_err(unreadable)?;
        let hidden = "its clone source does not exist, or you may not read it; set spec.resources.requests.storage";
        if answer.status.is_some_and(|status| status.allowed) { Ok(()) } else { Err(refuse(hidden)) }
    }

    async fn get<T: DeserializeOwned>(&self, kind: Kind, name: &str) -> Result<T, Denied> {
        self.require_access(kind, name).await?;
        let found = self.cluster.with_deadline(READ_WITHIN).get_opt(&kind.path(self.namespace, name)).await;
        let missing = || {
            refuse(format!(
                "{} {name:?} does not exist in namespace {:?}; create it first, or set spec.resources.requests.storage",
                kind.kind, self.namespace
            ))
        };
        found.map_err(unreadable)?.ok_or_else(missing)
    }
}

pub struct RenderWebhook {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub settings: &'static LiveSettings,
    pub registration: &'static Registration,
    pub counters: &'static Counters,
}

impl RenderWebhook {
    pub async fn review(&self, request: &Request<'_>) -> Reply {
        let reply = self.render(request).await;
        self.counters.rendering(match &reply {
            Ok(Some(_)) => "rendered",
            Ok(None) => "skipped",
            Err(_) => "refused",
        });
        reply.map(Option::unwrap_or_default)
    }

    /// What is to be rendered, unless the claim is to be left as it is.
    fn to_render(&self, request: &Request<'_>, claim: &ClaimView) -> Option<Draft> {
        let (meta, mut draft) = (&claim.metadata, claim.draft());
        let from_profile = claim.spec.volume_mode.as_deref() == Some(cdi::FROM_PROFILE);
        // The API server's own validation names a misspelt mode better than a guess would.
        let misspelt = draft.access.len() != claim.spec.access_modes.len() || (draft.volume.is_none() && !from_profile);
        let left_to_cdi =
            meta.label(cdi::RENDER_LABELS[0]) == Some("true") && self.registration.has(cdi::RENDER_WEBHOOKS);
        let is_copy =
            MARKS_OF_A_COPY.iter().any(|mark| meta.annotation(mark).is_some()) || meta.label(RESTORED_LABEL).is_some();
        // CDI's controller leaves a mode open when it expects a webhook, and otherwise has done the work itself.
        let by_cdi = request.is_from(&self.settings.config().trusted_cdi)
            || meta.annotation(cdi::CREATED_FOR).is_some()
            || meta.owner(cdi::GROUP, "DataVolume").is_some();
        // CDI's webhook is called before ours, so what is still open has not been through it.
        let complete = !from_profile && !draft.access.is_empty() && is_sized(&draft);
        draft.copied |= is_copy;
        (claim.wants_rendering() && !misspelt && !(complete && (is_copy || by_cdi || left_to_cdi))).then_some(draft)
    }

    /// This webhook fails open, so that no namespace which is not gated depends on it. In one that is, a claim that it
    /// missed is refused when its room is reserved.
    pub fn check_passed(&self, request: &Request<'_>, claim: &ClaimView) -> Result<(), Denied> {
        let is_on = self.settings.config().policy.rendering && self.registration.has(RENDER_WEBHOOKS);
        if is_on && self.to_render(request, claim).is_some() {
            let why =
                format!("this claim is labelled for rendering, but has not passed the webhook in {RENDER_WEBHOOKS}");
            return Err(Denied::Unavailable(format!(
                "{why}, which may be down; or another webhook has added the label, or removed the annotation {}",
                annotation::RENDERED
            )));
        }
        Ok(())
    }

    async fn render(&self, request: &Request<'_>) -> Result<Option<Allowed>, Denied> {
        let mut claim = read_claim(request.object(), request)?;
        let Some(draft) = self.to_render(request, &claim) else { return Ok(None) };
        let mut rendered = self
            .with_catalog(
                &draft,
                |catalog| catalog.render(&draft),
                |rendered| rendered.classless && draft.class.as_deref() != Some(""),
            )
            .await?;
        if !is_sized(&draft) {
            rendered.size = rendered.size.or(self.clone_size(request, &claim, &rendered).await?.map(Quantity::from));
        }
        Ok(Some(patch(&mut claim, &draft, &rendered)))
    }

    /// Asks the cache and, if the answer rests on something being absent, the API server.
    async fn with_catalog<T>(
        &self,
        draft: &Draft,
        ask: impl Fn(&Catalog) -> Result<T, Refusal>,
        is_doubtful: impl Fn(&T) -> bool,
    ) -> Result<T, Denied> {
        let mut fresh = Catalog::default();
        let (answer, classes) = {
            let engine = self.engine.lock();
            let cached = &engine.view().volumes.catalog;
            let answer = ask(cached);
            if !answer.as_ref().map_or_else(Refusal::is_for_absence, is_doubtful) {
                return answer.map_err(refuse);
            }
            (fresh.cdi, fresh.overrides) = (cached.cdi.clone(), cached.overrides.clone());
            (answer, cached.classes.clone())
        };
        let cluster = self.cluster.with_deadline(READ_WITHIN);
        storage::read_classes(&cluster, &mut fresh).await.map_err(unreadable)?;
        // Statically provisioned claims name a class that never exists. They must not each cost a list of all volumes.
        if answer.is_ok() && fresh.classes == classes {
            return answer.map_err(refuse);
        }
        storage::read_volumes_for(&cluster, &mut fresh, draft.class.as_ref()).await.map_err(unreadable)?;
        ask(&fresh).map_err(refuse)
    }

    async fn clone_size(
        &self,
        request: &Request<'_>,
        claim: &ClaimView,
        target: &Rendered,
    ) -> Result<Option<Amount>, Denied> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct CloneSpec {
            source: Source,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Snapshot {
            status: Option<Box<Snapshot>>,
            restore_size: Option<Number>,
        }

        let Some(name) = claim.clone_source() else { return Ok(None) };
        let namespace = claim.metadata.annotation(cdi::SOURCE_NAMESPACE).filter(|name| !name.is_empty());
        let lookup = Lookup { cluster: self.cluster, request, namespace: namespace.unwrap_or(&request.namespace) };
        let source = lookup.get::<WithSpec<CloneSpec>>(Kind::CLONE_SOURCE, name).await?.spec.source;
        match (source.kind.as_str(), source.name.as_str()) {
            ("VolumeSnapshot", name) if !name.is_empty() => {
                let snapshot: Snapshot = lookup.get(Kind::SNAPSHOT, name).await?;
                Ok(snapshot.status.and_then(|status| status.restore_size).map(|size| size.0))
            }
            ("PersistentVolumeClaim", name) if !name.is_empty() => {
                let found: ClaimView = lookup.get(Kind::CLAIM, name).await?;
                let source = CloneSource { draft: found.draft(), capacity: found.capacity() };
                let host_assisted = claim.metadata.annotation(cdi::CLONE_TYPE) == Some("copy");
                self.with_catalog(
                    &source.draft,
                    |catalog| catalog.clone_size(target, host_assisted, &source),
                    Option::is_none,
                )
                .await
            }
            _ => Err(refuse(format!(
                "VolumeCloneSource {name:?} names no PersistentVolumeClaim or VolumeSnapshot; correct its spec.source"
            ))),
        }
    }
}
