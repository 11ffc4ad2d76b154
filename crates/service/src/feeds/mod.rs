//! One watch for each kind, and where each delivers.

mod settings;
mod storage;

use crate::cluster::Kind;
use crate::cluster::watch::{Feed, Source, Watch};
use crate::state::State;
use settings::{Singleton, set_binding, set_config, set_installation, set_kubevirt};
use std::sync::Arc;
use std::time::Duration;
use tollgate_api::names;
use tollgate_api::view::kubevirt::{MigrationView, VmiView};
use tollgate_api::view::meta::{Head, Meta};
use tollgate_api::view::{decode, pod};
use tollgate_core::ids::ObjectRef;

/// Nothing is spent while a watch that bears on decisions has been silent for this long.
const BLIND_AFTER: Duration = Duration::from_secs(20);

type MakeFeed = fn(Arc<State>) -> Box<dyn Feed>;

struct Entry {
    watch: Watch,
    feed: MakeFeed,
    /// Prices or limits depend on it.
    decisive: bool,
}

pub struct Watches(Vec<Entry>);

/// A feed that needs an object's metadata, and perhaps more of it.
struct Simple<A, R> {
    state: Arc<State>,
    apply: A,
    remove: R,
}

impl<A, R> Feed for Simple<A, R>
where
    A: FnMut(&State, Meta, &str) + Send,
    R: FnMut(&State, &ObjectRef) + Send,
{
    fn apply(&mut self, json: &str) -> Result<ObjectRef, String> {
        let meta = decode::<Head>(json)?.metadata;
        let id = meta.id();
        (self.apply)(&self.state, meta, json);
        Ok(id)
    }

    fn remove(&mut self, id: &ObjectRef) {
        (self.remove)(&self.state, id);
    }
}

pub fn simple(
    state: Arc<State>,
    apply: impl FnMut(&State, Meta, &str) + Send + 'static,
    remove: impl FnMut(&State, &ObjectRef) + Send + 'static,
) -> Box<dyn Feed> {
    Box::new(Simple { state, apply, remove })
}

/// A feed that only says that something has changed.
fn signal(state: Arc<State>, changed: fn(&State)) -> Box<dyn Feed> {
    simple(state, move |state, _, _| changed(state), move |state, _| changed(state))
}

struct Pods(Arc<State>);

impl Feed for Pods {
    fn apply(&mut self, json: &str) -> Result<ObjectRef, String> {
        let pod = pod::read(json, &self.0.trust.keys())?;
        let id = pod.id.clone();
        self.0.sidecars.keep(&pod, json);
        self.0.change(|engine| engine.apply_pod(pod));
        self.0.sidecars.wake();
        Ok(id)
    }

    fn remove(&mut self, id: &ObjectRef) {
        self.0.sidecars.forget(id);
        self.0.change(|engine| engine.remove_pod(id.uid));
    }
}

fn namespaces(state: Arc<State>) -> Box<dyn Feed> {
    simple(
        state,
        |state, meta, _| state.change(|engine| engine.apply_namespace(meta.into_namespace())),
        |state, id| state.change(|engine| engine.remove_namespace(&id.name, id.uid)),
    )
}

fn vmis(state: Arc<State>) -> Box<dyn Feed> {
    simple(
        state,
        |state, meta, json| {
            let vmi = decode::<VmiView>(json).and_then(|view| view.facts(&state.trust.keys()));
            state.change(|engine| engine.apply_vmi(meta.id(), vmi));
            storage::apply_machine(state, Kind::VMI, &meta, json);
        },
        |state, id| {
            state.change(|engine| {
                engine.remove_vmi(&id.namespace, id.uid);
                engine.set_machine(id.uid, None);
            });
        },
    )
}

fn migrations(state: Arc<State>) -> Box<dyn Feed> {
    simple(
        state,
        |state, meta, json| match decode::<MigrationView>(json) {
            Ok(view) => state.change(|engine| engine.apply_migration(meta.uid, view.facts())),
            Err(why) => {
                tracing::warn!(namespace = %meta.namespace, name = %meta.name, why, "ignored a malformed migration")
            }
        },
        |state, id| state.change(|engine| engine.remove_migration(id.uid)),
    )
}

fn crds(state: Arc<State>) -> Box<dyn Feed> {
    fn changed(state: &State, name: &str) {
        state.quotas.served.outdate();
        let Some((plural, group)) = name.split_once('.') else { return };
        for watch in
            state.watches.all().filter(|watch| (watch.source.kind.plural, watch.source.kind.group) == (plural, group))
        {
            if !watch.progress().served {
                watch.kick();
            }
            state.registration.check_definitions();
        }
    }
    simple(state, |state, meta, _| changed(state, &meta.name), |state, id| changed(state, &id.name))
}

impl Watches {
    pub fn new(own_namespace: &str) -> Self {
        use crate::install::{feed as webhooks, rbac::VIEWER_ROLE};
        use crate::quota::store;
        let of = Source::of;
        let secret = |name| of(Kind::SECRET).within(own_namespace).named(name).metadata();
        let decisive: [(Source, MakeFeed); _] = [
            (of(Kind::AAQ), |state| Singleton::feed(state, set_installation)),
            (of(Kind::CONFIG).named(names::CONFIG), |state| Singleton::feed(state, set_config)),
            (of(Kind::CLUSTER_ROLE_BINDING).named(names::kubevirt::ACCOUNT), |state| {
                Singleton::feed(state, set_binding::<0>)
            }),
            (of(Kind::CLUSTER_ROLE_BINDING).named(names::cdi::ACCOUNT), |state| {
                Singleton::feed(state, set_binding::<1>)
            }),
            (of(Kind::NAMESPACE).metadata(), namespaces),
            (of(Kind::QUOTA), store::quotas),
            (of(Kind::CLUSTER_QUOTA), store::quotas),
            (of(Kind::POD), |state| Box::new(Pods(state))),
            (of(Kind::VMI).optional(), vmis),
            (of(Kind::VM).optional(), storage::vms),
            (of(Kind::CLAIM), storage::claims),
            (of(Kind::VOLUME), storage::volumes),
            (of(Kind::CLASS), storage::classes),
            (of(Kind::DATA_VOLUME).optional(), storage::data_volumes),
            (of(Kind::CDI_CONFIG).optional().named(names::cdi::CONFIG), storage::cdi_config),
            (of(Kind::MIGRATION).optional(), migrations),
            (of(Kind::KUBEVIRT).optional(), |state| Singleton::feed(state, set_kubevirt)),
        ];
        let others: [(Source, MakeFeed); _] = [
            (of(Kind::PROFILE).optional(), storage::profiles),
            (of(Kind::NODE).metadata(), storage::nodes),
            (of(Kind::CSI_NODE), storage::node_limits),
            (of(Kind::NATIVE_QUOTA), store::natives),
            (of(Kind::OPENSHIFT_QUOTA).optional(), store::natives),
            (of(Kind::QUOTA_COPY), store::copies),
            (of(Kind::CRD).metadata(), crds),
            (of(Kind::MUTATING), webhooks),
            (of(Kind::VALIDATING).named(names::VALIDATING_WEBHOOKS), webhooks),
            (of(Kind::CLUSTER_ROLE).named(VIEWER_ROLE).metadata(), |state| {
                signal(state, |state| state.registration.check_definitions())
            }),
            (secret(names::KEYS_SECRET), |state| signal(state, |state| state.trust.check())),
            (secret(names::LEAF_SECRET), |state| signal(state, |state| state.trust.check())),
            (of(Kind::CONFIG_MAP).within(own_namespace).named(names::BUNDLE_CONFIG_MAP).metadata(), |state| {
                signal(state, |state| state.trust.check())
            }),
        ];
        let entry = |decisive| move |(source, feed)| Entry { watch: Watch::new(source), feed, decisive };
        Self(decisive.into_iter().map(entry(true)).chain(others.into_iter().map(entry(false))).collect())
    }

    pub fn all(&self) -> impl Iterator<Item = &Watch> {
        self.0.iter().map(|entry| &entry.watch)
    }

    /// Those on which prices or limits depend.
    pub fn decisive(&self) -> impl Iterator<Item = &Watch> {
        self.0.iter().filter(|entry| entry.decisive).map(|entry| &entry.watch)
    }

    pub fn others(&self) -> impl Iterator<Item = &Watch> {
        self.0.iter().filter(|entry| !entry.decisive).map(|entry| &entry.watch)
    }

    pub fn of(&self, kind: Kind) -> Option<&Watch> {
        self.all().find(|watch| watch.source.kind == kind)
    }

    pub fn is_served(&self, kind: Kind) -> bool {
        self.of(kind).is_some_and(|watch| watch.progress().served)
    }

    pub fn are_current(&self) -> bool {
        self.decisive().all(|watch| watch.progress().heard.is_some_and(|at| at.elapsed() < BLIND_AFTER))
    }

    /// One future for each watch. None of them ends.
    pub fn tasks(state: &Arc<State>) -> impl Iterator<Item = (&'static str, impl Future<Output = ()> + use<>)> {
        state.watches.0.iter().enumerate().map(|(index, entry)| {
            let (state, mut feed) = (state.clone(), (entry.feed)(state.clone()));
            (entry.watch.source.kind.plural, async move {
                state.watches.0[index].watch.run(&state.cluster, &mut *feed).await
            })
        })
    }
}
