//! Who may read and edit quotas.

use anyhow::Result;
use serde_json::json;
use tollgate_testkit::{Identity, Kind, Sandbox, eventually, refusal};

use crate::support::limited;

pub async fn viewers_read_quotas_and_tenants_cannot_edit_them(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "access", &[("pods", "1")]).await?;
    for reader in [Identity::Viewer, Identity::Tenant] {
        let (quotas, copies) = (team.objects(reader, Kind::ARQ), team.objects(reader, Kind::AACRQ));
        eventually(&format!("{reader:?} to read the quota"), || quotas.get(quota.name())).await?;
        copies.list().await?;
    }
    let quotas = team.objects(Identity::Tenant, Kind::ARQ);
    let more = json!({"hard": {"pods": "9"}});
    for status in [
        refusal(quotas.patch(quota.name(), json!({"spec": more})).await)?,
        refusal(quotas.patch_status(quota.name(), more.clone()).await)?,
        refusal(quotas.apply("own", json!({"spec": more})).await)?,
        refusal(quotas.delete(quota.name()).await)?,
        refusal(team.objects(Identity::Nobody, Kind::ARQ).list().await)?,
    ] {
        assert_eq!(status.code, 403, "{}", status.message);
    }
    Ok(())
}
