//! Which pods are held at the gate, and who may lift it.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{
    GATE, GATING_LABEL, Identity, Kind, Namespace, PodBuilder, Sandbox, eventually, gates, is_gated, refusal,
};

use crate::support::limited;

const OTHER_GATE: &str = "example.com/other";

pub async fn a_pod_waits_until_it_fits(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "fits", &[("requests.cpu", "2")]).await?;
    let first = team.create(PodBuilder::named("first").cpu("1500m")).await?;
    team.wait_released(&first).await?;
    let second = team.create(PodBuilder::named("second").cpu("1")).await?;
    let message = team.wait_held(&second).await?;
    let as_native =
        "exceeded quota: quota, requested: requests.cpu=1, used: requests.cpu=1500m, limited: requests.cpu=2";
    assert!(message.starts_with(as_native) && message.contains("short by requests.cpu=500m"), "{message}");
    quota.wait_used(&[("requests.cpu", "1500m")]).await?;

    team.delete_pod(&first).await?;
    team.wait_released(&second).await?;
    quota.wait_used(&[("requests.cpu", "1")]).await
}

pub async fn a_pod_must_fit_every_quota(sandbox: &Sandbox) -> Result<()> {
    let (team, cpu) = limited(sandbox, "several", &[("cpu", "1")]).await?;
    let memory = team.quota("memory", &[("memory", "1Gi")]).await?;
    memory.wait_status().await?;
    let pod = team.create(PodBuilder::named("both").cpu("2").memory("2Gi")).await?;
    team.wait_held(&pod).await?;

    cpu.set_hard(&[("cpu", "2")]).await?;
    cpu.wait_status().await?;
    team.wait_event(&pod, "exceeded quota: memory").await?;
    ensure!(team.is_gated(&pod).await?, "the pod passed the second quota");
    memory.delete().await?;
    team.wait_released(&pod).await?;
    cpu.wait_used(&[("cpu", "2")]).await
}

pub async fn a_free_pod_passes_an_overdrawn_quota(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "overdrawn", &[("cpu", "2")]).await?;
    team.wait_released(&team.create(PodBuilder::named("running").cpu("2")).await?).await?;
    quota.set_hard(&[("cpu", "1")]).await?;
    quota.wait_status().await?;
    team.wait_held(&team.create(PodBuilder::named("small").cpu("1m")).await?).await?;
    // Native quota would refuse the first for stating no request.
    team.wait_released(&team.create(PodBuilder::named("silent")).await?).await?;
    team.wait_released(&team.create(PodBuilder::named("zero").cpu("0").memory("1Gi")).await?).await.map(drop)
}

pub async fn only_tollgate_removes_its_gate(sandbox: &Sandbox) -> Result<()> {
    let (team, _) = limited(sandbox, "guarded", &[("pods", "0")]).await?;
    team.wait_held(&team.create(PodBuilder::named("held")).await?).await?;
    for identity in [Identity::Tenant, Identity::KubeVirt, Identity::Admin] {
        let pods = team.objects(identity, Kind::POD);
        let status = refusal(pods.patch("held", json!({"spec": {"schedulingGates": null}})).await)?;
        assert!(status.message.contains(GATE), "{identity:?}: {}", status.message);
    }
    team.objects(Identity::Tenant, Kind::POD).patch("held", json!({"metadata": {"labels": {"a": "b"}}})).await?;
    ensure!(team.is_gated("held").await?);
    Ok(())
}

pub async fn other_gates_are_left_alone(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "gates", &[("cpu", "10")]).await?;
    let pod = team.create(PodBuilder::named("gated").cpu("2").gate(OTHER_GATE)).await?;
    assert_eq!(gates(&pod), [OTHER_GATE, GATE]);
    let brings_ours = team.create(PodBuilder::named("later").cpu("1").gate(GATE)).await?;
    assert_eq!(gates(&brings_ours), [GATE]);
    team.wait_released(&brings_ours).await?;
    quota.wait_used(&[("cpu", "1")]).await?;
    assert_eq!(gates(&team.pod(&pod).await?), [OTHER_GATE, GATE]);

    let only_ours = json!({"spec": {"schedulingGates": [{"name": GATE}]}});
    team.objects(Identity::Tenant, Kind::POD).patch("gated", only_ours).await?;
    team.wait_released(&pod).await?;
    quota.wait_used(&[("cpu", "3")]).await
}

pub async fn an_ungated_namespace_is_counted_but_not_held(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.namespace("ungated", &[]).await?;
    let quota = team.quota("quota", &[("cpu", "1")]).await?;
    quota.wait_status().await?;
    assert!(!is_gated(&team.create(PodBuilder::named("big").cpu("2")).await?));
    // Nothing could stop this one later, so it counts already.
    assert_eq!(gates(&team.create(PodBuilder::named("gated").cpu("3").gate(OTHER_GATE)).await?), [OTHER_GATE]);
    quota.wait_used(&[("cpu", "5")]).await
}

pub async fn huge_amounts_do_not_overflow(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "huge", &[("memory", "20E"), ("cpu", "1")]).await?;
    for name in ["first", "second"] {
        team.wait_released(&team.create(PodBuilder::named(name).memory("8Ei")).await?).await?;
    }
    team.wait_held(&team.create(PodBuilder::named("third").memory("8Ei")).await?).await?;
    team.wait_held(&team.create(PodBuilder::named("vast").cpu("1e1000")).await?).await?;
    // Kubernetes reads 8Ei as 2^63 - 1.
    quota.wait_used(&[("memory", "18446744073709551614"), ("cpu", "0")]).await?;

    quota.set_hard(&[("memory", "1e1000")]).await?;
    team.wait_released("third").await.map(drop)
}

/// Changes the whole cluster, so it runs alone.
pub async fn the_namespace_selector_changes_live(sandbox: &Sandbox) -> Result<()> {
    let (labelled, _) = limited(sandbox, "labelled", &[("pods", "0")]).await?;
    let gold = sandbox.namespace("gold", &[("tier", "gold")]).await?;
    let bare = sandbox.namespace("bare", &[]).await?;
    labelled.wait_held(&labelled.create(PodBuilder::named("waiting")).await?).await?;

    let selector = json!({"matchLabels": {"tier": "gold"}});
    sandbox.patch_aaq(json!({"namespaceSelector": selector})).await?;
    gold.wait_gating().await?;
    wait_ungated(&labelled).await?;
    labelled.wait_released("waiting").await?;
    let registered = sandbox.objects(Kind::MUTATING_WEBHOOKS).get("gating-mutator").await?;
    assert_eq!(registered["webhooks"][0]["namespaceSelector"], selector);

    sandbox.patch_aaq(json!({"namespaceSelector": {"matchLabels": null}})).await?;
    bare.wait_gating().await?;
    for exempt in ["kube-system", "aaq"] {
        ensure!(!sandbox.namespace_named(exempt, &[]).await?.is_gating().await?, "{exempt} is gated");
    }

    sandbox.patch_aaq(json!({"namespaceSelector": null})).await?;
    wait_ungated(&bare).await?;
    labelled.wait_held(&labelled.create(PodBuilder::named("again")).await?).await?;
    labelled.set_label(GATING_LABEL, None).await?;
    labelled.wait_released("again").await.map(drop)
}

async fn wait_ungated(namespace: &Namespace) -> Result<()> {
    eventually(&format!("gating to end in {}", namespace.name()), || async {
        ensure!(!namespace.is_gating().await?, "a dry run came back with the gate");
        Ok(())
    })
    .await
}
