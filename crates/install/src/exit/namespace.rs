//! Whether Tollgate's namespace holds anything else. KubeVirt may well live in it.

use anyhow::{Context, Result};
use serde::Deserialize;
use std::collections::BTreeSet;
use tollgate_api::kind::Kind;
use tollgate_api::kind::escape;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_core::Uid;
use tollgate_kube::Cluster;

/// What Kubernetes and OpenShift put in every namespace, or beside a Service without naming an owner.
const FURNITURE: [(&str, &str); 4] = [
    ("ServiceAccount", "default"),
    ("ConfigMap", "kube-root-ca.crt"),
    ("ConfigMap", "openshift-service-ca.crt"),
    ("Endpoints", tollgate_api::names::SERVICE),
];

#[derive(Deserialize)]
struct Groups {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    versions: Vec<Version>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    group_version: String,
}

#[derive(Deserialize)]
struct Resources {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    name: String,
    kind: String,
    namespaced: bool,
    verbs: Vec<String>,
}

#[derive(Deserialize)]
struct Page {
    items: Option<Vec<Head>>,
}

/// The most objects of one kind that are read. A namespace with more holds something else.
const MAX_OF_A_KIND: usize = 200;

/// The kind and metadata of all that deleting the namespace would delete, events aside.
async fn contents(cluster: &Cluster, namespace: &str) -> Result<Vec<(String, Meta)>> {
    let groups: Groups = cluster.get("/apis").await?;
    let versions = groups.groups.into_iter().flat_map(|group| group.versions);
    let mut all = Vec::new();
    for root in ["/api/v1".into()].into_iter().chain(versions.map(|version| format!("/apis/{}", version.group_version)))
    {
        let Resources { resources } = cluster.get(&root).await.with_context(|| format!("cannot read {root}"))?;
        for Resource { name, kind, namespaced, verbs } in resources {
            if namespaced
                && kind != Kind::EVENT.kind
                && ["list", "delete"].iter().all(|verb| verbs.contains(&(*verb).into()))
            {
                let path = format!("{root}/namespaces/{}/{}?limit={MAX_OF_A_KIND}", escape(namespace), escape(&name));
                let page: Page = cluster.get(&path).await.with_context(|| format!("cannot list {name}"))?;
                let items = page.items.unwrap_or_default();
                anyhow::ensure!(items.len() < MAX_OF_A_KIND, "it holds too many {name} to look through");
                all.extend(items.into_iter().map(|head| (kind.clone(), head.metadata)));
            }
        }
    }
    Ok(all)
}

/// Why the namespace must stay once the objects with these uids are gone, if it must.
pub async fn reason_to_keep(cluster: &Cluster, namespace: &str, mut doomed: BTreeSet<Uid>) -> Option<String> {
    if namespace == "default" || namespace.starts_with("kube-") {
        return Some("it is Kubernetes' own".into());
    }
    let mut rest = match contents(cluster, namespace).await {
        Ok(all) => all,
        Err(error) => return Some(format!("it may hold other things: {error:#}")),
    };
    rest.retain(|(kind, meta)| !FURNITURE.contains(&(kind.as_str(), meta.name.as_str())));
    loop {
        let before = rest.len();
        rest.retain(|(_, meta)| {
            let owners = &meta.owner_references;
            let collected = !owners.is_empty() && owners.iter().all(|owner| doomed.contains(&owner.uid));
            let goes = collected || meta.is_deleting() || doomed.contains(&meta.uid);
            doomed.extend(goes.then_some(meta.uid));
            !goes
        });
        if rest.len() == before {
            return rest.first().map(|(kind, meta)| format!("it holds other things, such as {kind} {}", meta.name));
        }
    }
}
