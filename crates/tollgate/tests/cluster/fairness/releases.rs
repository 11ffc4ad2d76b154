//! Another product's webhook keeps a gate from being removed.

use super::neighbours::check_served;
use crate::fixtures::Plain;
use crate::support::limited;
use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{GATE, Identity, Kind, Mischief, Named, Neighbours, PodBuilder, Registration, Verdict, Webhook};

pub async fn a_webhook_that_is_down_holds_no_room_and_is_named(plain: &Plain) -> Result<()> {
    const DOWN: Mischief = Mischief::WebhookDownForLargePods;
    let neighbours = Neighbours::settle(plain, 8, &[DOWN], 100).await?;
    neighbours.during(DOWN, check_served(&neighbours)).await?;
    let noisy = neighbours.noisy(DOWN)?;
    for pod in noisy.objects(Identity::Admin, Kind::POD).list().await? {
        let event = noisy.wait_event(pod.object_name(), r#"failed calling webhook "noisy-"#).await?;
        ensure!(event.reason.as_deref() == Some("ReleaseRefused"), "{event:?}");
    }
    neighbours.mend(plain, DOWN).await?;
    neighbours.shared.wait_used(&[("requests.cpu", "8")]).await
}

pub async fn a_release_that_a_webhook_undoes_or_calls_outdated_is_tried_again(plain: &Plain) -> Result<()> {
    let check = async |verdict: Verdict, told: &str| {
        let (team, quota) = limited(plain, "denied", &[("pods", "0")]).await?;
        let webhook = Webhook::start(plain, move |_| std::future::ready(verdict.clone())).await?;
        let registration = Registration::mutating(team.name()).on(&["UPDATE"], &["pods"]).only_in(&team);
        webhook.register(plain, &registration).await?;
        team.create(PodBuilder::named("pod")).await?;
        quota.set_hard(&[("pods", "1")]).await?;
        team.wait_event("pod", told).await?;
        webhook.unregister(plain, &registration).await?;
        team.wait_released("pod").await.map(drop)
    };
    let gate_again = json!([{"op": "add", "path": "/spec/schedulingGates", "value": [{"name": GATE}]}]);
    tokio::try_join!(
        check(Verdict::DenyAs(409), "denied the request"),
        check(Verdict::DenyAs(404), "denied the request"),
        check(Verdict::Patch(gate_again), "puts the gate back"),
    )
    .map(drop)
}
