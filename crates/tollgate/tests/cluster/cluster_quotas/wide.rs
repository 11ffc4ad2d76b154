//! One quota over many namespaces.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::time::sleep;
use tollgate_testkit::{
    FaultProxy, GATING_LABEL, Kind, Objects, PodBuilder, Quota, Requests, Sandbox, TEAM_LABEL, Tollgate,
    TollgateOptions, eventually, holds_for, map, wait_for,
};

use super::reading::{COPY_BOUND, copies, parts, wait_copies};
use crate::support::{BINARY, enable_cluster_quotas};

/// The most namespaces that are all listed.
const UNTRIMMED: usize = 100;
const LIST_BOUND: Duration = Duration::from_secs(5);
/// etcd's default limit on a request.
const OBJECT_SIZE_LIMIT: usize = 1536 << 10;

pub async fn is_whole_up_to_100_namespaces_and_trimmed_at_120() -> Result<()> {
    let wide = Wide::start().await?;
    let quota = wide.quota_over(UNTRIMMED).await?;
    wide.lists_every_namespace(&quota).await?;

    wide.add(UNTRIMMED..120).await?;
    wide.lists_only_usage(&quota, 120).await?;
    wide.one_pod_costs_few_writes(&quota).await?;

    for name in (UNTRIMMED..120).map(name) {
        wide.sandbox.objects(Kind::NAMESPACE).patch(&name, json!({"metadata": {"labels": {TEAM_LABEL: null}}})).await?;
    }
    wait_copies(&wide.sandbox, &quota, &names(UNTRIMMED)).await?;
    check_whole(&quota.get().await?)
}

pub async fn spans_1000_namespaces() -> Result<()> {
    let wide = Wide::start().await?;
    let quota = wide.quota_over(1000).await?;
    wide.add_pod(0).await?;
    wide.lists_only_usage(&quota, 1000).await?;
    wide.one_pod_costs_few_writes(&quota).await?;

    // With usage everywhere and many limits, the list alone would pass the size limit.
    let devices: Vec<_> = (0..40).map(|index| format!("requests.devices.example.com/model-{index}")).collect();
    quota.set_hard(&devices.iter().map(|device| (device.as_str(), "1")).collect::<Vec<_>>()).await?;
    stream::iter(2..1000).map(|index| wide.add_pod(index)).buffer_unordered(4).try_collect::<()>().await?;
    quota.wait_status().await?;
    quota.wait_used(&[("pods", "1000")]).await?;
    let size = quota.get().await?.to_string().len();
    ensure!(size < OBJECT_SIZE_LIMIT, "the quota takes {size} bytes");

    let namespace = wide.sandbox.namespace_named(&name(999), &LABELS).await?;
    namespace.wait_held(&namespace.create(PodBuilder::named("over")).await?).await.map(drop)
}

const LABELS: [(&str, &str); 2] = [(GATING_LABEL, "true"), (TEAM_LABEL, "wide")];

fn name(index: usize) -> String {
    format!("wide-{index:04}")
}

fn names(count: usize) -> Vec<String> {
    (0..count).map(name).collect()
}

fn check_whole(quota: &Value) -> Result<()> {
    let listed = parts(quota, "pods")?;
    ensure!(listed.keys().eq(&names(UNTRIMMED)), "{} namespaces are listed", listed.len());
    ensure!(quota["status"]["trimmed"].is_null(), "it says {}", quota["status"]["trimmed"]);
    Ok(())
}

struct Wide {
    _tollgate: Tollgate,
    /// Only counts requests.
    proxy: FaultProxy,
    sandbox: Sandbox,
}

impl Wide {
    async fn start() -> Result<Self> {
        let sandbox = crate::support::sandbox().await?;
        let proxy = FaultProxy::start(&sandbox).await?;
        let options = TollgateOptions { api_server_url: Some(proxy.url()), ..Default::default() };
        let tollgate = Tollgate::start(&sandbox, BINARY, options).await?;
        enable_cluster_quotas(&sandbox).await?;
        Ok(Self { _tollgate: tollgate, proxy, sandbox })
    }

    async fn add(&self, indexes: Range<usize>) -> Result<()> {
        let namespaces = self.sandbox.objects(Kind::NAMESPACE);
        let labelled = json!({"metadata": {"labels": map(&LABELS)}});
        let add = async |index| namespaces.apply(&name(index), labelled.clone()).await.map(drop);
        stream::iter(indexes).map(add).buffer_unordered(8).try_collect().await
    }

    async fn add_pod(&self, index: usize) -> Result<()> {
        let pods = Objects::namespaced(&self.sandbox.admin(), Kind::POD, &name(index));
        // A new namespace lacks its service account for a moment.
        eventually("a pod to be accepted", || pods.create(PodBuilder::named("pod").json())).await.map(drop)
    }

    async fn quota_over(&self, count: usize) -> Result<Quota> {
        self.add(0..count).await?;
        self.sandbox.cluster_quota("wide", &[(TEAM_LABEL, "wide")], &[("pods", "1000"), ("requests.cpu", "8")]).await
    }

    /// Leaves a pod in the first namespace.
    async fn lists_every_namespace(&self, quota: &Quota) -> Result<()> {
        wait_for("every namespace to be listed", LIST_BOUND, || async { check_whole(&quota.get().await?) }).await?;
        self.add_pod(0).await?;
        wait_for("the pod to be listed", LIST_BOUND, || async {
            ensure!(parts(&quota.get().await?, "pods")?.get(&name(0)) == Some(&1), "it is not");
            Ok(())
        })
        .await?;
        wait_copies(&self.sandbox, quota, &names(UNTRIMMED)).await
    }

    async fn lists_only_usage(&self, quota: &Quota, count: usize) -> Result<()> {
        let patience = COPY_BOUND * count.div_ceil(500) as u32;
        wait_for("the status and every copy to be trimmed", patience, || async {
            let original = quota.get().await?;
            ensure!(
                parts(&original, "pods")? == [(name(0), 1)].into(),
                "status {:.300}",
                original["status"].to_string()
            );
            ensure!(original["status"]["trimmed"].is_string(), "the status does not say that it is trimmed");
            // Listing so many is costly.
            sleep(Duration::from_secs(1)).await;
            let copies = copies(&self.sandbox, quota).await?;
            ensure!(copies.keys().eq(&names(count)), "there are {} copies", copies.len());
            for (namespace, copy) in copies {
                let own = [(namespace.clone(), i128::from(namespace == name(0)))].into();
                ensure!(parts(&copy, "pods")? == own, "the copy in {namespace} lists other usage than its own");
                ensure!(copy["spec"] == original["spec"] && copy["status"]["trimmed"].is_string(), "{copy}");
            }
            Ok(())
        })
        .await
    }

    /// Leaves a pod in the second namespace.
    async fn one_pod_costs_few_writes(&self, quota: &Quota) -> Result<()> {
        let copy_writes = || self.proxy.seen(Requests::writes().of(Kind::AACRQ.plural));
        self.proxy.clear_log();
        self.add_pod(1).await?;
        let copies = Objects::namespaced(&self.sandbox.admin(), Kind::AACRQ, &name(1));
        wait_for("the pod's own copy to show it", COPY_BOUND, || async {
            let copy = copies.get(quota.name()).await?;
            ensure!(parts(&copy, "pods")? == [(name(1), 1)].into(), "{}", copy["status"]);
            ensure!(copy["status"]["total"]["used"]["pods"] == "2", "{}", copy["status"]);
            Ok(())
        })
        .await?;
        holds_for("few copies have been written", Duration::from_secs(5), || async {
            ensure!(copy_writes().len() <= 3, "there were {} writes", copy_writes().len());
            Ok(())
        })
        .await
    }
}
