//! `--live`.

use super::agreement::{ask, objects_like};
use super::*;
use crate::support::limited;
use anyhow::{Result, ensure};
use tollgate_testkit::{Identity, Sandbox, eventually};

pub async fn a_change_is_tried_against_what_runs(sandbox: &Sandbox) -> Result<()> {
    let hard = [("cpu", "5"), ("requests.storage", "3Gi"), ("count/deployments.apps", "1")];
    let (namespace, stored) = limited(sandbox, "live", &hard).await?;
    stored.wait_used(&[("count/deployments.apps", "0")]).await?;
    let range =
        object("v1", "LimitRange", "range", json!({"limits": [{"type": "Container", "default": {"cpu": "2"}}]}));
    let web = |replicas, request| replicated("Deployment", "web", replicas, cpu(request));
    for object in [range, pod("other", cpu("1")), web(3, "1"), claim("disk", "2Gi")] {
        eventually("it to be created", || async { objects_like(&namespace, &object).create(object.clone()).await })
            .await?;
    }
    stored.wait_used(&[("cpu", "4"), ("requests.storage", "2Gi"), ("count/deployments.apps", "1")]).await?;
    // A quota's usage includes the room of pods that are on their way.
    eventually("every pod to be stored and let in", || async {
        let pods = namespace.pods(Identity::Admin).list(&Default::default()).await?;
        ensure!(pods.iter().filter(|pod| !tollgate_testkit::is_gated(pod)).count() == 4);
        Ok(())
    })
    .await?;

    let mounting = with(cpu("1"), "volumes", json!([{"persistentVolumeClaim": {"claimName": "absent"}}]));
    let retagged = |replicas| {
        let spec = json!({"containers": [with(cpu("1")["containers"][0].clone(), "image", "example.invalid/app:2")]});
        with(replicated("Deployment", "web", replicas, spec), "spec/strategy/rollingUpdate/maxUnavailable", 0)
    };
    let hardened = with(web(3, "1"), "spec/template/spec/automountServiceAccountToken", false);
    let spelt_out = with(web(3, "1"), "spec/template/spec/hostNetwork", false);
    let cases: [(Vec<Value>, &str, &[&str]); 18] = [
        (vec![web(3, "0.9999"), quota(json!({"cpu": 3}))], "4", &[]),
        (vec![hardened, quota(json!({"cpu": 3}))], "4", &["web: 3 Pod Waits QuotaExceeded"]),
        (vec![spelt_out, quota(json!({"cpu": 3}))], "4", &[]),
        (vec![retagged(3)], "4", &[]),
        (vec![retagged(3), quota(json!({"cpu": 4}))], "4", &["web: 3 Pod Waits QuotaExceeded"]),
        (vec![web(3, "1"), claim("disk", "2Gi")], "4", &[]),
        (vec![with(web(0, "1"), "spec/replicas", Value::Null)], "4", &[]),
        (vec![web(6, "1")], "5", &["web: 2 Pod Waits QuotaExceeded"]),
        (vec![web(6, "1"), quota(json!({"cpu": 7}))], "7", &[]),
        (vec![web(3, "2")], "4", &["web: 3 Pod Waits QuotaExceeded"]),
        (vec![web(3, "500m")], "2500m", &[]),
        (vec![with(web(3, "2"), "spec/strategy/type", "Recreate")], "5", &["web: 1 Pod Waits QuotaExceeded"]),
        (vec![with(web(2, "2"), "spec/strategy/rollingUpdate/maxUnavailable", "50%")], "5", &[]),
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

    // The room of a replaced pod is kept, so it does not go to what waits.
    namespace.wait_held(&namespace.create(tollgate_testkit::PodBuilder::named("backlog").cpu("2")).await?).await?;
    let kubeconfig = sandbox.kubeconfig(Identity::Admin);
    let args = ["-n", namespace.name(), "--live", "--kubeconfig", &kubeconfig.to_string_lossy()];
    let report = ask(&args, &[with(retagged(3), "spec/strategy", json!({"type": "Recreate"}))]).await?;
    ensure!(report.0["fits"] == true && report.used("quota")["cpu"] == "4", "{}", report.0);
    Ok(())
}

pub async fn what_the_input_cannot_know_is_taken_from_the_cluster(sandbox: &Sandbox) -> Result<()> {
    let (namespace, stored) = limited(sandbox, "stored", &[("cpu", "9"), ("services.loadbalancers", "0")]).await?;
    stored.wait_used(&[("services.loadbalancers", "0")]).await?;
    let job_spec = |completions: u32| json!({"completions": completions, "template": {"spec": with(cpu("1"), "restartPolicy", "Never")}});
    let job = |name, completions| object("batch/v1", "Job", name, job_spec(completions));
    let service = |sort| object("v1", "Service", "front", json!({"type": sort, "ports": [{"port": 80}]}));
    let mut meshed = cpu("1");
    let proxy = with(meshed["containers"][0].clone(), "name", "proxy");
    meshed["containers"].as_array_mut().unwrap().push(proxy);
    for object in
        [replicated("Deployment", "web", 1, meshed), job("done", 0), job("nightly-29000000", 1), service("ClusterIP")]
    {
        let objects = objects_like(&namespace, &object);
        eventually("it to be created", || objects.create(object.clone())).await?;
    }
    stored.wait_used(&[("cpu", "3")]).await?;
    let jobs = objects_like(&namespace, &job("done", 0));
    eventually("the Job to end", || async {
        ensure!(jobs.get("done").await?["status"]["completionTime"].is_string(), "not yet");
        Ok(())
    })
    .await?;

    let suspended =
        object("batch/v1", "CronJob", "nightly", json!({"suspend": true, "jobTemplate": {"spec": job_spec(1)}}));
    let cases: [(Value, &str, &[&str]); 6] = [
        (replicated("Deployment", "web", 1, cpu("1")), "3", &[]),
        (replicated("Deployment", "web", 2, cpu("1")), "5", &[]),
        (job("done", 1), "3", &[]),
        (job("new", 1), "4", &[]),
        (suspended, "3", &[]),
        (service("LoadBalancer"), "3", &["front: 1 Object Refused QuotaExceeded"]),
    ];
    let kubeconfig = sandbox.kubeconfig(Identity::Admin);
    let args = ["-n", namespace.name(), "--live", "--kubeconfig", &kubeconfig.to_string_lossy()];
    for (object, used, stops) in cases {
        let report = ask(&args, std::slice::from_ref(&object)).await?;
        let is_right = report.used("quota")["cpu"] == used && report.stops("waiting") == stops;
        ensure!(is_right, "expected {used} and {stops:?} for {object}, and got {}", report.0);
    }
    Ok(())
}
