//! The feeds for settings: the `AAQ`, the `TollgateConfig`, the `KubeVirt` resource, and the bindings that say who is trusted.

use crate::cluster::watch::Feed;
use crate::state::State;
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::Arc;
use tollgate_api::view::kubevirt::KubeVirtView;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_api::view::settings::{Config, Installation, bound_users};
use tollgate_api::view::{WithSpec, decode};
use tollgate_core::Uid;
use tollgate_core::ids::ObjectRef;

/// A kind of which a cluster should have one object. Of several, the oldest counts.
pub struct Singleton {
    state: Arc<State>,
    objects: BTreeMap<Uid, (Meta, String)>,
    set: fn(&State, Option<&str>) -> Result<(), String>,
}

impl Singleton {
    pub fn feed(state: Arc<State>, set: fn(&State, Option<&str>) -> Result<(), String>) -> Box<dyn Feed> {
        Box::new(Self { state, objects: BTreeMap::new(), set })
    }

    fn publish(&self) {
        let oldest = self.objects.values().min_by_key(|(meta, _)| (meta.created(), &meta.name));
        if let Err(why) = (self.set)(&self.state, oldest.map(|(_, json)| json.as_str())) {
            let name = oldest.map(|(meta, _)| meta.name.as_str());
            tracing::error!(name, why, "invalid settings; keeping the running ones");
        }
    }
}

impl Feed for Singleton {
    fn apply(&mut self, json: &str) -> Result<ObjectRef, String> {
        let meta = decode::<Head>(json)?.metadata;
        let id = meta.id();
        self.objects.insert(id.uid, (meta, json.into()));
        self.publish();
        Ok(id)
    }

    fn remove(&mut self, id: &ObjectRef) {
        self.objects.remove(&id.uid);
        self.publish();
    }
}

pub fn set_installation(state: &State, json: Option<&str>) -> Result<(), String> {
    state.registration.check();
    state.registration.set_aaq(json.and_then(|json| decode(json).ok()));
    let Some(json) = json else { return Ok(()) };
    let mut object: serde_json::Map<_, _> = decode(json)?;
    let read = |json: &str| Installation::of_object(json, &state.options.namespace);
    let outcome = read(json).map(|installation| {
        *state.valid_spec.lock() = object.remove("spec").unwrap_or_else(|| json!({}));
        install(state, installation);
    });
    if outcome.is_err() && state.installation.read().is_some() {
        // `suspend` and `uninstall` must be obeyed whichever spec is in force.
        let mended = json!({"metadata": object.get("metadata"), "spec": *state.valid_spec.lock()});
        install(state, read(&mended.to_string())?);
    }
    outcome
}

fn install(state: &State, installation: Installation) {
    state.change(|engine| engine.configure(installation.engine.clone()));
    crate::sidecars::declare(state, &installation.sidecars);
    *state.installation.write() = Some(Arc::new(installation));
    state.trust.check();
}

pub fn set_config(state: &State, json: Option<&str>) -> Result<(), String> {
    let spec = json.map(decode::<WithSpec<_>>).transpose().map(|whole| whole.map(|whole| whole.spec));
    let read = |spec: Option<_>| Config::read(&spec.unwrap_or_default(), &state.options.namespace);
    let config = spec.and_then(|spec| read(spec).map_err(|error| error.to_string()));
    let config = config?;
    state.change(|engine| engine.set_policy(config.policy.clone()));
    publish(state, config);
    Ok(())
}

fn publish(state: &State, mut config: Config) {
    let [kubevirt, cdi] = &*state.bound_users.lock();
    config.trusted_kubevirt.bind(kubevirt);
    config.trusted_cdi.bind(cdi);
    *state.config.write() = Arc::new(config);
    state.registration.check();
}

/// For KubeVirt's ClusterRoleBinding, which is number 0, and for CDI's.
pub fn set_binding<const WHICH: usize>(state: &State, json: Option<&str>) -> Result<(), String> {
    state.bound_users.lock()[WHICH] = json.map(bound_users).transpose()?.unwrap_or_default();
    let config = Config::clone(&state.config.read());
    publish(state, config);
    Ok(())
}

pub fn set_kubevirt(state: &State, json: Option<&str>) -> Result<(), String> {
    let kubevirt = json.map(decode::<KubeVirtView>).transpose()?.map(KubeVirtView::facts);
    state.change(|engine| engine.set_kubevirt(kubevirt));
    Ok(())
}
