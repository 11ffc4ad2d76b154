//! The control plane, its identities, and running a replica.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use tollgate_testkit::{
    Identity, Kind, Objects, PodBuilder, Sandbox, Tollgate, TollgateOptions, eventually, holds_for, refusal, wait_for,
};

pub async fn the_control_plane_enforces_rbac_runs_controllers_and_restarts(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.namespace("team", &[]).await?;

    let pod = team.create(PodBuilder::named("app").cpu("1500m").padded()).await?;
    assert!(json!(pod.spec).to_string().len() > 4000);
    assert_eq!(team.objects(Identity::Viewer, Kind::POD).list().await?.len(), 1);
    assert_eq!(refusal(team.create_as(Identity::Viewer, PodBuilder::named("no")).await)?.code, 403);
    assert_eq!(refusal(team.pods(Identity::Nobody).get("app").await)?.code, 403);
    let elsewhere = sandbox.kubectl(Identity::Tenant, &["-n", "default", "get", "pods"]).await?;
    assert!(elsewhere.stderr.contains("User \"tenant\" cannot list"), "{elsewhere:?}");
    let whoami = sandbox.kubectl(Identity::KubeVirt, &["auth", "whoami"]).await?;
    assert!(whoami.stdout.contains(Identity::KubeVirt.user()), "{whoami:?}");
    let someone = Objects::cluster(&sandbox.impersonate("someone")?, SELF_REVIEW).create(json!({})).await?;
    assert_eq!(someone["status"]["userInfo"]["username"], "someone");

    team.objects(Identity::Tollgate, Kind::CONFIG_MAP).list().await?;
    sandbox
        .set_rules(Identity::Tollgate, json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]))
        .await?;
    team.pods(Identity::Tollgate).get("app").await?;
    assert_eq!(refusal(team.objects(Identity::Tollgate, Kind::CONFIG_MAP).list().await)?.code, 403);

    let quota = team.native_quota("native", json!({"hard": {"requests.cpu": "2"}})).await?;
    quota.wait_used(&[("requests.cpu", "1.5")]).await?;
    assert!(refusal(team.create(PodBuilder::named("big").cpu("1")).await)?.message.contains("exceeded quota"));
    team.wait_event(&pod, "no nodes available").await?;
    quota.delete().await?;

    let deprecated =
        PodBuilder::named("old").spec(json!({"nodeSelector": {"beta.kubernetes.io/os": "linux"}})).cpu("1m");
    let (_, warnings) = team.objects(Identity::Tenant, Kind::POD).apply_with_warnings("old", deprecated.json()).await?;
    assert!(warnings[0].ends_with("use \"kubernetes.io/os\" instead"), "{warnings:?}");

    let other = sandbox.namespace("other", &[]).await?;
    assert!(!other.is_gating().await?);
    let args = ["-n", other.name(), "create", "deployment", "web", "--image=none", "--replicas=2"];
    assert!(sandbox.kubectl(Identity::Tenant, &args).await?.status.success());
    let count_is = async |count: usize| {
        let pods = other.released().await?;
        ensure!(pods.len() == count, "{pods:?}");
        Ok(())
    };
    eventually("the deployment's pods", || count_is(2)).await?;
    sandbox.kubectl(Identity::Tenant, &["-n", other.name(), "delete", "deployment", "web"]).await?;
    eventually("garbage collection", || count_is(0)).await?;

    let creates = sandbox
        .metrics()
        .await?
        .sum("apiserver_request_total", &[("resource", "pods"), ("verb", "POST"), ("code", "201")]);
    assert!(creates >= 3.0, "{creates}");

    sandbox.restart_api_server().await?;
    assert_eq!(team.pod(&pod).await?.metadata.uid, pod.metadata.uid);

    // kubectl has no flag called `--listen`, so it stands in for a replica that cannot start.
    let Err(error) = Tollgate::start(sandbox, &sandbox.binaries().kubectl, TollgateOptions::default()).await else {
        bail!("it became ready");
    };
    assert!(error.to_string().contains("unknown flag: --listen"), "{error}");
    Ok(())
}

const SELF_REVIEW: Kind = Kind::new("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews");

pub async fn a_failed_wait_says_what_it_saw() -> Result<()> {
    let never = || async { Err::<(), _>(anyhow::anyhow!("two pods")) };
    let error = wait_for("three pods", Duration::from_millis(20), never).await.unwrap_err();
    assert_eq!(error.to_string(), "waited 20ms for three pods; last saw: two pods");
    assert!(holds_for("there are three", Duration::from_secs(1), never).await.is_err());
    Ok(())
}
