//! The claims that hold a guest's TPM and EFI state. They are found by label, not through its volumes.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Vmi;
use crate::{Kind, Named, PodBuilder, claim_of, controlled_by};

pub(super) const STATE_FOR: &str = "persistent-state-for";
pub(super) const MIGRATION_NAME: &str = "kubevirt.io/migrationName";

pub(super) fn keeps_state(vmi: &Value) -> bool {
    vmi["spec"]["domain"]["devices"]["tpm"]["persistent"] == true
}

impl Vmi {
    /// Creates the claim that the launchers of a guest with a persistent TPM mount.
    pub async fn create_state_claim(&self) -> Result<Value> {
        self.objects(Kind::CLAIM).create(self.state_claim(STATE_FOR, self.object_name()).await?).await
    }

    pub(super) async fn state_claim(&self, label: &str, value: &str) -> Result<Value> {
        let vmi = self.get().await?;
        let owners = Some(&vmi["metadata"]["ownerReferences"]).filter(|owners| !owners.is_null());
        let mut claim = claim_of("", "10Mi", "");
        claim["metadata"] = json!({
            "generateName": format!("{STATE_FOR}-{}-", self.object_name()),
            "labels": {label: value, "cdi.kubevirt.io/applyStorageProfile": "true"},
            "ownerReferences": owners.cloned().unwrap_or_else(|| json!([controlled_by(&vmi)])),
        });
        Ok(claim)
    }

    pub(super) async fn find_state_claim(&self, label: &str, value: &str) -> Result<String> {
        let claims = self.objects(Kind::CLAIM).list().await?;
        let is_it = |claim: &&Value| {
            claim["metadata"]["labels"][label] == value && claim["metadata"]["deletionTimestamp"].is_null()
        };
        Ok(claims.iter().find(is_it).with_context(|| format!("no claim has {label}={value}"))?.object_name().into())
    }

    /// Mounts the claim with this label, if the stored `vmi` keeps any state.
    pub(super) async fn with_state(
        &self,
        vmi: &Value,
        pod: PodBuilder,
        label: &str,
        value: &str,
    ) -> Result<PodBuilder> {
        if !keeps_state(vmi) {
            return Ok(pod);
        }
        Ok(pod.claim("vm-state", &self.find_state_claim(label, value).await?))
    }
}
