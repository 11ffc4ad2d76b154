//! The settings to run with: those in the cluster or, where these are invalid, the last valid ones.
//!
//! The webhook refuses invalid settings, but it is not there before the first replica, nor while all is suspended.
//! Certificates must be renewed even so, also by an operator that has just started, so a ConfigMap records them.

use crate::manifests::parts::object;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use tollgate_api::crd::aaq::AaqSpec;
use tollgate_api::names::{self, OPERATOR_RECORD};
use tollgate_api::view::decode;
use tollgate_api::view::settings::{Config, Installation};
use tollgate_service::cluster::{Cluster, Kind};
use tollgate_service::install::objects;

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
pub async fn record(cluster: &Cluster, namespace: &str) -> Result<Option<Value>> {
    let record = cluster.get_opt(&Kind::CONFIG_MAP.path(namespace, OPERATOR_RECORD)).await;
    record.with_context(|| format!("cannot read ConfigMap {OPERATOR_RECORD}"))
}

/// `owner` is the operator's Deployment. The record goes with it, so that a new installation starts afresh.
pub async fn load(cluster: &Cluster, namespace: &str, aaq: &Value, owner: Option<&Value>) -> Result<Loaded> {
    let config: Option<Value> = cluster.get_opt(&Kind::CONFIG.path("", names::CONFIG)).await?;
    let before = record(cluster, namespace).await?;
    let (mut data, mut problem) = (before.as_ref().map_or(json!({}), |record| record["data"].clone()), None);
    let mut book = Book { data: &mut data, problem: &mut problem };

    let config = book.choose(Kind::CONFIG, &config.unwrap_or_default()["spec"], |spec| {
        Config::read(&decode(spec)?, namespace).map_err(|error| error.to_string())
    });
    let installed = book.choose(Kind::AAQ, &aaq["spec"], |spec| {
        // A suspension holds whichever spec does.
        let whole = format!(r#"{{"metadata":{},"spec":{spec}}}"#, aaq["metadata"]);
        let installation = Installation::of_object(&whole, namespace)?;
        Ok((decode(spec)?, installation))
    });

    let mut wanted = object(Kind::CONFIG_MAP, namespace, OPERATOR_RECORD, json!({"data": data}));
    if let Some(meta) = owner.map(|owner| &owner["metadata"]) {
        let kind = Kind::DEPLOYMENT;
        wanted["metadata"]["ownerReferences"] =
            json!([{"apiVersion": kind.api_version(), "kind": kind.kind, "name": meta["name"], "uid": meta["uid"]}]);
    }
    if !before.as_ref().is_some_and(|live| objects::is_met(live, &wanted)) {
        objects::put(cluster, Kind::CONFIG_MAP, &wanted, before).await.context("cannot record the settings")?;
    }
    let config = config.unwrap_or_else(|| Config::default_for(namespace));
    Ok(Loaded { settings: installed.map(|(spec, installation)| Settings { spec, installation, config }), problem })
}

struct Book<'a> {
    data: &'a mut Value,
    problem: &'a mut Option<String>,
}

impl Book<'_> {
    /// Reads and records `spec`, or else reads the recorded one.
    fn choose<T>(&mut self, kind: Kind, spec: &Value, read: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        let text = if spec.is_null() { "{}".into() } else { spec.to_string() };
        match read(&text) {
            Ok(settings) => {
                self.data[kind.kind] = text.into();
                Some(settings)
            }
            Err(why) => {
                *self.problem = Some(format!("the {} is invalid: {why}", kind.kind));
                read(self.data[kind.kind].as_str()?).ok()
            }
        }
    }
}
