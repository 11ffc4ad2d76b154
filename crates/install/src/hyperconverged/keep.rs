//! Carries out the plan whenever its inputs change. Watches only wake it: each pass reads live.

use super::plan::{Step, meta, namespaces, plan};
use super::{AAQ_NAME, GROUP, KIND, SOURCE_NAME};
use http::StatusCode;
use k8s_openapi::api::rbac::v1::PolicyRule;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::de::IgnoredAny;
use serde_json::Value;
use std::time::Duration;
use tokio::sync::{Notify, watch};
use tollgate_api::kind::Kind;
use tollgate_api::rbac::{READ, rule, rule_for, rule_on};
use tollgate_api::view::decode;
use tollgate_api::view::meta::Head;
use tollgate_core::error::FieldError;
use tollgate_core::ids::ObjectRef;
use tollgate_kube::backoff::Backoff;
use tollgate_kube::watch::{Feed, Watch};
use tollgate_kube::{ApiError, Cluster, Source, events};

const PLURAL: &str = "hyperconvergeds";
const DEFINITION: &str = "hyperconvergeds.hco.kubevirt.io";
const VERSIONS: [&str; 2] = ["v1", "v1beta1"];

/// The cluster-wide RBAC rules that [`keep`] needs.
pub fn rules() -> Vec<PolicyRule> {
    vec![
        rule_on(GROUP, &[PLURAL], &[SOURCE_NAME], READ),
        rule_for(Kind::CRD, &[DEFINITION], READ),
        rule(Kind::AAQ, &["list", "watch", "create"]),
        rule_for(Kind::AAQ, &[AAQ_NAME], &["update", "delete"]),
        rule(Kind::EVENT, &["create"]),
    ]
}

/// Keeps the `AAQ` as the `HyperConverged` object says. `namespace` is Tollgate's own. It never ends.
pub async fn keep(cluster: &Cluster, namespace: &str) {
    let changed = Notify::new();
    let (served, mut to_watch) = watch::channel(None);
    let wake_on = async |source: Source| Watch::new(source.metadata()).run(cluster, &mut Waker(&changed)).await;
    let sources = async {
        loop {
            let kind: Option<Kind> = *to_watch.borrow_and_update();
            let watching = async {
                match kind {
                    Some(kind) => wake_on(Source::of(kind).named(SOURCE_NAME).optional()).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                () = watching => {}
                _ = to_watch.changed() => {}
            }
        }
    };
    let passes = async {
        let mut keeper = Keeper { cluster, namespace, served, refused: None };
        let mut backoff = Backoff::up_to(Duration::from_secs(10));
        loop {
            match keeper.pass().await {
                Ok(()) => {
                    backoff.reset();
                    changed.notified().await;
                }
                Err(error) => {
                    if !error.is_outdated() {
                        tracing::warn!(%error, "cannot derive the AAQ from the HyperConverged; retrying");
                    }
                    let _ = tokio::time::timeout(backoff.pause(), changed.notified()).await;
                }
            }
        }
    };
    let (definition, installation) = (Source::of(Kind::CRD).named(DEFINITION), Source::of(Kind::AAQ).optional());
    tokio::join!(wake_on(definition), wake_on(installation), sources, passes);
}

struct Waker<'a>(&'a Notify);

impl Feed for Waker<'_> {
    fn apply(&mut self, json: &str) -> Result<ObjectRef, FieldError> {
        self.0.notify_one();
        Ok(decode::<Head>(json)?.metadata.id())
    }

    fn remove(&mut self, _: &ObjectRef) {
        self.0.notify_one();
    }
}

struct Keeper<'a> {
    cluster: &'a Cluster,
    namespace: &'a str,
    /// The version in which to watch the source.
    served: watch::Sender<Option<Kind>>,
    /// The refusal in force, which has been told already.
    refused: Option<String>,
}

impl Keeper<'_> {
    async fn pass(&mut self) -> Result<(), ApiError> {
        let cluster = self.cluster;
        let sources = self.sources().await?;
        let installations: Vec<Value> = cluster.list(Kind::AAQ, "", "").await?;
        let written = match plan(&sources, &installations) {
            Step::Nothing => Ok(()),
            Step::Create(object) => {
                tracing::info!(name = AAQ_NAME, "creating the AAQ that the HyperConverged asks for");
                cluster.create::<IgnoredAny>(Kind::AAQ, "", &object).await.map(drop)
            }
            Step::Replace(object) => {
                tracing::info!(name = AAQ_NAME, "setting the AAQ to what the HyperConverged asks for");
                cluster.replace::<IgnoredAny>(&Kind::AAQ.path("", AAQ_NAME), &object).await.map(drop)
            }
            Step::Delete(id) => {
                tracing::info!(name = AAQ_NAME, "deleting the AAQ, which no HyperConverged asks for");
                cluster.delete(Kind::AAQ, &id).await
            }
            Step::Refuse(why) => {
                self.tell(why, &sources).await;
                return Ok(());
            }
        };
        match &written {
            Ok(()) => self.refused = None,
            Err(error) if error.is(StatusCode::UNPROCESSABLE_ENTITY) || error.is(StatusCode::FORBIDDEN) => {
                self.tell(format!("the AAQ was refused: {error}"), &sources).await;
            }
            Err(_) => {}
        }
        written
    }

    /// Reads them in the version that is stored: any other needs HCO's conversion webhook, or else loses fields.
    async fn sources(&self) -> Result<Vec<Value>, ApiError> {
        let definition: Option<CustomResourceDefinition> =
            self.cluster.get_opt(&Kind::CRD.path("", DEFINITION)).await?;
        let kind = definition.as_ref().map(readable).transpose()?;
        self.served.send_if_modified(|served| std::mem::replace(served, kind) != kind);
        let Some(kind) = kind else { return Ok(Vec::new()) };
        // Not a `get`, whose 404 for a kind that is not served just now would pass for a deleted object.
        let mut found: Vec<Value> =
            self.cluster.list(kind, "", &format!("fieldSelector=metadata.name%3D{SOURCE_NAME}")).await?;
        let trusted = namespaces(self.namespace);
        found.retain(|source| trusted.contains(&meta(source).namespace.as_str()));
        Ok(found)
    }

    /// In the log, and as an event on each source.
    async fn tell(&mut self, why: String, sources: &[Value]) {
        if self.refused.as_ref() == Some(&why) {
            return;
        }
        tracing::warn!(why, "not deriving the AAQ from the HyperConverged");
        let kind = *self.served.borrow();
        for (kind, meta) in sources.iter().filter_map(|source| Some((kind?, meta(source)))) {
            let mut event = events::warning(kind, &meta.id(), "AAQNotDerived", &why);
            event.metadata.generate_name = Some(format!("{SOURCE_NAME}-"));
            if let Err(error) = self.cluster.create::<IgnoredAny>(Kind::EVENT, &meta.namespace, &event).await {
                tracing::warn!(%error, "cannot record an event on the HyperConverged");
            }
        }
        self.refused = Some(why);
    }
}

fn readable(definition: &CustomResourceDefinition) -> Result<Kind, ApiError> {
    let served = definition.spec.versions.iter().filter(|version| version.served);
    let known = served.filter_map(|version| Some((version.storage, *VERSIONS.iter().find(|v| **v == version.name)?)));
    let (_, version) =
        known.max().ok_or_else(|| ApiError::Garbled(format!("{DEFINITION} serves neither v1 nor v1beta1")))?;
    Ok(Kind { group: GROUP, version, kind: KIND, plural: PLURAL })
}
