//! The table of watched kinds, while it runs.

use anyhow::{Result, ensure};
use serde_json::json;
use std::sync::{Arc, Mutex};
use tollgate_api::kind::Kind;
use tollgate_api::kinds::decoder::{Decoder, KindReader, Reading};
use tollgate_api::kinds::row::{Home, Row};
use tollgate_api::kinds::update::Update;
use tollgate_api::view::proofs::Proofs;
use tollgate_core::Name;
use tollgate_core::error::FieldError;
use tollgate_core::ids::ObjectRef;
use tollgate_kube::watch::Feed;
use tollgate_kube::watches::Watches;
use tollgate_kube::{Access, Cluster, Source};
use tollgate_testkit::{Identity, Sandbox, eventually};

/// Notes the names that a row's decoder passes on.
struct Names(KindReader, Arc<Mutex<Vec<Name>>>);

impl Feed for Names {
    fn apply(&mut self, json: &str) -> Result<ObjectRef, FieldError> {
        let decoded = self.0.apply(json, Reading { proofs: &Proofs::Believed, own_namespace: "aaq" })?;
        for update in decoded.updates {
            if let Update::Definition(name) = update {
                self.1.lock().unwrap().push(name);
            }
        }
        Ok(decoded.meta.id())
    }

    fn remove(&mut self, _: &ObjectRef) {}
}

pub async fn a_row_can_be_added_while_the_others_are_watched(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.namespace("rows", &[]).await?;
    let cluster =
        Cluster::connect(&Access { kubeconfig: Some(sandbox.kubeconfig(Identity::Admin)), context: None }).await?;
    let (watches, seen) = (Watches::default(), Arc::new(Mutex::new(Vec::new())));
    let add = |kind| {
        let row = Row::new(kind, Home::AnyNamespace, Decoder::ByName(|name, _| Ok(vec![Update::Definition(name)])));
        watches.add(row, Source::of_row(&row, team.name(), "aaq"));
    };
    let delivered = async |kind, name: &str| {
        team.objects(Identity::Admin, kind).apply(name, json!({})).await?;
        eventually("the object to be delivered", || async {
            let seen = seen.lock().unwrap();
            ensure!(seen.iter().any(|seen| seen == name), "only {seen:?}");
            Ok(())
        })
        .await
    };
    let story = async {
        add(Kind::CONFIG_MAP);
        delivered(tollgate_testkit::Kind::CONFIG_MAP, "first").await?;
        add(Kind::discovered("", "v1", "LimitRange", "limitranges"));
        add(Kind::discovered("example.com", "v1", "Unserved", "unserved"));
        assert_eq!(watches.unsynced(), None);
        delivered(tollgate_testkit::Kind::new("v1", "LimitRange", "limitranges"), "late").await?;
        delivered(tollgate_testkit::Kind::CONFIG_MAP, "second").await
    };
    tokio::select! {
        death = watches.run(&cluster, |row| Box::new(Names(row.reader(), seen.clone()))) => Err(death),
        outcome = story => outcome,
    }
}
