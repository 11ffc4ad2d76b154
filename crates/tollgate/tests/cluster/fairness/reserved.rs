//! Room that was reserved for a pod which never comes.

use super::neighbours::check_served;
use crate::common::program::{BINARY, stdout};
use crate::fixtures::Plain;
use crate::support::limited;
use anyhow::{Result, ensure};
use serde_json::json;
use std::time::Duration;
use tollgate_testkit::{
    Identity, Mischief, Neighbours, PodBuilder, Registration, Verdict, Webhook, eventually, wait_for,
};

/// Before a reservation has run out.
const SOON: Duration = Duration::from_secs(20);

pub async fn retries_of_a_refused_pod_reserve_room_once_and_that_shows(plain: &Plain) -> Result<()> {
    let check = async |mischief| {
        let neighbours = Neighbours::settle(plain, 8, &[mischief], 100).await?;
        neighbours.during(mischief, check_served(&neighbours)).await?;
        eventually("the status to show it", || async {
            let status = neighbours.shared.get().await?["status"].take();
            ensure!(status["reserved"] == json!({"requests.cpu": "1"}), "{status}");
            Ok(())
        })
        .await?;
        let quiet = &neighbours.quiet;
        quiet.quota("own", &[("requests.cpu", "8")]).await?.wait_status().await?;
        quiet.create(PodBuilder::named("whole").cpu("8")).await?;
        quiet.wait_event("whole", "requests.cpu=1 of that use is reserved").await?;
        let told =
            stdout(plain.command(BINARY, Identity::Admin).args(["explain", "pod/whole", "-v", "-n", quiet.name()]))
                .await?;
        ensure!(told.contains("0 + 1 reserved"), "{told}");
        neighbours.tidy(mischief).await
    };
    tokio::try_join!(check(Mischief::RefusedByPodSecurity), check(Mischief::RefusedByWebhook)).map(drop)
}

/// Unless the webhook also switches the token off, Kubernetes adds it anew, under another name.
pub async fn a_pod_whose_token_is_removed_does_not_wait_behind_itself(plain: &Plain) -> Result<()> {
    let check = async |switches_off: bool, reinvocation: &str| {
        let (team, quota) = limited(plain, "tokenless", &[("pods", "1")]).await?;
        let webhook = Webhook::start(plain, move |request| {
            let off = json!({"op": "add", "path": "/spec/automountServiceAccountToken", "value": false});
            std::future::ready(Verdict::Patch(
                Mischief::without_token(&request).into_iter().chain(switches_off.then_some(off)).collect(),
            ))
        })
        .await?;
        let registration =
            Registration::mutating(team.name()).only_in(&team).merge(json!({"reinvocationPolicy": reinvocation}));
        webhook.register(plain, &registration).await?;
        wait_for("the pod to start", SOON, || async {
            if team.objects(Identity::Admin, tollgate_testkit::Kind::POD).list().await?.is_empty() {
                team.create(PodBuilder::generated("pod-")).await?;
            }
            quota.check_used(&[("pods", "1")]).await?;
            ensure!(team.released().await?.len() == 1, "it waits");
            Ok(())
        })
        .await
    };
    tokio::try_join!(check(true, "Never"), check(false, "Never"), check(false, "IfNeeded")).map(drop)
}
