//! A CSI driver's part: a storage class, and volumes for claims.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::vocabulary::{merge, text};
use crate::{Identity, Kind, Named, Namespace, Sandbox, eventually};

const DRIVER: &str = "sandbox.tollgate.dev";

/// The manifest of a ReadWriteOnce claim.
pub fn claim_of(name: &str, size: &str, class: &str) -> Value {
    let resources = json!({"requests": {"storage": size}});
    json!({
        "metadata": {"name": name},
        "spec": {"accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": resources},
    })
}

impl Sandbox {
    /// Applies a storage class whose claims may be expanded once they are bound.
    pub async fn expandable_class(&self, name: &str) -> Result<()> {
        let classes = self.objects(Kind::new("storage.k8s.io/v1", "StorageClass", "storageclasses"));
        classes.apply(name, json!({"provisioner": DRIVER, "allowVolumeExpansion": true})).await.map(drop)
    }
}

impl Namespace {
    /// Plays a CSI provisioner: makes a volume for this claim, and waits until the two are bound.
    pub async fn provision(&self, claim: &str) -> Result<()> {
        let stored = self.objects(Identity::Admin, Kind::CLAIM).get(claim).await?;
        self.bind(&stored, json!({"csi": {"driver": DRIVER, "volumeHandle": stored["metadata"]["uid"]}})).await
    }

    /// As [`Namespace::provision`], with any volume source, such as `{"nfs": {…}}`.
    pub async fn provision_from(&self, claim: &str, source: Value) -> Result<()> {
        self.bind(&self.objects(Identity::Admin, Kind::CLAIM).get(claim).await?, source).await
    }

    async fn bind(&self, stored: &Value, source: Value) -> Result<()> {
        let claim = stored.object_name();
        let (uid, spec) = (text(&stored["metadata"]["uid"]), &stored["spec"]);
        let mut volume = json!({"spec": {
            "capacity": spec["resources"]["requests"],
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": text(&spec["storageClassName"]),
            "claimRef": {"namespace": self.name(), "name": claim, "uid": uid},
        }});
        merge(&mut volume["spec"], source);
        self.cluster_objects(Kind::VOLUME).apply(&volume_name(stored), volume).await?;
        self.wait_bound(claim).await
    }

    pub async fn wait_bound(&self, claim: &str) -> Result<()> {
        eventually(&format!("claim {claim} to be bound"), || async {
            let status = &self.objects(Identity::Admin, Kind::CLAIM).get(claim).await?["status"];
            ensure!(status["phase"] == "Bound", "status {status}");
            Ok(())
        })
        .await
    }

    /// Asks, as the tenant, for a bound claim to grow.
    pub async fn expand(&self, claim: &str, size: &str) -> Result<Value> {
        let request = json!({"spec": {"resources": {"requests": {"storage": size}}}});
        self.objects(Identity::Tenant, Kind::CLAIM).patch(claim, request).await
    }
}

/// The volume that [`Namespace::provision`] makes for this stored claim.
pub(crate) fn volume_name(claim: &Value) -> String {
    format!("pvc-{}", text(&claim["metadata"]["uid"]))
}
