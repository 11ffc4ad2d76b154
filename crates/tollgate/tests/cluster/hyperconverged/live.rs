//! Keeping the `AAQ` on a real API server, with no rights but those that are asked for.

use super::{DEFINITION, serve};
use crate::common::hyperconverged::{AAQ, NAME, defaults, everything, from_file, source};
use crate::common::program::manifests;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::time::Duration;
use tollgate_install::hyperconverged::{keep, rules};
use tollgate_kube::{Access, Cluster};
use tollgate_testkit::{FaultProxy, Identity, Kind, Objects, Requests, Sandbox, eventually, holds_for};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const EVENT: Kind = Kind::new("v1", "Event", "events");

struct Rig {
    sandbox: Sandbox,
    proxy: FaultProxy,
    aaqs: Objects,
}

impl Rig {
    async fn wait_spec(&self, spec: &Value) -> Result<Value> {
        eventually("the AAQ to be derived", || async {
            let aaq = self.aaqs.get(AAQ).await?;
            ensure!(aaq["spec"] == *spec && aaq["metadata"]["labels"][MANAGED_BY] == "tollgate", "{aaq}");
            Ok(aaq)
        })
        .await
    }

    async fn wait_warning(&self, text: &str) -> Result<()> {
        let events = Objects::namespaced(&self.sandbox.admin(), EVENT, NAME);
        eventually(&format!("a warning with {text:?}"), || async {
            let messages: Vec<_> = events.list().await?.iter().map(|event| event["message"].to_string()).collect();
            ensure!(messages.iter().any(|message| message.contains(text)), "{messages:?}");
            Ok(())
        })
        .await
    }

    /// Makes a change, waits for the pass that it causes, and checks that this writes nothing.
    async fn writes_nothing_after<T>(&self, change: impl Future<Output = Result<T>>) -> Result<()> {
        self.proxy.clear_log();
        change.await?;
        let passes = || self.proxy.seen(Requests::reads().of("aaqs"));
        eventually("a pass", || async { passes().pop().context("none yet") }).await?;
        holds_for("nothing is written", Duration::from_millis(500), || async {
            let writes = self.proxy.seen(Requests::writes());
            ensure!(writes.is_empty(), "{writes:?}");
            Ok(())
        })
        .await
    }

    async fn annotate(&self, key: &str, value: &str) -> Result<Value> {
        self.aaqs.patch(AAQ, json!({"metadata": {"annotations": {key: value}}})).await
    }
}

pub async fn the_aaq_follows_the_hyperconverged() -> Result<()> {
    let sandbox = Sandbox::start().await?;
    sandbox.set_rules(Identity::Tollgate, json!(rules())).await?;
    let proxy = FaultProxy::start(&sandbox).await?;
    let kubeconfig = Some(sandbox.kubeconfig_via(Identity::Tollgate, &proxy.url())?);
    let cluster = Cluster::connect(&Access { kubeconfig, context: None }).await?;
    // It starts before either CRD exists.
    let keeper = tokio::spawn(async move { keep(&cluster, "aaq").await });
    sandbox.apply(&manifests(&["--crds-only"])?).await?;
    for namespace in [NAME, "aaq", "tenant"] {
        sandbox.namespace_named(namespace, &[]).await?;
    }
    let rig = Rig { aaqs: sandbox.objects(Kind::AAQ), sandbox, proxy };
    eventually("the AAQ to be served", || rig.aaqs.list()).await?;

    let hco = serve(&rig.sandbox, "v1beta1", NAME).await?;
    only_an_administrator_switches_it_on(&rig, &hco).await.context("switching on")?;
    drift_is_repaired(&rig, &hco).await.context("drift")?;
    doubt_changes_nothing(&rig, &hco).await.context("doubt")?;
    others_are_not_fought(&rig, &hco).await.context("others")?;
    it_goes_with_its_source(&rig, &hco).await.context("deletion")?;
    v1_gives_what_is_printed_offline(&rig).await.context("v1")?;
    keeper.abort();
    Ok(())
}

fn switched(on: bool) -> Value {
    json!({"spec": {"enableApplicationAwareQuota": on}})
}

async fn only_an_administrator_switches_it_on(rig: &Rig, hco: &Objects) -> Result<()> {
    let tenants = serve(&rig.sandbox, "v1beta1", "tenant").await?;
    rig.writes_nothing_after(tenants.apply(NAME, switched(true))).await?;
    hco.apply("another-name", switched(true)).await?;
    rig.writes_nothing_after(hco.apply(NAME, json!({"spec": {}}))).await?;
    hco.apply(NAME, switched(true)).await?;
    rig.wait_spec(&defaults()).await.map(drop)
}

async fn drift_is_repaired(rig: &Rig, hco: &Objects) -> Result<()> {
    rig.writes_nothing_after(rig.annotate("tollgate.dev/suspended", "*")).await?;
    let edit = json!({"metadata": {"labels": {"team": "a"}}, "spec": {"namespaceSelector": {}, "priorityClass": "x"}});
    rig.aaqs.patch(AAQ, edit).await?;
    let repaired = rig.wait_spec(&defaults()).await?;
    assert_eq!(repaired["metadata"]["annotations"]["tollgate.dev/suspended"], "*");
    assert_eq!(repaired["metadata"]["labels"]["team"], "a");

    let [_, v1beta1, derived] = everything();
    hco.apply(NAME, json!({"spec": v1beta1})).await?;
    rig.wait_spec(&derived).await?;
    rig.writes_nothing_after(rig.aaqs.patch_status(AAQ, json!({"phase": "Deployed"}))).await?;

    // One that is being deleted is left to finish, and then made again.
    rig.aaqs.patch(AAQ, json!({"metadata": {"finalizers": ["operator.aaq.kubevirt.io"]}})).await?;
    rig.aaqs.delete(AAQ).await?;
    rig.writes_nothing_after(hco.apply(NAME, switched(true))).await?;
    rig.aaqs.patch(AAQ, json!({"metadata": {"finalizers": null}})).await?;
    assert_ne!(rig.wait_spec(&defaults()).await?["metadata"]["uid"], repaired["metadata"]["uid"]);
    Ok(())
}

async fn doubt_changes_nothing(rig: &Rig, hco: &Objects) -> Result<()> {
    let before = rig.aaqs.get(AAQ).await?;
    hco.patch(NAME, json!({"spec": {"enableApplicationAwareQuota": "no"}})).await?;
    rig.wait_warning("spec.enableApplicationAwareQuota: invalid type").await?;
    let rival = serve(&rig.sandbox, "v1beta1", "aaq").await?;
    rival.apply(NAME, switched(false)).await?;
    rig.wait_warning("delete all but one").await?;
    assert_eq!(rig.aaqs.get(AAQ).await?, before);
    // The warning is not repeated.
    rig.writes_nothing_after(hco.apply(NAME, switched(true))).await?;
    rig.writes_nothing_after(rival.delete(NAME)).await
}

async fn others_are_not_fought(rig: &Rig, hco: &Objects) -> Result<()> {
    let taken = json!({"metadata": {"labels": {MANAGED_BY: "hco-operator"}}, "spec": {"priorityClass": "hcos"}});
    let before = rig.aaqs.patch(AAQ, taken).await?;
    rig.wait_warning("HCO manages").await?;
    rig.writes_nothing_after(hco.apply(NAME, switched(false))).await?;
    rig.writes_nothing_after(hco.apply(NAME, switched(true))).await?;
    assert_eq!(rig.aaqs.get(AAQ).await?, before);
    rig.aaqs.patch(AAQ, json!({"metadata": {"labels": {MANAGED_BY: null}}})).await?;
    rig.wait_spec(&defaults()).await?;

    hco.apply(NAME, switched(false)).await?;
    rig.aaqs.wait_gone(AAQ).await?;
    rig.writes_nothing_after(rig.aaqs.apply("aaq", json!({"spec": {}}))).await?;
    hco.apply(NAME, switched(true)).await?;
    rig.wait_warning("only one may exist").await?;
    assert_eq!(rig.aaqs.list().await?.len(), 1);
    rig.aaqs.delete("aaq").await?;
    rig.wait_spec(&defaults()).await.map(drop)
}

async fn it_goes_with_its_source(rig: &Rig, hco: &Objects) -> Result<()> {
    hco.patch(NAME, json!({"metadata": {"finalizers": ["kubevirt.io/hyperconverged"]}})).await?;
    hco.delete(NAME).await?;
    rig.aaqs.wait_gone(AAQ).await?;
    hco.patch(NAME, json!({"metadata": {"finalizers": null}})).await?;

    hco.apply(NAME, switched(true)).await?;
    rig.wait_spec(&defaults()).await?;
    let definitions = rig.sandbox.objects(Kind::CRD);
    definitions.delete(DEFINITION).await?;
    definitions.wait_gone(DEFINITION).await?;
    rig.aaqs.wait_gone(AAQ).await
}

async fn v1_gives_what_is_printed_offline(rig: &Rig) -> Result<()> {
    let [v1, _, derived] = everything();
    rig.writes_nothing_after(serve(&rig.sandbox, "v1", NAME)).await?;
    serve(&rig.sandbox, "v1", NAME).await?.apply(NAME, json!({"spec": v1})).await?;
    rig.wait_spec(&derived).await?;
    // It would conflict, or be repaired, if kubectl read any value differently.
    let printed = from_file(source("v1", v1).to_string())?;
    rig.writes_nothing_after(rig.sandbox.apply(&printed)).await
}
