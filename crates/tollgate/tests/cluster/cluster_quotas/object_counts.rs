//! On OpenShift, its own cluster quota counts objects.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{Objects, PodBuilder, Sandbox, eventually};

use super::reading::parts;

pub async fn go_to_a_managed_quota_on_openshift(sandbox: &Sandbox) -> Result<()> {
    let natives = sandbox.serve_openshift_quotas().await?;
    let team = sandbox.team("openshift", 2).await?;
    let hard = [("pods", "1"), ("cpu/vmi", "4"), ("secrets", "5"), ("count/pods", "9")];
    let quota = eventually("Tollgate to notice the API", || team.quota(&hard)).await?;
    let original = quota.get().await?;
    let managed = Managed {
        natives,
        name: format!("{}-non-schedulable-resources-managed-crq-x", quota.name()),
        selector: original["spec"]["selector"].clone(),
    };

    let counts = json!({"hard": {"secrets": "5"}});
    let metadata = &managed.wait(&counts).await?["metadata"];
    ensure!(metadata["labels"]["aaq.kubevirt.io"] == "true", "{metadata}");
    ensure!(metadata["ownerReferences"][0]["uid"] == original["metadata"]["uid"], "{metadata}");

    team[0].create(PodBuilder::named("running")).await?;
    team[1].create(PodBuilder::named("waiting")).await?;
    team[1].wait_held("waiting").await?;
    let usage = |secrets: &str| json!({"hard": counts["hard"], "used": {"secrets": secrets}});
    let namespaces = json!([
        {"namespace": team[0].name(), "status": usage("1")},
        {"namespace": team[1].name(), "status": usage("2")},
    ]);
    managed.natives.patch_status(&managed.name, json!({"total": usage("3"), "namespaces": namespaces})).await?;
    quota.wait_used(&[("pods", "1"), ("secrets", "3"), ("count/pods", "2")]).await?;
    let secrets = parts(&quota.get().await?, "secrets")?;
    ensure!(secrets == [(team[0].name().into(), 1), (team[1].name().into(), 2)].into(), "{secrets:?}");

    managed
        .natives
        .patch(&managed.name, json!({"spec": {"quota": {"hard": {"secrets": "50", "services": "1"}}}}))
        .await?;
    managed.wait(&counts).await?;
    managed.natives.delete(&managed.name).await?;
    managed.wait(&counts).await?;

    // OpenShift refuses an empty selector.
    quota.patch(json!({"spec": {"selector": {"labels": {"matchLabels": null}}, "quota": {"hard": {"pods": null, "count/pods": null}}}})).await?;
    let every = json!({"labels": {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "Exists"}]}});
    let managed = Managed { selector: every, ..managed };
    managed.wait(&counts).await?;

    quota
        .patch(json!({"spec": {"selector": original["spec"]["selector"], "quota": {"hard": {"secrets": null}}}}))
        .await?;
    managed.natives.wait_gone(&managed.name).await
}

struct Managed {
    natives: Objects,
    name: String,
    selector: Value,
}

impl Managed {
    async fn wait(&self, quota: &Value) -> Result<Value> {
        let spec = json!({"selector": self.selector, "quota": quota});
        eventually(&format!("the managed quota to have {spec}"), || async {
            let native = self.natives.get(&self.name).await?;
            ensure!(native["spec"] == spec, "{}", native["spec"]);
            Ok(native)
        })
        .await
    }
}
