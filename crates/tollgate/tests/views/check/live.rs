//! `--live`.

use super::agreement::{ask, objects_like};
use super::*;
use crate::support::limited;
use anyhow::{Result, ensure};
use tollgate_sandbox::{Identity, Sandbox};

pub async fn a_change_is_tried_against_what_runs(sandbox: &Sandbox) -> Result<()> {
    let hard = [("cpu", "5"), ("requests.storage", "3Gi"), ("count/deployments.apps", "1")];
    let (namespace, stored) = limited(sandbox, "live", &hard).await?;
    stored.wait_used(&[("count/deployments.apps", "0")]).await?;
    let range =
        object("v1", "LimitRange", "range", json!({"limits": [{"type": "Container", "default": {"cpu": "2"}}]}));
    let web = |replicas, request| replicated("Deployment", "web", replicas, cpu(request));
    for object in [range, pod("other", cpu("1")), web(3, "1"), claim("disk", "2Gi")] {
        tollgate_sandbox::eventually("it to be created", || async {
            objects_like(&namespace, &object).create(object.clone()).await
        })
        .await?;
    }
    stored.wait_used(&[("cpu", "4"), ("requests.storage", "2Gi"), ("count/deployments.apps", "1")]).await?;

    let mounting = with(cpu("1"), "volumes", json!([{"persistentVolumeClaim": {"claimName": "absent"}}]));
    let cases: [(Vec<Value>, &str, &[&str]); 10] = [
        (vec![web(3, "1"), claim("disk", "2Gi")], "4", &[]),
        (vec![with(web(0, "1"), "spec/replicas", Value::Null)], "4", &[]),
        (vec![web(6, "1")], "5", &["web: 2 Pod Waits QuotaExceeded"]),
        (vec![web(6, "1"), quota(json!({"cpu": 7}))], "7", &[]),
        (vec![web(3, "2")], "5", &["web: 1 Pod Waits QuotaExceeded"]),
        (vec![pod("new", cpu("2")), web(1, "1")], "4", &[]),
        (vec![pod("defaulted", pod_spec(json!({})))], "4", &["defaulted: 1 Pod Waits QuotaExceeded"]),
        (vec![claim("disk", "3Gi"), claim("more", "1Gi")], "4", &["more: 1 Claim Refused QuotaExceeded"]),
        (vec![replicated("Deployment", "second", 1, cpu("1"))], "4", &["second: 1 Object Refused QuotaExceeded"]),
        (vec![pod("lost", mounting)], "4", &["lost: 1 Pod Waits ClaimMissing"]),
    ];
    for identity in [Identity::Admin, Identity::Tenant] {
        let kubeconfig = sandbox.kubeconfig(identity);
        let args = ["-n", namespace.name(), "--live", "--kubeconfig", &kubeconfig.to_string_lossy()];
        for (objects, used, stops) in &cases {
            let report = ask(&args, objects).await?;
            let is_right = report.used("quota")["cpu"] == *used && report.stops("waiting") == *stops;
            ensure!(
                is_right,
                "{identity:?} expected {used} and {stops:?} for {}, and got {}",
                json!(objects),
                report.0
            );
        }
    }
    Ok(())
}
