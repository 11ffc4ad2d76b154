//! Steps the leader's engine, and carries out what it asks for.

use super::lift;
use crate::cluster::Kind;
use crate::events::Warning;
use crate::state::State;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use std::time::Duration;
use tokio::sync::{Notify, Semaphore};
use tollgate_api::view::meta::Head;
use tollgate_core::engine::{self, Action, CatchUp, Notice};

/// The engine's timers are no finer than this.
const TICK: Duration = Duration::from_millis(100);
/// The most writes to pods at once. Each takes a connection.
const WRITERS: usize = 16;

pub async fn run(state: &State, journal_wanted: &Notify) {
    let writers = Semaphore::new(WRITERS);
    let mut under_way = FuturesUnordered::new();
    let mut tick = tokio::time::interval(TICK);
    tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let sighted = state.watches.are_current();
        let (actions, changed, claims) = {
            let engine = &mut state.core().engine;
            engine.set_sighted(sighted);
            let actions = engine.step();
            if engine.journal_wanted() {
                journal_wanted.notify_one();
            }
            if engine.has_more_to_explain() {
                state.engine_changed.notify_one();
            }
            (actions, engine.take_changed_quotas(), engine.take_claims_to_review())
        };
        state.sidecars.wake();
        changed.into_iter().for_each(|key| state.quotas.usage_changed(key));
        claims.into_iter().for_each(|claim| state.protector.review(claim));
        under_way.extend(actions.into_iter().map(|action| carry_out(state, &writers, action).boxed()));
        tokio::select! {
            Some(()) = under_way.next() => {}
            () = state.engine_changed.notified() => tokio::task::yield_now().await,
            _ = tick.tick() => {}
        }
    }
}

fn kind_of(kind: engine::Kind) -> Kind {
    match kind {
        engine::Kind::Pod => Kind::POD,
        engine::Kind::Claim => Kind::CLAIM,
        engine::Kind::Vmi => Kind::VMI,
        engine::Kind::Vm => Kind::VM,
    }
}

fn warning(Notice { kind, object, code, message, gist, renewed, while_waiting }: Notice) -> Warning {
    Warning { kind: kind_of(kind), object, reason: code, message, gist, renewed, while_waiting }
}

async fn carry_out(state: &State, writers: &Semaphore, action: Action) {
    match action {
        Action::Lift(order) => {
            let _turn = writers.acquire().await;
            let outcome = lift::lift(state, &order).await;
            state.change(|engine| engine.lifted(&order.pod, outcome));
        }
        Action::Fence(pod) => lift::fence(state, &pod).await,
        Action::MarkWaived(pod) => lift::mark_waived(state, &pod).await,
        Action::DeferGrowth(vmi, lacking) => {
            let _turn = writers.acquire().await;
            lift::defer_growth(state, &vmi, lacking).await;
        }
        Action::CatchUp(CatchUp { id, kind, namespace, names }) => {
            let Some(watch) = state.watches.of(kind_of(kind)) else { return };
            let part = watch.source.clone().within(&namespace);
            if names.is_empty() {
                watch.catch_up(&state.cluster, &part).await;
            }
            for name in names {
                watch.catch_up(&state.cluster, &part.clone().named(&name)).await;
            }
            state.change(|engine| engine.caught_up(id));
        }
        Action::ReadNamespace(name) => {
            let live = state.cluster.get::<Head>(&Kind::NAMESPACE.path("", &name)).await;
            let live = live.ok().map(|head| head.metadata.into_namespace());
            state.change(|engine| engine.namespace_read(&name, live.as_ref()));
        }
        Action::Notice(notice) => state.events.warn(warning(notice)),
    }
}
