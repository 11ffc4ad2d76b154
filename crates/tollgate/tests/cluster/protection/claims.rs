//! Deleting claims, and reading what became of them.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{Kind, Named, Objects, Sandbox, VmBuilder, eventually, refusal};

use crate::storage::{Tenant, configure, user_of};

pub const OURS: &str = "tollgate.dev/in-use";
pub const NATIVE: &str = "kubernetes.io/pvc-protection";

pub async fn set_mode(sandbox: &Sandbox, mode: &str) -> Result<()> {
    configure(sandbox, json!({"protection": mode})).await
}

pub fn has(object: &Value, finalizer: &str) -> bool {
    object["metadata"]["finalizers"].as_array().is_some_and(|finalizers| finalizers.contains(&finalizer.into()))
}

/// The warnings that a delete would give.
pub async fn try_delete(objects: &Objects, name: &str) -> Result<Vec<String>> {
    objects.delete_with(name, json!({"dryRun": ["All"]})).await
}

/// Waits until a delete would be refused for this holder.
pub async fn wait_refused(objects: &Objects, name: &str, holder: &str) -> Result<()> {
    eventually(&format!("a delete of {name} to be refused for {holder}"), || async {
        let status = refusal(try_delete(objects, name).await)?;
        ensure!((400..500).contains(&status.code) && status.message.contains(holder), "{status:?}");
        Ok(())
    })
    .await
}

impl Tenant {
    /// Creates a stopped VM with a disk on this claim.
    pub async fn add_vm(&self, name: &str, claim: &str) -> Result<Value> {
        self.own(Kind::VM).apply(name, VmBuilder::named(name).disk(claim).vm("Halted")).await
    }

    /// Creates a claim and a waiting pod of the same name that holds it, and returns once it has our finalizer.
    pub async fn add_protected_claim(&self, name: &str) -> Result<()> {
        self.add_claim(name).await?;
        self.queue(user_of(name, name)).await?;
        self.wait_protected(name).await
    }

    pub async fn wait_protected(&self, claim: &str) -> Result<()> {
        eventually(&format!("claim {claim} to get our finalizer"), || self.check_protected(claim)).await
    }

    pub async fn check_protected(&self, claim: &str) -> Result<()> {
        let claim = self.claims().get(claim).await?;
        ensure!(has(&claim, OURS), "{} has finalizers {}", claim.object_name(), claim["metadata"]["finalizers"]);
        Ok(())
    }

    /// Waits until a claim is there with just these finalizers, in any order.
    pub async fn wait_finalizers(&self, claim: &str, expected: &[&str]) -> Result<()> {
        eventually(&format!("claim {claim} to have finalizers {expected:?}"), || async {
            let claim = self.claims().get(claim).await?;
            let finalizers = &claim["metadata"]["finalizers"];
            let count = finalizers.as_array().map_or(0, Vec::len);
            ensure!(count == expected.len() && expected.iter().all(|name| has(&claim, name)), "{finalizers}");
            Ok(())
        })
        .await
    }

    /// Deletes a claim, and returns its event once it is known to be kept for this holder.
    pub async fn postpone(&self, claim: &str, holder: &str) -> Result<String> {
        eventually(&format!("{holder} to be known as a holder"), || async {
            let warnings = try_delete(&self.claims(), claim).await?.concat();
            ensure!(warnings.contains(holder), "{warnings}");
            Ok(())
        })
        .await?;
        self.claims().delete(claim).await?;
        self.wait_told(claim, "ClaimInUse", holder).await
    }
}
