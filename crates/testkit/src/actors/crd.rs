//! Minimal CRDs. They accept any content, so that tests can also store malformed objects.

use anyhow::Result;
use futures::future::try_join_all;
use kube::Client;
use serde_json::{Value, json};

use crate::{Kind, Objects, eventually};

pub(super) struct Crd {
    pub kind: Kind,
    pub short_names: &'static [&'static str],
    pub namespaced: bool,
    pub status_subresource: bool,
}

/// Returns once every kind is served.
pub(super) async fn install(admin: &Client, crds: &[Crd]) -> Result<()> {
    let any = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    try_join_all(crds.iter().map(|crd| crd.install_with(admin, any.clone()))).await.map(drop)
}

/// Returns once the definitions and their objects have gone.
pub(super) async fn remove(admin: &Client, crds: &[Crd]) -> Result<()> {
    let definitions = Objects::cluster(admin, Kind::CRD);
    for crd in crds {
        definitions.delete(&crd.name()).await?;
    }
    for crd in crds {
        definitions.wait_gone(&crd.name()).await?;
    }
    Ok(())
}

impl Crd {
    fn group_and_version(&self) -> (&str, &str) {
        self.kind.api_version.split_once('/').unwrap_or_default()
    }

    fn name(&self) -> String {
        format!("{}.{}", self.kind.plural, self.group_and_version().0)
    }

    pub async fn install_with(&self, admin: &Client, schema: Value) -> Result<()> {
        let (group, version) = self.group_and_version();
        let spec = json!({
            "group": group,
            "scope": if self.namespaced { "Namespaced" } else { "Cluster" },
            "names": {"kind": self.kind.kind, "plural": self.kind.plural, "shortNames": self.short_names},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": schema},
                "subresources": if self.status_subresource { json!({"status": {}}) } else { json!({}) },
                "additionalPrinterColumns": [
                    {"name": "Phase", "type": "string", "jsonPath": ".status.phase"},
                    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
                ],
            }],
        });
        // A group under `k8s.io` must say whether Kubernetes has approved its definition.
        let metadata = json!({"annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in for tests"}});
        Objects::cluster(admin, Kind::CRD).apply(&self.name(), json!({"metadata": metadata, "spec": spec})).await?;
        let objects = Objects::cluster(admin, self.kind);
        eventually(&format!("{} to be served", self.name()), || objects.list()).await.map(drop)
    }
}
