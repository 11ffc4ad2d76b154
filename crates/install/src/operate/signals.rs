//! Watches all that the operator keeps, and wakes it when any of that changes.

use super::options::Options;
use crate::inventory::{kept, operated, webhook_configurations};
use crate::monitoring;
use crate::monitoring::{PROMETHEUS_RULE, SERVICE_MONITOR};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::Notify;
use tollgate_api::kind::Kind;
use tollgate_api::names;
use tollgate_api::names::APP_LABEL;
use tollgate_api::view::decode;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_api::view::quota::QuotaView;
use tollgate_core::Uid;
use tollgate_core::error::FieldError;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_kube::process::Tasks;
use tollgate_kube::watch::{Feed, Watch};
use tollgate_kube::{Cluster, Source};

pub struct Signals {
    changed: Notify,
    /// The CRDs are large, so they are read only after a change.
    pub definitions_changed: AtomicBool,
    /// The claims that have our finalizer.
    pub protected: Arc<Census>,
    /// The SharedQuotas that guarantee anything.
    pub guarantees: Arc<Census>,
}

/// The objects of one kind that pass a test.
pub struct Census {
    watch: Arc<Watch>,
    passes: fn(&Meta, &str) -> bool,
    passing: Mutex<HashSet<Uid>>,
}

impl Census {
    fn of(source: Source, passes: fn(&Meta, &str) -> bool) -> Arc<Self> {
        Arc::new(Self { watch: Arc::new(Watch::new(source)), passes, passing: Mutex::default() })
    }

    /// `None` until all have been seen.
    pub fn any(&self) -> Option<bool> {
        self.watch.progress().synced.then(|| !self.passing.lock().is_empty())
    }
}

/// Signals each change to an object that `matters`, or did.
struct Relevant<M> {
    signals: Arc<Signals>,
    kind: Kind,
    matters: M,
    seen: HashSet<Uid>,
}

impl<M> Relevant<M> {
    fn signal(&self) {
        self.signals.definitions_changed.fetch_or(self.kind == Kind::CRD, Ordering::Relaxed);
        self.signals.changed.notify_one();
    }
}

impl<M: Fn(&Meta) -> bool + Send> Feed for Relevant<M> {
    fn apply(&mut self, json: &str) -> Result<ObjectRef, FieldError> {
        let meta = decode::<Head>(json)?.metadata;
        if (self.matters)(&meta) {
            self.seen.insert(meta.uid);
            self.signal();
        } else {
            self.remove(&meta.id());
        }
        Ok(meta.id())
    }

    fn remove(&mut self, id: &ObjectRef) {
        if self.seen.remove(&id.uid) {
            self.signal();
        }
    }
}

/// Signals when the first object passes, and when the last no longer does.
struct Counted(Arc<Signals>, Arc<Census>);

impl Counted {
    fn set(&self, object: Uid, passes: bool) {
        let passing = &mut *self.1.passing.lock();
        let none_before = passing.is_empty();
        let _ = if passes { passing.insert(object) } else { passing.remove(&object) };
        if passing.is_empty() != none_before {
            self.0.changed.notify_one();
        }
    }
}

impl Feed for Counted {
    fn apply(&mut self, json: &str) -> Result<ObjectRef, FieldError> {
        let meta = decode::<Head>(json)?.metadata;
        self.set(meta.uid, (self.1.passes)(&meta, json));
        Ok(meta.id())
    }

    fn remove(&mut self, id: &ObjectRef) {
        self.set(id.uid, false);
    }
}

type Matters = Box<dyn Fn(&Meta) -> bool + Send>;

fn sources(options: &Options) -> Vec<(Source, Matters)> {
    let (of, namespace) = (Source::of, options.namespace.as_str());
    let any = |source: Source| -> (Source, Matters) { (source, Box::new(|_| true)) };
    let monitor = |kind, name| any(of(kind).optional().within(options.monitoring_namespace()).named(name));
    let is_read = |crd: &Meta| {
        let group = crd.name.split_once('.').unwrap_or_default().1;
        [Kind::AAQ.group, Kind::CONFIG.group, SERVICE_MONITOR.group].contains(&group)
    };
    let mut sources = vec![
        any(of(Kind::AAQ).optional()),
        any(of(Kind::CONFIG).optional().named(names::CONFIG)),
        any(of(Kind::PRIORITY_CLASS)),
        monitor(SERVICE_MONITOR, monitoring::NAME),
        monitor(SERVICE_MONITOR, monitoring::QUOTA_MONITOR),
        monitor(PROMETHEUS_RULE, monitoring::NAME),
        any(of(Kind::CONFIG_MAP).within(options.monitoring_namespace()).named(monitoring::CA_CONFIG_MAP)),
        (of(Kind::CRD), Box::new(is_read)),
        (of(Kind::POD).within(namespace), Box::new(|pod| pod.label(APP_LABEL.0) == Some(APP_LABEL.1))),
    ];
    // A Lease changes all the time, and its holder keeps it.
    let mut owned = [&webhook_configurations()[..], &operated(), &kept()].concat();
    owned.retain(|one| one.kind != Kind::LEASE);
    while let Some(&first) = owned.first() {
        let names: Vec<_> = owned.extract_if(.., |one| one.kind == first.kind).map(|one| one.name).collect();
        let source = of(first.kind).within(if first.namespaced { namespace } else { "" });
        sources.push((source, Box::new(move |meta| names.contains(&meta.name.as_str()))));
    }
    sources
}

impl Signals {
    pub fn watch(cluster: &Cluster, options: &Options, tasks: &mut Tasks) -> Arc<Self> {
        let signals = Arc::new(Self {
            changed: Notify::new(),
            definitions_changed: AtomicBool::new(true),
            protected: Census::of(Source::of(Kind::CLAIM).metadata(), |claim, _| {
                claim.finalizers.iter().any(|finalizer| finalizer == names::FINALIZER)
            }),
            guarantees: Census::of(Source::of(Kind::SHARED_QUOTA).optional(), |_, json| {
                let node = QuotaView::read(QuotaKind::Shared, json).ok().and_then(|view| view.node);
                node.is_some_and(|node| node.guaranteed.iter().any(|limit| !limit.hard.is_zero()))
            }),
        });
        let mut spawn = |watch: Arc<Watch>, mut feed: Box<dyn Feed>| {
            let cluster = cluster.clone();
            tasks.spawn(watch.source.kind.plural, async move { watch.run(&cluster, &mut *feed).await });
        };
        for census in [&signals.protected, &signals.guarantees] {
            spawn(census.watch.clone(), Box::new(Counted(signals.clone(), census.clone())));
        }
        for (source, matters) in sources(options) {
            let feed = Relevant { signals: signals.clone(), kind: source.kind, matters, seen: HashSet::new() };
            spawn(Arc::new(Watch::new(source.metadata())), Box::new(feed));
        }
        signals
    }

    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Has the watch of SharedQuotas look again, if their CRD was not there at first.
    pub fn definitions_served(&self) {
        if !self.guarantees.watch.progress().served {
            self.guarantees.watch.kick();
        }
    }
}
