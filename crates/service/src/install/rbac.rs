//! The rights that Tollgate needs, and those that it gives to viewers.

use crate::cluster::{ApiError, Cluster, Kind};
use crate::run::Options;
use anyhow::{Result, anyhow, bail};
use futures::{StreamExt, TryStreamExt};
use http::StatusCode;
use serde_json::{Value, json};
use tollgate_api::names;

pub const VIEWER_ROLE: &str = "tollgate-view-quotas";

/// The oldest minor version with scheduling gates and match conditions generally available.
const OLDEST_KUBERNETES: u32 = 30;

const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["create", "update"];
const MANAGE: &[&str] = &["get", "list", "watch", "create", "update", "delete"];

struct Right {
    kind: Kind,
    subresource: &'static str,
    verbs: &'static [&'static str],
    /// Needed only in Tollgate's own namespace.
    local: bool,
}

fn rights(standing_alone: bool) -> Vec<Right> {
    let right = |verbs| move |kind| Right { kind, subresource: "", verbs, local: false };
    let local = |verbs| move |kind| Right { local: true, ..right(verbs)(kind) };
    let watched = [
        Kind::POD,
        Kind::NAMESPACE,
        Kind::AAQ,
        Kind::CONFIG,
        Kind::QUOTA,
        Kind::CLUSTER_QUOTA,
        Kind::CLAIM,
        Kind::VOLUME,
        Kind::CLASS,
        Kind::NODE,
        Kind::CSI_NODE,
        Kind::DATA_VOLUME,
        Kind::CDI_CONFIG,
        Kind::PROFILE,
        Kind::VM,
        Kind::VMI,
        Kind::MIGRATION,
        Kind::KUBEVIRT,
        Kind::CRD,
        Kind::MUTATING,
        Kind::VALIDATING,
        Kind::CLUSTER_ROLE,
    ];
    let mut rights: Vec<Right> = watched.map(right(READ)).into();
    rights.extend([Kind::NATIVE_QUOTA, Kind::OPENSHIFT_QUOTA, Kind::QUOTA_COPY].map(right(MANAGE)));
    rights.extend(
        [Kind::QUOTA, Kind::CLUSTER_QUOTA].map(|kind| Right { subresource: "status", ..right(&["patch"])(kind) }),
    );
    rights.extend([right(&["patch"])(Kind::POD), right(&["create", "patch"])(Kind::EVENT)]);
    rights.extend([right(&["patch"])(Kind::CLAIM), right(&["create"])(Kind::MAY_THEY)]);
    rights.extend([Kind::CLONE_SOURCE, Kind::SNAPSHOT].map(right(&["get"])));
    rights.extend([Kind::SECRET, Kind::CONFIG_MAP].map(local(READ)));
    rights.push(local(&["get", "create", "update"])(Kind::LEASE));
    if standing_alone {
        rights.extend([Kind::CRD, Kind::MUTATING, Kind::VALIDATING, Kind::CLUSTER_ROLE].map(right(WRITE)));
        rights.extend([right(&["create"])(Kind::NAMESPACE), right(&["create", "patch"])(Kind::AAQ)]);
        rights.extend([right(&["delete"])(Kind::MUTATING), right(&["get", "create", "update"])(Kind::FLOW_SCHEMA)]);
        rights.extend([Kind::SECRET, Kind::CONFIG_MAP].map(local(WRITE)));
    }
    rights
}

impl Right {
    fn resource(&self) -> String {
        if self.subresource.is_empty() {
            self.kind.plural.into()
        } else {
            format!("{}/{}", self.kind.plural, self.subresource)
        }
    }

    fn rule(&self) -> Value {
        json!({"apiGroups": [self.kind.group], "resources": [self.resource()], "verbs": self.verbs})
    }
}

/// The RBAC rules for a `run` that stands alone, as one ClusterRole.
pub fn controller_rules() -> Vec<Value> {
    rights(true).iter().map(Right::rule).collect()
}

/// Whoever may view a namespace may read its quotas. No default role may edit them.
pub fn viewer_role() -> Value {
    let aggregate = |role| (format!("rbac.authorization.k8s.io/aggregate-to-{role}"), json!("true"));
    let labels: serde_json::Map<_, _> = ["view", "edit", "admin"]
        .map(aggregate)
        .into_iter()
        .chain([(names::MANAGED_LABEL.into(), json!("true"))])
        .collect();
    json!({
        "metadata": {"name": VIEWER_ROLE, "labels": labels},
        "rules": [{"apiGroups": [Kind::QUOTA.group], "resources": [Kind::QUOTA.plural, Kind::QUOTA_COPY.plural], "verbs": READ}],
    })
}

/// Checks that the cluster is reachable, new enough and open to us. Returns our user name.
pub async fn check_access(cluster: &Cluster, options: &Options) -> Result<String> {
    let url = &cluster.url;
    let explain = |error: ApiError| match error {
        error if error.is_busy() => error.into(),
        error if error.is(StatusCode::UNAUTHORIZED) => {
            anyhow!("the API server at {url} rejects our credentials; renew the token or certificate in the kubeconfig")
        }
        error => anyhow!(
            "cannot reach the API server at {url}: {error}; check that it runs, and the kubeconfig's server and CA"
        ),
    };
    let version: Value = cluster.get("/version").await.map_err(explain)?;
    let minor = version["minor"].as_str().and_then(|minor| minor.trim_end_matches('+').parse::<u32>().ok());
    if let Some(minor) = minor.filter(|minor| *minor < OLDEST_KUBERNETES) {
        bail!(
            "Kubernetes 1.{minor} lacks stable scheduling gates and webhook match conditions; use 1.{OLDEST_KUBERNETES} or later"
        );
    }
    let me: Value = cluster.create(Kind::WHO_AM_I, "", &json!({})).await.map_err(explain)?;
    let user = me["status"]["userInfo"]["username"].as_str().unwrap_or_default().to_owned();

    let rights = rights(options.webhook_url.is_some());
    let checks = rights.iter().flat_map(|right| right.verbs.iter().map(move |verb| (right, *verb))).map(|(right, verb)| async move {
        let attributes = json!({
            "verb": verb, "group": right.kind.group, "resource": right.kind.plural, "subresource": right.subresource,
            "namespace": if right.local { options.namespace.as_str() } else { "" },
        });
        let review: Value = cluster.create(Kind::CAN_I, "", &json!({"spec": {"resourceAttributes": attributes}})).await?;
        Ok((review["status"]["allowed"] != true).then(|| format!("{verb} {}", right.resource())))
    });
    let answers: Vec<_> =
        futures::stream::iter(checks.collect::<Vec<_>>()).buffered(4).try_collect().await.map_err(explain)?;
    let missing: Vec<String> = answers.into_iter().flatten().collect();
    if let Some(first) = missing.chunks(4).next() {
        let more = if missing.len() > first.len() {
            format!(" and {} more", missing.len() - first.len())
        } else {
            String::new()
        };
        bail!(
            "user {user:?} lacks permission to {}{more}; grant it the RBAC rules in docs/running.md",
            first.join(", ")
        );
    }
    Ok(user)
}
