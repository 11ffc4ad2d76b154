//! Watches the kinds that only some quotas need, for as long as one does, and tells the engine how much of each it sees.

use crate::engine::SharedEngine;
use crate::feeds::Feeds;
use crate::policy::Policy;
use crate::upkeep::checks::Checks;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::StatusCode;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tollgate_api::kind::Kind;
use tollgate_api::kinds::{self, row::Row};
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::followed::{Followed, Sight};
use tollgate_kube::backoff::Backoff;
use tollgate_kube::watch::Watch;
use tollgate_kube::watches::Watches;
use tollgate_kube::{Cluster, Source};

/// No watch announces a new right, or a kind of an aggregated API server.
const LOOK_EVERY: Duration = Duration::from_secs(10);
const BRIEFLY: Duration = Duration::from_millis(50);

pub struct Following {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub watches: &'static Watches,
    pub feeds: &'static Feeds,
    pub policy: &'static Policy,
    pub checks: &'static Checks,
}

/// Returns once its sender has been dropped.
async fn dropped(mut wanted: watch::Receiver<()>) {
    let _ = wanted.changed().await;
}

impl Following {
    /// It never ends.
    pub async fn run(&self) {
        while self.watches.unsynced().is_some() {
            sleep(BRIEFLY).await;
        }
        // A kind stays here, with no sender, until its objects have left the engine.
        let mut running: BTreeMap<Followed, Option<watch::Sender<()>>> = BTreeMap::new();
        let (mut tasks, mut reviewed) = (FuturesUnordered::new(), BTreeSet::new());
        loop {
            let (wanted, to_review) = self.policy.counting(|counting| (counting.to_follow(), counting.to_review()));
            running.iter_mut().filter(|(kind, _)| !wanted.contains(kind)).for_each(|(_, sender)| *sender = None);
            for kind in wanted {
                running.entry(kind).or_insert_with_key(|kind| {
                    let (sender, receiver) = watch::channel(());
                    tasks.push(self.follow(kind.clone(), receiver));
                    Some(sender)
                });
            }
            if std::mem::replace(&mut reviewed, to_review) != reviewed {
                self.checks.webhooks();
            }
            let due = async {
                sleep(BRIEFLY).await;
                timeout(LOOK_EVERY, self.checks.following.notified()).await
            };
            tokio::select! {
                Some(ended) = tasks.next() => drop(running.remove(&ended)),
                _ = due => {}
            }
        }
    }

    /// For the start of a term. Until it has been listed again, nothing is let in that such a kind bears on.
    pub fn start_over(&self) {
        let passing = self.watches.passing.lock().clone();
        for (kind, watch) in passing {
            watch.start_over();
            self.tell(&kind, |sight| sight.map(|sight| sight.max(Sight::Pending)));
        }
    }

    /// `next` runs under the engine's lock, so that what it has read of a watch cannot overtake [`Self::start_over`].
    fn tell(&self, kind: &Followed, next: impl FnOnce(Option<Sight>) -> Option<Sight>) {
        let mut engine = self.engine.lock();
        let before = engine.view().limits.told_sight(kind);
        let sight = next(before);
        if sight != before {
            engine.apply(LimitsChange::Sight(kind.clone(), sight));
            drop(engine);
            self.engine.wake();
            self.checks.following();
        }
    }

    async fn follow(&self, kind: Followed, wanted: watch::Receiver<()>) -> Followed {
        let mut backoff = Backoff::up_to(LOOK_EVERY);
        self.tell(&kind, |_| Some(Sight::Pending));
        while wanted.has_changed().is_ok() {
            let redefined = self.checks.redefined.notified();
            match self.find(&kind).await {
                Ok(row) => self.watch(&kind, row, wanted.clone()).await,
                Err(sight) => self.tell(&kind, |before| sight.or(before)),
            }
            tokio::select! {
                () = redefined => backoff.reset(),
                () = backoff.wait() => {}
                () = dropped(wanted.clone()) => {}
            }
        }
        self.tell(&kind, |_| None);
        kind
    }

    /// What to watch, or why nothing can be. `Err(None)` if the API server has not said.
    async fn find(&self, kind: &Followed) -> Result<Row, Option<Sight>> {
        let (plural, group) = kind.resource();
        let row = if let Followed::Counted(_) = kind {
            let served = self.cluster.discover().await.map_err(|_| None)?;
            let found =
                served.kind(plural, group).ok_or((!served.silent.contains(group)).then_some(Sight::Unserved))?;
            let (version, name) = found.watchable.as_ref().filter(|_| found.namespaced).ok_or(Sight::Uncountable)?;
            kinds::counted(Kind::discovered(group, version, name, plural))
        } else {
            *Kind::DEVICES.into_iter().find(|it| it.plural == plural).and_then(kinds::row).ok_or(None)?
        };
        // An API server that is starting forbids everything, so a refusal counts only after something has been allowed.
        self.cluster.probe(&Source::of(Kind::NAMESPACE)).await.map_err(|_| None)?;
        self.cluster.probe(&Source::of(row.kind)).await.map(|()| row).map_err(|error| {
            let causes = [(StatusCode::FORBIDDEN, Sight::Forbidden), (StatusCode::NOT_FOUND, Sight::Unserved)];
            causes.into_iter().find(|(code, _)| error.is(*code)).map(|(_, sight)| sight)
        })
    }

    /// Until the kind is no longer wanted, or can no longer be watched in this way.
    async fn watch(&self, kind: &Followed, row: Row, wanted: watch::Receiver<()>) {
        let watch = Arc::new(Watch::new(Source::of_row(&row, "", "")));
        self.watches.passing.lock().insert(kind.clone(), watch.clone());
        let is_current = || watch.progress().served && watch.progress().is_current();
        let report = async {
            loop {
                self.tell(kind, |_| Some(if is_current() { Sight::Current } else { Sight::Pending }));
                let _ = timeout(20 * BRIEFLY, watch.changed()).await;
            }
        };
        let lost = async {
            let mut looked = Instant::now();
            loop {
                sleep(10 * BRIEFLY).await;
                if !is_current() && looked.elapsed() > LOOK_EVERY / 5 {
                    match self.find(kind).await {
                        Ok(found) if found.kind == row.kind => looked = Instant::now(),
                        Err(None) => looked = Instant::now(),
                        _ => return,
                    }
                }
            }
        };
        let end = async {
            tokio::select! {
                () = report => {}
                () = lost => {}
                () = dropped(wanted) => {}
            }
            self.tell(kind, |_| Some(Sight::Pending));
        };
        watch.run_until(self.cluster, &mut *self.feeds.of(&row), end).await;
        self.watches.passing.lock().remove(kind);
    }
}
