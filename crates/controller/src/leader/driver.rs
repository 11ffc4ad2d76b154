//! Steps the leader's engine, and carries out what it asks for.

use super::evictions::Evictor;
use super::writes::Writer;
use crate::engine::SharedEngine;
use crate::events::EventQueue;
use crate::protection::Protector;
use crate::quotas::store::Quotas;
use crate::sidecars::Sidecars;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::time::Duration;
use tokio::sync::Notify;
use tollgate_api::kind::Kind;
use tollgate_api::view::meta::Head;
use tollgate_core::Name;
use tollgate_core::Uid;
use tollgate_core::action::{Action, ActionKind, CatchUp, Outcome};
use tollgate_core::event::Event;
use tollgate_kube::Cluster;
use tollgate_kube::watches::Watches;

/// The engine's timers are no finer than this.
const TICK: Duration = Duration::from_millis(100);

pub struct Driver {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub watches: &'static Watches,
    pub sidecars: &'static Sidecars,
    pub quotas: &'static Quotas,
    pub protector: &'static Protector,
    pub events: &'static EventQueue,
    pub writer: Writer,
    pub evictor: Evictor,
}

impl Driver {
    /// It never ends.
    pub async fn run(&self, journal_wanted: &Notify) {
        let noting = Mutex::default();
        let mut under_way = FuturesUnordered::new();
        let mut tick = tokio::time::interval(TICK);
        tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let current = self.watches.are_current();
            let actions = {
                let mut engine = self.engine.lock();
                engine.apply(Event::WatchesCurrent(current));
                let actions = engine.step();
                if engine.view().scheduler.journal_wanted() {
                    journal_wanted.notify_one();
                }
                actions
            };
            self.sidecars.wake();
            under_way.extend(actions.into_iter().filter_map(|action| self.start(action, &noting)));
            tokio::select! {
                Some(()) = under_way.next() => {}
                () = self.engine.changed() => tokio::task::yield_now().await,
                _ = tick.tick() => {}
            }
        }
    }

    /// Returns what is left to do, for an action that calls the API server.
    fn start<'a>(&'a self, action: Action, noting: &'a Mutex<HashSet<(Uid, bool)>>) -> Option<BoxFuture<'a, ()>> {
        let writer = &self.writer;
        // What is asked for again and again must not pile up where such writes hang.
        let once_at_a_time = |note: (Uid, bool), write: BoxFuture<'a, ()>| {
            noting.lock().insert(note).then(|| write.map(move |()| _ = noting.lock().remove(&note)).boxed())
        };
        match action {
            Action::Ungate(ungating) => return Some(writer.ungate(ungating).boxed()),
            Action::Rehearse(pod) => return Some(writer.rehearse(pod).boxed()),
            Action::DeferGrowth(vmi, lacking) => {
                return once_at_a_time((vmi.uid, lacking.is_some()), writer.defer_growth(vmi, lacking).boxed());
            }
            Action::Evict(it) => return once_at_a_time((it.pod.uid, true), self.evictor.evict(it).boxed()),
            Action::Spare(pod) => return once_at_a_time((pod.uid, true), self.evictor.spare(pod).boxed()),
            Action::Fence(pod) => return Some(writer.fence(pod).boxed()),
            Action::MarkWaived(pod) => return Some(writer.mark_waived(pod).boxed()),
            Action::CatchUp(wanted) => return Some(self.catch_up(wanted).boxed()),
            Action::ReadNamespace(name) => return Some(self.read_namespace(name).boxed()),
            Action::Notice(notice) => self.events.warn(notice.into()),
            Action::UpdateStatus(key) => self.quotas.usage_changed(key),
            Action::ReviewClaim(claim) => self.protector.review(claim),
            Action::StepAgain => self.engine.wake(),
        }
        None
    }

    /// A watch that has ended never catches up, and the list of any later one has all that matters.
    async fn catch_up_on_followed(&self, wanted: &CatchUp) {
        for kind in &wanted.followed {
            let passing = || self.watches.passing.lock().get(kind).cloned();
            while let Some(watch) = passing() {
                let part = watch.source.clone().within(&wanted.namespace);
                if tokio::time::timeout(Duration::from_secs(30), watch.catch_up(self.cluster, &part)).await.is_ok() {
                    break;
                }
            }
        }
    }

    async fn catch_up(&self, wanted: CatchUp) {
        self.catch_up_on_followed(&wanted).await;
        if wanted.kind == ActionKind::Followed {
            return self.engine.report(Outcome::CaughtUp(wanted));
        }
        let Some(watch) = self.watches.of(wanted.kind.into()) else { return };
        let part = watch.source.clone().within(&wanted.namespace);
        if wanted.names.is_empty() {
            watch.catch_up(self.cluster, &part).await;
        }
        for name in &wanted.names {
            watch.catch_up(self.cluster, &part.clone().named(name)).await;
        }
        self.engine.report(Outcome::CaughtUp(wanted));
    }

    async fn read_namespace(&self, name: Name) {
        let live = self.cluster.get::<Head>(&Kind::NAMESPACE.path("", &name)).await;
        self.engine.report(Outcome::NamespaceRead(name, live.ok().map(|head| head.metadata.into_namespace())));
    }
}
