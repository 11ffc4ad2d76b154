//! Checks at the start that the cluster is reachable, new enough and open to us.

use crate::{ApiError, Cluster};
use anyhow::{Result, anyhow, bail};
use futures::{StreamExt, TryStreamExt};
use http::StatusCode;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use k8s_openapi::api::rbac::v1::PolicyRule;
use tollgate_api::kind::Kind;
use tollgate_api::rbac::Rules;

/// The oldest minor version with scheduling gates and match conditions generally available.
const OLDEST_KUBERNETES: u32 = 30;

/// Where this process runs, and as whom.
#[derive(Clone)]
pub struct Site {
    pub cluster: Cluster,
    /// Tollgate's own.
    pub namespace: String,
    /// Who the API server takes this process for.
    pub user: String,
}

/// Each request that `rules` allow, in words and as an access review asks about it.
fn requests(rules: &[PolicyRule], namespace: &str) -> Vec<(String, ResourceAttributes)> {
    let mut requests = Vec::new();
    for rule in rules {
        let first = |list: &Option<Vec<String>>| list.iter().flatten().next().cloned();
        for (whole, verb) in
            rule.resources.iter().flatten().flat_map(|whole| rule.verbs.iter().map(move |verb| (whole, verb)))
        {
            let (resource, subresource) = whole.split_once('/').unwrap_or((whole, ""));
            let attributes = ResourceAttributes {
                verb: Some(verb.clone()),
                group: first(&rule.api_groups),
                resource: Some(resource.into()),
                subresource: Some(subresource.into()),
                namespace: Some(namespace.into()),
                name: first(&rule.resource_names),
                ..ResourceAttributes::default()
            };
            let request = (format!("{verb} {whole}"), attributes);
            if !requests.contains(&request) {
                requests.push(request);
            }
        }
    }
    requests
}

pub async fn check_access(cluster: &Cluster, namespace: &str, rules: &Rules) -> Result<Site> {
    let url = &cluster.url;
    let explain = |error: ApiError| match error {
        error if error.is_busy() => error.into(),
        error if error.is(StatusCode::UNAUTHORIZED) => {
            anyhow!("the API server at {url} rejects our credentials; renew the token or certificate in the kubeconfig")
        }
        error => anyhow::Error::new(error).context(format!(
            "cannot reach the API server at {url} (check that it runs, and the kubeconfig's server and CA)"
        )),
    };
    let version: k8s_openapi::apimachinery::pkg::version::Info = cluster.get("/version").await.map_err(explain)?;
    let minor = version.minor.trim_end_matches('+').parse::<u32>().ok();
    if let Some(minor) = minor.filter(|minor| *minor < OLDEST_KUBERNETES) {
        bail!(
            "Kubernetes 1.{minor} lacks stable scheduling gates and webhook match conditions; use 1.{OLDEST_KUBERNETES} or later"
        );
    }
    let me: SelfSubjectReview =
        cluster.create(Kind::SELF_REVIEW, "", &SelfSubjectReview::default()).await.map_err(explain)?;
    let user = me.status.and_then(|status| status.user_info?.username).unwrap_or_default();

    let requests = requests(&rules.cluster, "").into_iter().chain(requests(&rules.local, namespace));
    let checks = requests.map(|(words, attributes)| async move {
        let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
        let review: SelfSubjectAccessReview = cluster
            .create(Kind::SELF_ACCESS_REVIEW, "", &SelfSubjectAccessReview { spec, ..Default::default() })
            .await?;
        Ok(review.status.is_none_or(|status| !status.allowed).then_some(words))
    });
    let answers: Vec<_> =
        futures::stream::iter(checks.collect::<Vec<_>>()).buffered(4).try_collect().await.map_err(explain)?;
    if let Some(missing) = tollgate_core::text::list_up_to(4, answers.into_iter().flatten(), ", ") {
        bail!("user {user:?} lacks permission to {missing}; grant it the RBAC rules in docs/security.md");
    }
    Ok(Site { cluster: cluster.clone(), namespace: namespace.into(), user })
}
