//! Storage classes.

use anyhow::Result;
use serde_json::json;
use tollgate_testkit::{Kind, Sandbox};

pub const CLASS: Kind = Kind::new("storage.k8s.io/v1", "StorageClass", "storageclasses");

/// Its claims stay unbound until the scheduler has chosen a node.
pub async fn add_class(sandbox: &Sandbox, name: &str, driver: &str) -> Result<()> {
    let class = json!({"provisioner": driver, "volumeBindingMode": "WaitForFirstConsumer"});
    sandbox.objects(CLASS).apply(name, class).await.map(drop)
}
