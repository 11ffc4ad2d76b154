//! `/metrics` over TLS, with every series, for a caller whom RBAC allows to get that path.

use super::Metrics;
use http::header::AUTHORIZATION;
use http::{HeaderMap, StatusCode};
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use k8s_openapi::api::authorization::v1::{NonResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};
use tollgate_api::kind::Kind;
use tollgate_api::proof::fingerprint;
use tollgate_kube::health::{Audience, scraped};
use tollgate_kube::server::{Response, text};
use tollgate_kube::{ApiError, Cluster};

/// How long a yes is believed.
const BELIEVED_FOR: Duration = Duration::from_secs(60);
/// How long a token that was allowed goes ahead of strangers' tokens.
const KNOWN_FOR: Duration = Duration::from_secs(600);
/// Any pod can call, so strangers' tokens are reviewed one at a time, and no faster than this.
const PACE: Duration = Duration::from_millis(50);
const WITHIN: Duration = Duration::from_secs(4);

pub struct Scrapes {
    cluster: Cluster,
    metrics: &'static Metrics,
    /// When each token was last allowed, by its digest.
    allowed: Mutex<HashMap<[u64; 2], Instant>>,
    strangers: tokio::sync::Mutex<()>,
}

type Refusal = (StatusCode, String);

impl Scrapes {
    pub fn new(cluster: &Cluster, metrics: &'static Metrics) -> Self {
        Self {
            cluster: cluster.with_deadline(WITHIN),
            metrics,
            allowed: Mutex::default(),
            strangers: Default::default(),
        }
    }

    pub async fn answer(&self, headers: &HeaderMap) -> Response {
        match self.admit(headers).await {
            Ok(()) => scraped(self.metrics.render(Audience::Administrators)),
            Err((code, why)) => text(code, why),
        }
    }

    async fn admit(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let token = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let token = token.ok_or((StatusCode::UNAUTHORIZED, "send a Kubernetes bearer token".into()))?;
        let digest = fingerprint([token]);
        let age = self.allowed.lock().remove(&digest).filter(|at| at.elapsed() < KNOWN_FOR);
        let allowed = match age {
            Some(at) if at.elapsed() < BELIEVED_FOR => at,
            Some(_) => self.review(token).await?,
            None => {
                let busy = |_| (StatusCode::TOO_MANY_REQUESTS, "too many tokens are being reviewed".into());
                let _turn = timeout(WITHIN, self.strangers.lock()).await.map_err(busy)?;
                sleep(PACE).await;
                self.review(token).await?
            }
        };
        let known = &mut *self.allowed.lock();
        known.retain(|_, at| at.elapsed() < KNOWN_FOR);
        known.insert(digest, allowed);
        Ok(())
    }

    /// Returns when it was allowed.
    async fn review(&self, token: &str) -> Result<Instant, Refusal> {
        let unknown = |error: ApiError| {
            tracing::warn!(%error, "cannot review a scrape's token");
            (StatusCode::SERVICE_UNAVAILABLE, "the API server did not review the token".into())
        };
        let review =
            TokenReview { spec: TokenReviewSpec { token: Some(token.into()), audiences: None }, ..Default::default() };
        let review: TokenReview = self.cluster.create(Kind::TOKEN_REVIEW, "", &review).await.map_err(unknown)?;
        let user = review.status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user);
        let user = user.ok_or((StatusCode::UNAUTHORIZED, "the API server does not accept this token".into()))?;
        let refusal =
            format!("user {:?} may not get the non-resource URL /metrics", user.username.as_deref().unwrap_or(""));
        let spec = SubjectAccessReviewSpec {
            user: user.username,
            uid: user.uid,
            groups: user.groups,
            extra: user.extra,
            non_resource_attributes: Some(NonResourceAttributes {
                path: Some("/metrics".into()),
                verb: Some("get".into()),
            }),
            resource_attributes: None,
        };
        let review = SubjectAccessReview { spec, ..Default::default() };
        let review: SubjectAccessReview =
            self.cluster.create(Kind::SUBJECT_ACCESS_REVIEW, "", &review).await.map_err(unknown)?;
        review.status.filter(|status| status.allowed).map(|_| Instant::now()).ok_or((StatusCode::FORBIDDEN, refusal))
    }
}
