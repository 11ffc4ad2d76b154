//! A Tollgate behind a fault proxy, and the storage that the scenarios share.

use anyhow::Result;
use serde_json::{Value, json};
use tollgate_testkit::{
    Cdi, FaultProxy, Kind, Nodes, Objects, Sandbox, SandboxOptions, Tollgate, TollgateOptions, map,
};

use super::claim::{Claim, PADDED, claims, modes, property_sets};
use crate::support::BINARY;

pub const CONFIGURATION: &str = "tollgate-render";
pub const STORAGE_CLASS: Kind = Kind::new("storage.k8s.io/v1", "StorageClass", "storageclasses");
pub const CEPH: &str = "rbd.csi.ceph.com";
pub const UNKNOWN: &str = "example.com/unknown";
/// Offers `USUAL_SETS` with an overhead of 0.06, with or without CDI.
pub const USUAL: &str = "usual";
pub const USUAL_SETS: &str = "RWX/B RWO/B RWO/F";

pub struct Cluster {
    pub tollgate: Tollgate,
    pub proxy: FaultProxy,
    pub sandbox: Sandbox,
}

impl Cluster {
    pub async fn start() -> Result<Self> {
        let cluster = Self::around(sandbox().await?).await?;
        cluster.class(USUAL, CEPH, &[]).await?;
        cluster.set_overrides(&[]).await?;
        cluster.wait_rendering().await
    }

    pub async fn with_cdi() -> Result<Self> {
        let sandbox = sandbox().await?;
        Cdi::install(&sandbox, &Nodes::register(&sandbox, 1).await?).await?;
        sandbox.install_profile_crds().await?;
        let cluster = Self::around(sandbox).await?;
        cluster.patch_overhead(json!({"global": "0.06"})).await?;
        cluster.profiled_class(USUAL, USUAL_SETS, None).await?;
        cluster.wait_rendering().await
    }

    async fn around(sandbox: Sandbox) -> Result<Self> {
        let proxy = FaultProxy::start(&sandbox).await?;
        let options = TollgateOptions { api_server_url: Some(proxy.url()), ..TollgateOptions::default() };
        Ok(Self { tollgate: Tollgate::start(&sandbox, BINARY, options).await?, proxy, sandbox })
    }

    async fn wait_rendering(self) -> Result<Self> {
        Claim::new(USUAL, "/F", "1Gi").comes_to_be(&self.claims("probe").await?, "RWO/F", PADDED).await?;
        Ok(self)
    }

    /// The tenant's claims in a new namespace that is not gated.
    pub async fn claims(&self, prefix: &str) -> Result<Objects> {
        Ok(claims(&self.sandbox.namespace(prefix, &[]).await?))
    }

    pub async fn class(&self, name: &str, provisioner: &str, parameters: &[(&str, &str)]) -> Result<()> {
        let class = json!({"provisioner": provisioner, "parameters": map(parameters)});
        self.sandbox.objects(STORAGE_CLASS).apply(name, class).await.map(drop)
    }

    pub async fn profile(&self, class: &str, sets: &str, minimum: Option<&str>) -> Result<()> {
        let mut profile = json!({"spec": {}, "status": {"claimPropertySets": property_sets(sets)}});
        if let Some(minimum) = minimum {
            profile["metadata"] = json!({"annotations": {"cdi.kubevirt.io/minimumSupportedPvcSize": minimum}});
        }
        self.sandbox.objects(Kind::STORAGE_PROFILE).apply(class, profile).await.map(drop)
    }

    /// A class that only its StorageProfile describes.
    pub async fn profiled_class(&self, name: &str, sets: &str, minimum: Option<&str>) -> Result<()> {
        self.class(name, UNKNOWN, &[]).await?;
        self.profile(name, sets, minimum).await
    }

    /// Returns once it is `Available`.
    pub async fn volume(&self, class: &str, offers: &str, capacity: &str) -> Result<()> {
        let (name, volumes, mut spec) = (self.sandbox.unique(class), self.sandbox.objects(Kind::VOLUME), modes(offers));
        spec["storageClassName"] = class.into();
        spec["capacity"] = json!({"storage": capacity});
        spec["csi"] = json!({"driver": "sandbox.tollgate.dev", "volumeHandle": name});
        volumes.apply(&name, json!({"spec": spec})).await?;
        volumes.patch_status(&name, json!({"phase": "Available"})).await.map(drop)
    }

    pub async fn patch_overhead(&self, overhead: Value) -> Result<()> {
        let patch = json!({"status": {"filesystemOverhead": overhead}});
        self.sandbox.objects(Kind::CDI_CONFIG).patch("config", patch).await.map(drop)
    }

    /// Replaces the profile overrides, but for that of `USUAL`.
    pub async fn set_overrides(&self, overrides: &[Value]) -> Result<()> {
        let usual = json!({"storageClass": USUAL, "filesystemOverhead": "0.06"});
        let settings = json!({"spec": {"claims": {"profiles": ([&[usual], overrides].concat())}}});
        self.sandbox.objects(Kind::TOLLGATE_CONFIG).apply("tollgate", settings).await.map(drop)
    }
}

async fn sandbox() -> Result<Sandbox> {
    crate::support::sandbox_with(SandboxOptions { no_scheduler: true, ..SandboxOptions::default() }).await
}
