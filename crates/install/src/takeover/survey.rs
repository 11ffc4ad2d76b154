//! Finds an AAQ installation, and says how to replace it. Reads only.

use super::aaq::SERVER;
use super::{aaq, leftovers};
use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Serialize;
use tollgate_api::kind::Kind;
use tollgate_api::kind::escape;
use tollgate_api::names::{CONTROLLER, OPERATOR};
use tollgate_kube::Cluster;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Installation {
    pub namespace: String,
    /// Without it, the usage in the quotas' status may be old.
    pub controller_ready: bool,
    /// What would put AAQ's operator back.
    pub keeper: Option<Keeper>,
    /// What the takeover deletes, as `Kind/name`.
    pub leftovers: Vec<String>,
    pub steps: Vec<Step>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all_fields = "camelCase")]
pub enum Keeper {
    #[serde(rename = "OLM")]
    Olm {
        cluster_service_version: String,
    },
    Helm {
        release: String,
        release_namespace: String,
    },
    /// Another owner, or a GitOps controller.
    Other {
        name: String,
    },
}

#[derive(Debug, Serialize)]
pub struct Step {
    pub text: String,
    pub commands: Vec<String>,
}

/// `None` if neither AAQ's operator nor its controller is deployed.
pub async fn survey(cluster: &Cluster) -> Result<Option<Installation>> {
    // Anyone may name a Deployment so in a namespace of their own. AAQ's is where its cluster-wide rights are.
    let mut homes = Vec::new();
    for account in [SERVER, CONTROLLER, OPERATOR] {
        homes.extend(aaq::namespace_of(cluster, account).await?);
    }
    let mut deployments = Vec::new();
    for name in [CONTROLLER, OPERATOR] {
        let query = format!("fieldSelector={}", escape(&format!("metadata.name={name}")));
        let named: Vec<Deployment> =
            cluster.list(Kind::DEPLOYMENT, "", &query).await.context("cannot list Deployments")?;
        deployments.extend(named.into_iter().filter(aaq::is_deployed_by));
    }
    let lies_in = |each: &Deployment, namespace: &str| each.metadata.namespace.as_deref() == Some(namespace);
    let Some(namespace) = homes.into_iter().find(|home| deployments.iter().any(|each| lies_in(each, home))) else {
        return Ok(None);
    };
    let named = |name: &str| {
        deployments.iter().find(|each| lies_in(each, &namespace) && each.metadata.name.as_deref() == Some(name))
    };
    let ready = named(CONTROLLER).and_then(|controller| controller.status.as_ref()?.ready_replicas);
    let keeper = named(OPERATOR).and_then(|operator| Keeper::of(&operator.metadata));
    let leftovers = leftovers::find(cluster, &namespace).await?;
    Ok(Some(Installation {
        controller_ready: ready.is_some_and(|count| count > 0),
        leftovers: leftovers.iter().map(|(kind, meta)| format!("{}/{}", kind.kind, meta.name)).collect(),
        steps: steps(&namespace, keeper.as_ref()),
        keeper,
        namespace,
    }))
}

impl Keeper {
    fn of(operator: &ObjectMeta) -> Option<Self> {
        let mark = |key: &str| {
            [&operator.annotations, &operator.labels].into_iter().flatten().find_map(|marks| marks.get(key))
        };
        let owners = operator.owner_references.as_deref().unwrap_or_default();
        let version = owners.iter().find(|owner| owner.kind == "ClusterServiceVersion").map(|owner| &owner.name);
        if let Some(version) = version.or_else(|| mark("olm.owner")) {
            return Some(Self::Olm { cluster_service_version: version.clone() });
        }
        if let Some(release) = mark("meta.helm.sh/release-name") {
            let namespace = mark("meta.helm.sh/release-namespace").or(operator.namespace.as_ref());
            return Some(Self::Helm { release: release.clone(), release_namespace: namespace?.clone() });
        }
        let tools = [("argocd.argoproj.io/tracking-id", "Argo CD"), ("kustomize.toolkit.fluxcd.io/name", "Flux")];
        let tool = tools.into_iter().find_map(|(key, tool)| Some(format!("{tool} ({})", mark(key)?)));
        let name = tool.or_else(|| owners.first().map(|owner| format!("{} {}", owner.kind, owner.name)))?;
        Some(Self::Other { name })
    }

    fn step(&self, namespace: &str) -> Step {
        match self {
            Self::Olm { cluster_service_version: version } => step(
                format!(
                    "OLM would bring AAQ's operator back, from ClusterServiceVersion {version}. If that installs AAQ \
                     alone, delete its Subscription, then the version itself; the CRDs and quotas stay. If it installs \
                     more, as HyperConverged's does, do not: see \"Under OLM\" in docs/moving-from-aaq.md."
                ),
                [
                    format!("kubectl -n {namespace} get subscriptions.operators.coreos.com"),
                    format!("kubectl -n {namespace} delete subscriptions.operators.coreos.com NAME"),
                    format!("kubectl -n {namespace} delete clusterserviceversion {}", quoted(version)),
                ],
            ),
            Self::Helm { release, release_namespace } => step(
                format!(
                    "The next upgrade or rollback of Helm release {release} would bring AAQ's operator back, and \
                     uninstalling it could delete the AAQ resource with every quota. Have Helm forget the release."
                ),
                [format!(
                    "kubectl -n {} delete secret -l {}",
                    quoted(release_namespace),
                    quoted(&format!("owner=helm,name={release}"))
                )],
            ),
            Self::Other { name } => step(
                format!("{name} would bring AAQ's operator back. Have it let go of AAQ without deleting anything."),
                [],
            ),
        }
    }
}

fn step<const N: usize>(text: impl Into<String>, commands: [String; N]) -> Step {
    Step { text: text.into(), commands: commands.into() }
}

fn steps(namespace: &str, keeper: Option<&Keeper>) -> Vec<Step> {
    let save = step(
        "Save the settings and quotas. Do not delete the AAQ resource: under AAQ, every quota goes with it.",
        ["kubectl get aaq,arq,acrq -A -o yaml > aaq-backup.yaml".into()],
    );
    let apply = step(
        "Apply Tollgate over AAQ, in the same namespace.",
        [format!(
            "tollgate manifests --namespace {namespace} --image IMAGE | kubectl apply --server-side --force-conflicts -f -"
        )],
    );
    let wait = step(
        "Wait until AAQ's webhook server has gone, which is the takeover's last step.",
        [
            format!("kubectl -n {namespace} wait --for=delete deployment/{SERVER} --timeout=5m"),
            "tollgate status -A".into(),
        ],
    );
    [Some(save), keeper.map(|keeper| keeper.step(namespace)), Some(apply), Some(wait)].into_iter().flatten().collect()
}

/// The commands are pasted into a shell, and annotations hold any text.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.,=".contains(letter));
    if is_plain && !word.is_empty() { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn keeper(meta: serde_json::Value) -> Option<Keeper> {
        Keeper::of(&serde_json::from_value(meta).unwrap())
    }

    #[test]
    fn what_would_bring_the_operator_back_is_named() {
        assert_eq!(keeper(json!({"labels": {"name": OPERATOR}})), None);
        let owner = json!({"apiVersion": "v1", "kind": "ClusterServiceVersion", "name": "hco.v1", "uid": "1"});
        let olm = Keeper::Olm { cluster_service_version: "hco.v1".into() };
        assert_eq!(keeper(json!({"ownerReferences": [owner]})), Some(olm));
        let flux = Keeper::Other { name: "Flux (apps)".into() };
        assert_eq!(keeper(json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}})), Some(flux));
    }

    #[test]
    fn a_release_name_stays_one_word() {
        let helm = keeper(json!({"namespace": "aaq", "annotations": {"meta.helm.sh/release-name": "it's a"}})).unwrap();
        assert_eq!(helm.step("aaq").commands, [r"kubectl -n aaq delete secret -l 'owner=helm,name=it'\''s a'"]);
    }
}
