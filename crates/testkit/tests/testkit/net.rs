//! The fault proxy, the webhook fixture and the balancer.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{WatchEvent, WatchParams};
use serde_json::json;
use tollgate_testkit::{
    Background, Balancer, Fault, FaultProxy, Identity, Kind, Objects, PodBuilder, Port, Registration, Requests,
    Sandbox, Verdict, Webhook, eventually, refusal,
};

const MOMENT: Duration = Duration::from_millis(200);

/// Describes what a watch gives next.
async fn next(watch: &mut (impl Stream<Item = kube::Result<WatchEvent<ConfigMap>>> + Unpin)) -> String {
    match watch.next().await {
        Some(Ok(WatchEvent::Added(map))) => map.metadata.name.unwrap_or_default(),
        Some(Ok(WatchEvent::Error(status))) => status.code.to_string(),
        Some(Ok(other)) => format!("{other:?}"),
        Some(Err(_)) | None => "closed".into(),
    }
}

pub async fn the_proxy_faults_requests_and_watches(sandbox: &Sandbox) -> Result<()> {
    let proxy = FaultProxy::start(sandbox).await?;
    let client = sandbox.client_via(Identity::Tollgate, &proxy.url())?;
    let maps = Objects::namespaced(&client, Kind::CONFIG_MAP, "default");
    let direct = Objects::namespaced(&sandbox.admin(), Kind::CONFIG_MAP, "default");
    let writes = || Requests::writes().of("configmaps");

    proxy.inject_times(writes(), Fault::Drop, 1);
    assert!(maps.apply("dropped", json!({})).await.is_err());
    assert!(maps.get_opt("dropped").await?.is_none());

    proxy.inject_times(writes(), Fault::LoseReply, 1);
    assert!(maps.apply("lost", json!({})).await.is_err());
    maps.get("lost").await?;

    let hold = proxy.inject(writes(), Fault::Hold);
    let sender = maps.clone();
    let caller = Background::spawn(async move { drop(sender.apply("late", json!({})).await) });
    hold.wait_hit().await?;
    drop(caller);
    proxy.drop_connections();
    assert!(direct.get_opt("late").await?.is_none());
    hold.ungate();
    eventually("the held write", || async {
        let statuses: Vec<_> = proxy.seen(writes()).iter().map(|seen| seen.status).collect();
        ensure!(statuses == [None, Some(201), Some(201)], "{statuses:?}");
        Ok(())
    })
    .await?;

    proxy.inject(Requests::reads(), Fault::Throttle);
    assert_eq!(refusal(maps.list().await)?.code, 429);
    proxy.heal();
    for fault in [Fault::DelayRequest(MOMENT), Fault::DelayReply(MOMENT)] {
        proxy.inject_times(Requests::all(), fault, 1);
        let start = Instant::now();
        maps.get("late").await?;
        assert!(start.elapsed() >= MOMENT);
    }

    let api = Api::<ConfigMap>::namespaced(client, "default");
    let version = direct.get("late").await?["metadata"]["resourceVersion"].take();
    let open = async || api.watch(&WatchParams::default(), version.as_str().unwrap()).await.map(Box::pin);
    let mut watch = open().await?;
    let stall = proxy.inject(Requests::watches().of("configmaps"), Fault::Stall);
    direct.apply("stalled", json!({})).await?;
    stall.wait_hit().await?;
    assert!(tokio::time::timeout(MOMENT, next(&mut watch)).await.is_err());
    stall.ungate();
    assert_eq!(next(&mut watch).await, "stalled");

    assert_eq!(proxy.expire_watches(Requests::all().of("pods")), 0);
    assert_eq!(proxy.expire_watches(Requests::all()), 1);
    assert_eq!(next(&mut watch).await, "410");
    proxy.inject_times(Requests::all(), Fault::Expire, 1);
    assert_eq!(next(&mut open().await?).await, "410");

    let mut watch = open().await?;
    assert_eq!(next(&mut watch).await, "stalled");
    assert_eq!(proxy.cut_watches(Requests::all()), 1);
    assert_eq!(next(&mut watch).await, "closed");
    Ok(())
}

pub async fn webhooks_patch_and_deny_also_behind_the_balancer(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.namespace("team", &[]).await?;

    let labeller = Webhook::start(sandbox, |request| async move {
        Verdict::Patch(
            json!([{"op": "add", "path": "/metadata/labels", "value": {"by": request["userInfo"]["username"]}}]),
        )
    })
    .await?;
    labeller.register(sandbox, &Registration::mutating("labeller").only_in(&team)).await?;
    let pod = team.create(PodBuilder::generated("app-")).await?;
    assert_eq!(json!(pod.metadata.labels), json!({"by": "tenant"}));
    assert_eq!(labeller.calls(), 1);

    let denying = Webhook::start(sandbox, |_| async { Verdict::Deny("not today".into()) }).await?;
    let (dead, balancer) = (Port::reserve()?, Balancer::start().await?);
    balancer.set_endpoints([dead.address(), denying.address()]);
    let registration = Registration::validating("denying");
    denying.register_at(sandbox, &registration, &balancer.url()).await?;
    assert!(refusal(team.create(PodBuilder::generated("app-")).await)?.message.contains("not today"));

    let allowing = Webhook::allowing(sandbox).await?;
    balancer.set_endpoints([allowing.address()]);
    balancer.drop_connections();
    eventually("the new endpoint to answer", || team.create(PodBuilder::generated("app-"))).await?;
    assert_eq!(allowing.calls(), 1);

    denying.unregister(sandbox, &registration).await?;
    team.create(PodBuilder::generated("app-")).await?;
    assert_eq!(allowing.calls(), 1);
    Ok(())
}
