//! What the tests of protection and of volume checks share.

use std::ops::Deref;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use tollgate_testkit::{
    Identity, Kind, Named, Namespace, Objects, PodBuilder, Quota, Sandbox, claim_of, eventually, is_gated,
};

use crate::support::limited;

pub const NODE: &str = "node-1";
/// A finalizer that nothing removes.
pub const PIN: &str = "example.com/pin";

/// Merges settings into `spec.claims` of the `TollgateConfig`.
pub async fn configure(sandbox: &Sandbox, claims: Value) -> Result<()> {
    let (configs, config) = (sandbox.objects(Kind::TOLLGATE_CONFIG), json!({"spec": {"claims": claims}}));
    match configs.get_opt("tollgate").await? {
        Some(_) => configs.patch("tollgate", config).await.map(drop),
        None => configs.apply("tollgate", config).await.map(drop),
    }
}

/// A claim of 1Gi that no class provisions.
pub fn claim(name: &str) -> Value {
    claim_of(name, "1Gi", "")
}

pub fn user_of(name: &str, claim: &str) -> PodBuilder {
    PodBuilder::named(name).claim("data", claim)
}

/// A gated namespace with a quota of one CPU.
pub struct Tenant {
    namespace: Namespace,
    pub quota: Quota,
}

impl Deref for Tenant {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}

impl Tenant {
    pub async fn new(sandbox: &Sandbox, prefix: &str) -> Result<Self> {
        let (namespace, quota) = limited(sandbox, prefix, &[("cpu", "1")]).await?;
        Ok(Self { namespace, quota })
    }

    pub fn own(&self, kind: Kind) -> Objects {
        self.objects(Identity::Tenant, kind)
    }

    pub fn claims(&self) -> Objects {
        self.own(Kind::CLAIM)
    }

    pub async fn add_claim(&self, name: &str) -> Result<Value> {
        self.claims().create(claim(name)).await
    }

    pub async fn add_bound_claim(&self, name: &str) -> Result<()> {
        self.add_claim(name).await?;
        self.provision(name).await
    }

    /// Waits for a claim that a controller creates.
    pub async fn wait_claim(&self, name: &str) -> Result<Value> {
        eventually(&format!("claim {name} to be created"), || async { self.claims().get(name).await }).await
    }

    /// Waits for a warning with this reason whose message contains `text`, and returns the message.
    pub async fn wait_told(&self, object: &(impl Named + ?Sized), reason: &str, text: &str) -> Result<String> {
        eventually(&format!("{} to be told {reason}: {text}", object.object_name()), || async {
            let warnings = self.warnings(object).await?;
            let found = warnings.iter().rfind(|(given, message)| given == reason && message.contains(text));
            Ok(found.with_context(|| format!("{warnings:?}"))?.1.clone())
        })
        .await
    }

    /// The reason and message of each Warning event about an object.
    pub async fn warnings(&self, object: &(impl Named + ?Sized)) -> Result<Vec<(String, String)>> {
        let events = self.events(object).await?.into_iter().filter(|event| event.type_.as_deref() == Some("Warning"));
        Ok(events.filter_map(|event| event.reason.zip(event.message)).collect())
    }

    /// Creates a pod, and returns once it is known to be held for this reason.
    pub async fn hold(&self, pod: PodBuilder, reason: &str, text: &str) -> Result<Pod> {
        // A pod that passes on what Tollgate has seen so far could not be held afterwards.
        eventually("such a pod to be gated", || async {
            ensure!(self.preview(pod.clone()).await?.0, "a dry run came back without the gate");
            Ok(())
        })
        .await?;
        let pod = self.create(pod).await?;
        self.wait_told(&pod, reason, text).await?;
        ensure!(self.is_gated(&pod).await?, "pod {} was released", pod.object_name());
        Ok(pod)
    }

    /// Creates a pod that waits at the gate until the quota is raised.
    pub async fn queue(&self, pod: PodBuilder) -> Result<Pod> {
        self.hold(pod.cpu("2"), "QuotaExceeded", "cpu").await
    }

    /// Whether a pod would be gated, and what its creator would be warned of.
    pub async fn preview(&self, pod: PodBuilder) -> Result<(bool, Vec<String>)> {
        let (pod, warnings) = self.own(Kind::POD).dry_run_with_warnings(pod.json()).await?;
        Ok((is_gated(&serde_json::from_value(pod)?), warnings))
    }
}
