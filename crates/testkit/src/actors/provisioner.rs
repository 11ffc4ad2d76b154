//! A CSI driver's part: a storage class, and volumes for claims.

use anyhow::{Result, ensure};
use kube::Client;
use serde_json::{Value, json};

use crate::vocabulary::{merge, text};
use crate::{Identity, Kind, Named, Namespace, Objects, Sandbox, eventually};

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

/// Makes a volume for this stored claim, and waits until the two are bound.
pub(super) async fn provision(admin: &Client, claim: &Value) -> Result<()> {
    provision_with(admin, claim, csi(claim)).await
}

fn csi(claim: &Value) -> Value {
    json!({"csi": {"driver": DRIVER, "volumeHandle": claim["metadata"]["uid"]}})
}

async fn provision_with(admin: &Client, claim: &Value, fields: Value) -> Result<()> {
    let (meta, spec) = (&claim["metadata"], &claim["spec"]);
    let mut volume = json!({"spec": {
        "capacity": spec["resources"]["requests"],
        "accessModes": spec["accessModes"],
        "volumeMode": spec["volumeMode"],
        "storageClassName": text(&spec["storageClassName"]),
        "claimRef": {"namespace": meta["namespace"], "name": meta["name"], "uid": meta["uid"]},
    }});
    merge(&mut volume["spec"], fields);
    Objects::cluster(admin, Kind::VOLUME).apply(&volume_name(claim), volume).await?;
    wait_bound(&Objects::namespaced(admin, Kind::CLAIM, text(&meta["namespace"])), claim.object_name()).await
}

async fn wait_bound(claims: &Objects, claim: &str) -> Result<()> {
    eventually(&format!("claim {claim} to be bound"), || async {
        let status = &claims.get(claim).await?["status"];
        ensure!(status["phase"] == "Bound", "status {status}");
        Ok(())
    })
    .await
}

impl Namespace {
    /// Plays a CSI provisioner: makes a volume for this claim, and waits until the two are bound.
    pub async fn provision(&self, claim: &str) -> Result<()> {
        self.provision_with(claim, json!({})).await
    }

    /// As [`Namespace::provision`], with more fields for the volume's spec, such as a capacity that is rounded up.
    pub async fn provision_with(&self, claim: &str, mut fields: Value) -> Result<()> {
        merge(&mut fields, csi(&self.objects(Identity::Admin, Kind::CLAIM).get(claim).await?));
        self.provision_from(claim, fields).await
    }

    /// As [`Namespace::provision`], with any volume source, such as `{"nfs": {…}}`.
    pub async fn provision_from(&self, claim: &str, source: Value) -> Result<()> {
        let stored = self.objects(Identity::Admin, Kind::CLAIM).get(claim).await?;
        provision_with(self.admin(), &stored, source).await
    }

    pub async fn wait_bound(&self, claim: &str) -> Result<()> {
        wait_bound(&self.objects(Identity::Admin, Kind::CLAIM), claim).await
    }

    /// Asks, as the tenant, for a bound claim to grow.
    pub async fn expand(&self, claim: &str, size: &str) -> Result<Value> {
        let request = json!({"spec": {"resources": {"requests": {"storage": size}}}});
        self.objects(Identity::Tenant, Kind::CLAIM).patch(claim, request).await
    }
}

/// The volume that [`Namespace::provision`] makes for this stored claim.
pub fn volume_name(claim: &Value) -> String {
    format!("pvc-{}", text(&claim["metadata"]["uid"]))
}
