//! The feeds for claims, and for all that bears on them.

use super::{Singleton, simple};
use crate::cluster::Kind;
use crate::cluster::watch::Feed;
use crate::events::Warning;
use crate::state::State;
use std::collections::HashMap;
use std::sync::Arc;
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_api::view::{cdi, decode, storage};
use tollgate_core::Name;
use tollgate_core::engine::Engine;
use tollgate_core::ids::ObjectRef;

struct Claims(Arc<State>);

impl Feed for Claims {
    fn apply(&mut self, json: &str) -> Result<ObjectRef, String> {
        let claim = decode::<ClaimView>(json)?.facts(&self.0.trust.keys());
        let id = claim.id.clone();
        self.0.change(|engine| engine.apply_claim(claim));
        Ok(id)
    }

    fn remove(&mut self, id: &ObjectRef) {
        self.0.change(|engine| engine.remove_claim(id.uid));
    }
}

pub fn claims(state: Arc<State>) -> Box<dyn Feed> {
    Box::new(Claims(state))
}

pub fn data_volumes(state: Arc<State>) -> Box<dyn Feed> {
    simple(
        state,
        |state, meta, json| {
            let data_volume = cdi::data_volume(&meta, json);
            state.change(|engine| engine.set_data_volume(meta.uid, Some(data_volume)));
        },
        |state, id| state.change(|engine| engine.set_data_volume(id.uid, None)),
    )
}

/// One that cannot be read keeps the claims that it was last known to use.
pub fn apply_machine(state: &State, kind: Kind, meta: &Meta, json: &str) {
    match cdi::machine(meta, json, kind == Kind::VMI) {
        Ok(machine) => state.change(|engine| engine.set_machine(meta.uid, machine)),
        Err(why) => state.events.warn(Warning::once(
            kind,
            meta.id(),
            "MalformedVolumes",
            format!("Tollgate cannot tell which claims this uses: {why}"),
        )),
    }
}

pub fn vms(state: Arc<State>) -> Box<dyn Feed> {
    simple(
        state,
        |state, meta, json| apply_machine(state, Kind::VM, &meta, json),
        |state, id| state.change(|engine| engine.set_machine(id.uid, None)),
    )
}

/// A kind that the engine knows by name alone.
struct ByName<T> {
    state: Arc<State>,
    read: fn(&Meta, &str) -> Result<T, String>,
    set: fn(&mut Engine, &Name, Option<T>),
    /// A relist reports an object's namesake before it reports the old one gone.
    current: HashMap<Name, tollgate_core::Uid>,
}

impl<T> Feed for ByName<T> {
    fn apply(&mut self, json: &str) -> Result<ObjectRef, String> {
        let meta = decode::<Head>(json)?.metadata;
        let facts = (self.read)(&meta, json)
            .inspect_err(|why| tracing::warn!(name = %meta.name, why, "ignored a malformed object"));
        self.current.insert(meta.name.clone(), meta.uid);
        self.state.change(|engine| (self.set)(engine, &meta.name, facts.ok()));
        Ok(meta.id())
    }

    fn remove(&mut self, id: &ObjectRef) {
        if self.current.get(&id.name) == Some(&id.uid) {
            self.current.remove(&id.name);
            self.state.change(|engine| (self.set)(engine, &id.name, None));
        }
    }
}

fn by_name<T: 'static>(
    state: Arc<State>,
    read: fn(&Meta, &str) -> Result<T, String>,
    set: fn(&mut Engine, &Name, Option<T>),
) -> Box<dyn Feed> {
    Box::new(ByName { state, read, set, current: HashMap::new() })
}

pub fn classes(state: Arc<State>) -> Box<dyn Feed> {
    by_name(state, storage::class, Engine::set_class)
}

pub fn volumes(state: Arc<State>) -> Box<dyn Feed> {
    by_name(state, storage::volume, Engine::set_volume)
}

pub fn profiles(state: Arc<State>) -> Box<dyn Feed> {
    by_name(state, storage::profile, Engine::set_profile)
}

pub fn nodes(state: Arc<State>) -> Box<dyn Feed> {
    by_name(state, |meta, _| Ok(meta.labels.clone()), Engine::set_node)
}

pub fn node_limits(state: Arc<State>) -> Box<dyn Feed> {
    by_name(state, storage::node_limits, Engine::set_node_limits)
}

pub fn cdi_config(state: Arc<State>) -> Box<dyn Feed> {
    Singleton::feed(state, |state, json| {
        let config = json.map(cdi::config).transpose()?;
        state.change(|engine| engine.set_cdi_config(config));
        Ok(())
    })
}
