//! The rights that Tollgate needs, and those that it gives to viewers.

use crate::cluster::{ApiError, Cluster, Kind};
use anyhow::{Result, anyhow, bail};
use futures::{StreamExt, TryStreamExt};
use http::StatusCode;
use serde_json::{Value, json};
use tollgate_api::names;

pub const VIEWER_ROLE: &str = "tollgate-view-quotas";

/// The oldest minor version with scheduling gates and match conditions generally available.
const OLDEST_KUBERNETES: u32 = 30;

pub const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["create", "update"];
const MANAGE: &[&str] = &["get", "list", "watch", "create", "update", "delete"];

/// RBAC rules across the cluster, and in Tollgate's own namespace.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub cluster: Vec<Value>,
    pub local: Vec<Value>,
}

impl Rules {
    pub fn and(mut self, more: Self) -> Self {
        self.cluster.extend(more.cluster);
        self.local.extend(more.local);
        self
    }
}

pub fn rule(kind: Kind, verbs: &[&str]) -> Value {
    json!({"apiGroups": [kind.group], "resources": [kind.plural], "verbs": verbs})
}

pub fn rule_for(kind: Kind, names: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [kind.group], "resources": [kind.plural], "resourceNames": names, "verbs": verbs})
}

pub fn status_rule(kind: Kind) -> Value {
    json!({"apiGroups": [kind.group], "resources": [format!("{}/status", kind.plural)], "verbs": ["patch"]})
}

/// What every `run` needs.
pub fn controller() -> Rules {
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
    let mut cluster: Vec<Value> = watched.map(|kind| rule(kind, READ)).into();
    cluster.extend([Kind::NATIVE_QUOTA, Kind::OPENSHIFT_QUOTA, Kind::QUOTA_COPY].map(|kind| rule(kind, MANAGE)));
    cluster.extend([Kind::QUOTA, Kind::CLUSTER_QUOTA].map(status_rule));
    cluster.extend([rule(Kind::POD, &["patch"]), rule(Kind::EVENT, &["create", "patch"])]);
    cluster.extend([rule(Kind::VMI, &["patch"]), status_rule(Kind::AAQ)]);
    cluster.push(rule_for(Kind::CLUSTER_ROLE_BINDING, &[names::kubevirt::ACCOUNT, names::cdi::ACCOUNT], READ));
    cluster.push(rule(Kind::MAY_THEY, &["create"]));
    cluster.extend([Kind::CLONE_SOURCE, Kind::SNAPSHOT, Kind::JOB].map(|kind| rule(kind, &["get"])));
    let local = vec![
        rule_for(Kind::SECRET, &[names::KEYS_SECRET, names::LEAF_SECRET], READ),
        rule_for(Kind::CONFIG_MAP, &[names::BUNDLE_CONFIG_MAP], READ),
        rule_for(Kind::CONFIG_MAP, &[names::NAMED_CONFIG_MAP], &["get", "update"]),
        rule(Kind::LEASE, &["create"]),
        rule_for(Kind::LEASE, &[names::LEASE], &["get", "update"]),
    ];
    Rules { cluster, local }
}

/// What protecting claims needs as well. The operator grants it only for as long as that is so.
pub fn protection() -> Rules {
    Rules { cluster: vec![rule(Kind::CLAIM, &["patch"])], local: Vec::new() }
}

/// What a `run` needs as well to do the operator's part.
pub fn standing_alone() -> Rules {
    let written = [Kind::CRD, Kind::MUTATING, Kind::VALIDATING, Kind::CLUSTER_ROLE];
    let mut cluster: Vec<Value> = written.map(|kind| rule(kind, WRITE)).into();
    cluster.extend([rule(Kind::NAMESPACE, &["create"]), rule(Kind::AAQ, &["create", "patch"])]);
    cluster.extend([rule(Kind::MUTATING, &["delete"]), rule(Kind::FLOW_SCHEMA, &["get", "create", "update"])]);
    Rules {
        cluster,
        local: [Kind::SECRET, Kind::CONFIG_MAP].map(|kind| rule(kind, &["get", "create", "update"])).into(),
    }
}

/// What a `run` must have to start.
pub fn needed(stands_alone: bool) -> Rules {
    if stands_alone { controller().and(protection()).and(standing_alone()) } else { controller() }
}

/// Each request that `rules` allow, in words and as an access review asks about it.
fn requests(rules: &[Value], namespace: &str) -> Vec<(String, Value)> {
    let mut requests = Vec::new();
    for rule in rules {
        let texts = |field: &str| rule[field].as_array().into_iter().flatten().filter_map(Value::as_str);
        for (whole, verb) in texts("resources").flat_map(|whole| texts("verbs").map(move |verb| (whole, verb))) {
            let (resource, subresource) = whole.split_once('/').unwrap_or((whole, ""));
            let attributes = json!({
                "verb": verb, "group": rule["apiGroups"][0], "resource": resource, "subresource": subresource,
                "namespace": namespace, "name": rule["resourceNames"][0],
            });
            requests.push((format!("{verb} {whole}"), attributes));
        }
    }
    requests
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
pub async fn check_access(cluster: &Cluster, namespace: &str, rules: &Rules) -> Result<String> {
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

    let requests = requests(&rules.cluster, "").into_iter().chain(requests(&rules.local, namespace));
    let checks = requests.map(|(words, attributes)| async move {
        let review = json!({"spec": {"resourceAttributes": attributes}});
        let review: Value = cluster.create(Kind::CAN_I, "", &review).await?;
        Ok((review["status"]["allowed"] != true).then_some(words))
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
            "user {user:?} lacks permission to {}{more}; grant it the RBAC rules in docs/security.md",
            first.join(", ")
        );
    }
    Ok(user)
}
