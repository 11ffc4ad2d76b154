//! The settings to run with: those in the cluster or, where these are invalid, the last valid ones.
//!
//! The webhook refuses invalid settings, but it is not there before the first replica, nor while all is suspended.
//! Certificates must be renewed even so, also by an operator that has just started, so a ConfigMap records them.

use super::aaq::StoredAaq;
use crate::{objects, shapes};
use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Resource;
use serde_json::Value;
use std::collections::BTreeMap;
use tollgate_api::crd::aaq::AaqSpec;
use tollgate_api::kind::Kind;
use tollgate_api::names;
use tollgate_api::names::OPERATOR_RECORD;
use tollgate_api::view::settings::{Config, Installation};
use tollgate_api::view::{WithSpec, decode};
use tollgate_core::error::FieldError;
use tollgate_kube::Cluster;

pub struct Settings {
    pub spec: AaqSpec,
    pub installation: Installation,
    pub config: Config,
}

pub struct Loaded {
    /// `None` if there has never been a valid `AAQ`.
    pub settings: Option<Settings>,
    /// What is wrong with the settings in the cluster.
    pub problem: Option<String>,
}

/// There is one once the operator has seen an `AAQ`.
pub async fn record(cluster: &Cluster, namespace: &str) -> Result<Option<ConfigMap>> {
    let record = cluster.get_opt(&Kind::CONFIG_MAP.path(namespace, OPERATOR_RECORD)).await;
    record.with_context(|| format!("cannot read ConfigMap {OPERATOR_RECORD}"))
}

/// `owner` is the operator's Deployment. The record goes with it, so that a new installation starts afresh.
pub async fn load(cluster: &Cluster, namespace: &str, aaq: &StoredAaq, owner: Option<&Deployment>) -> Result<Loaded> {
    let config: WithSpec<Value> =
        cluster.get_opt(&Kind::CONFIG.path("", names::CONFIG)).await?.unwrap_or(WithSpec { spec: Value::Null });
    let mut book = Book {
        data: record(cluster, namespace).await?.and_then(|record| record.data).unwrap_or_default(),
        problem: None,
    };
    let config = book.choose(Kind::CONFIG, &config.spec, |spec| Config::read(&decode(spec)?, namespace));
    let installed = book.choose(Kind::AAQ, &aaq.spec, |spec| {
        let spec = decode::<WithSpec<AaqSpec>>(&format!(r#"{{"spec":{spec}}}"#))?.spec;
        // A suspension holds whichever spec does.
        Installation::read(&spec, namespace).map(|installation| (spec, installation.annotated(&aaq.metadata)))
    });

    let mut metadata = shapes::labelled(namespace, OPERATOR_RECORD);
    metadata.owner_references = owner.and_then(|owner| owner.owner_ref(&())).map(|owner| vec![owner]);
    let wanted = ConfigMap { metadata, data: Some(book.data), ..ConfigMap::default() };
    objects::ensure(cluster, Kind::CONFIG_MAP, &wanted).await.context("cannot record the settings")?;
    let config = config.unwrap_or_else(|| Config::default_for(namespace));
    Ok(Loaded {
        settings: installed.map(|(spec, installation)| Settings { spec, installation, config }),
        problem: book.problem,
    })
}

struct Book {
    data: BTreeMap<String, String>,
    problem: Option<String>,
}

impl Book {
    /// Reads and records `spec`, or else reads the recorded one.
    fn choose<T>(&mut self, kind: Kind, spec: &Value, read: impl Fn(&str) -> Result<T, FieldError>) -> Option<T> {
        let text = if spec.is_null() { "{}".into() } else { spec.to_string() };
        match read(&text) {
            Ok(settings) => {
                self.data.insert(kind.kind.into(), text);
                Some(settings)
            }
            Err(why) => {
                self.problem = Some(format!("the {} is invalid: {why}", kind.kind));
                read(self.data.get(kind.kind)?).ok()
            }
        }
    }
}
