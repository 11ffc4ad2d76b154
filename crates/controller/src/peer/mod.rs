//! Gets a request decided by the leader, whether that is this replica or another.

mod courier;

pub use self::courier::Courier;
use self::courier::NotUnderstood;
use crate::engine::SharedEngine;
use crate::leader::leadership::STANDBY_EVERY;
use crate::stop::Stop;
use anyhow::{Context, Result};
use parking_lot::Mutex;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};
use tollgate_api::webhooks::route::Route;
use tollgate_core::action::{Outcome, Pending};
use tollgate_core::admission::request::{Answer, Call, Decision, Object, Request, RetryCause};

/// How much longer a follower waits for the leader than the leader waits for its journal.
const HOP: Duration = Duration::from_millis(700);
/// How long a follower still listens for the answer about a pod that it has gated meanwhile.
const LATE_WITHIN: Duration = Duration::from_secs(10);
/// After a failed call, pods that can wait take the gate for this long without trying.
const SHUN_FOR: Duration = Duration::from_secs(1);
/// How long a request that cannot wait at the gate waits here for the watches.
const UNSEEN_WITHIN: Duration = Duration::from_secs(2);
/// How long it waits for a successor, when the leader hands over.
const SUCCESSOR_WITHIN: Duration = Duration::from_secs(6);

pub struct Peer {
    engine: &'static SharedEngine,
    stop: &'static Stop,
    courier: &'static Courier,
    link: Mutex<Link>,
}

#[derive(Default)]
struct Link {
    leader: Option<SocketAddr>,
    seen_alive: bool,
    shunned_until: Option<Instant>,
    /// This replica is ending its term.
    leaving: bool,
}

impl Peer {
    pub fn new(engine: &'static SharedEngine, stop: &'static Stop, courier: &'static Courier) -> Self {
        Self { engine, stop, courier, link: Mutex::default() }
    }

    /// `renewed` says that another replica has just been seen to write the Lease.
    pub fn set_leader(&self, leader: Option<SocketAddr>, renewed: bool) {
        let link = &mut *self.link.lock();
        if std::mem::replace(&mut link.leader, leader) != leader {
            link.shunned_until = None;
        }
        link.seen_alive |= renewed;
    }

    /// Returns what it was.
    pub fn set_leaving(&self, leaving: bool) -> bool {
        std::mem::replace(&mut self.link.lock().leaving, leaving)
    }

    fn is_shunned(&self) -> bool {
        self.link.lock().shunned_until.is_some_and(|until| Instant::now() < until)
    }

    /// Whether another replica has been seen leading since this one started.
    pub fn has_seen_leader(&self) -> bool {
        self.link.lock().seen_alive
    }
}

/// How long a request waits for the journal that lists it. Giving up on a first call costs little, since a pod
/// then takes the gate. Giving up on a second fails the write, so that has most of the webhook's 10 s.
fn journal_within(call: Call) -> Duration {
    match call {
        Call::Screen { .. } | Call::Announce | Call::Insist | Call::Abandon { .. } => Duration::from_secs(2),
        Call::Create { .. } | Call::Update => Duration::from_secs(9),
    }
}

/// How long a request waits for its namespace's earlier writes to arrive, when those have its whole share of reserved room.
fn share_within(call: Call) -> Duration {
    if matches!(call, Call::Screen { .. }) { Duration::from_millis(100) } else { Duration::from_secs(4) }
}

/// Takes back room that nobody was told of, also when the caller hangs up and the request is dropped.
struct Unanswered {
    engine: &'static SharedEngine,
    pending: Option<Pending>,
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        if let Some(pending) = self.pending {
            self.engine.report(Outcome::Unanswered(pending));
        }
    }
}

impl Peer {
    /// Asks whichever replica leads, and waits a little where a write cannot wait at the gate.
    pub async fn decide(&self, mut request: Request) -> Answer {
        let started = Instant::now();
        loop {
            let leads = self.engine.holds_lease();
            let answer = if leads { self.decide_here(&request).await } else { self.ask_leader(&request).await };
            match (&answer, request.call) {
                (Answer::Retry(RetryCause::Unseen), Call::Announce) if started.elapsed() < UNSEEN_WITHIN => {}
                (Answer::Retry(RetryCause::Unseen), Call::Announce) => request.call = Call::Insist,
                // A leader that cannot be reached has died, and its Lease outlasts any request.
                (Answer::Retry(RetryCause::NoLeader), _)
                    if started.elapsed() < SUCCESSOR_WITHIN && !self.is_shunned() => {}
                _ => return answer,
            }
            sleep(Duration::from_millis(25)).await;
        }
    }

    pub async fn decide_here(&self, request: &Request) -> Answer {
        let announces = matches!(request.call, Call::Announce | Call::Insist);
        // A new ticket would end with this term. And a follower may ask for a moment longer, when the successor has its ticket.
        if (announces && (self.stop.is_requested() || self.link.lock().leaving)) || !self.engine.holds_lease() {
            return request.call.fallback(RetryCause::NoLeader);
        }
        let (started, mut pause) = (Instant::now(), Duration::from_millis(2));
        let (Decision { answer, after }, stored) = loop {
            match self.engine.admit(request) {
                (Decision { answer: Answer::Retry(RetryCause::Yielding), .. }, _) => {}
                decided => break decided,
            }
            if started.elapsed() >= share_within(request.call) {
                return request.call.fallback(RetryCause::Yielding);
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(50));
        };

        let Some(pending) = after else { return answer };
        let mut unanswered = Unanswered { engine: self.engine, pending: Some(pending) };
        if let Some(mut stored) = stored
            && timeout(
                journal_within(request.call).saturating_sub(started.elapsed()),
                stored.wait_for(|stored| *stored >= pending.revision),
            )
            .await
            .is_ok_and(|seen| seen.is_ok())
        {
            unanswered.pending = None;
            return answer;
        }
        request.call.fallback(RetryCause::NoLeader)
    }

    async fn ask_leader(&self, request: &Request) -> Answer {
        let shunned = self.is_shunned();
        let leader = self.link.lock().leader;
        let fallback = request.call.fallback(RetryCause::NoLeader);
        let Some(leader) = leader.filter(|_| !(shunned && fallback == Answer::Gate)) else { return fallback };
        match self.call(leader, request).await {
            Ok(answer) => answer,
            // A leader of an earlier release leaves `count/pods` with the managed quota.
            Err(error) if error.is::<NotUnderstood>() && matches!(request.object, Object::Waiting(_)) => Answer::Admit,
            Err(error) => {
                if !shunned {
                    tracing::warn!(%leader, error = format!("{error:#}"), "cannot reach the leader");
                }
                self.link.lock().shunned_until = Some(Instant::now() + SHUN_FOR);
                fallback
            }
        }
    }

    async fn call(&self, leader: SocketAddr, request: &Request) -> Result<Answer> {
        let courier = self.courier;
        let mut answer = Box::pin(courier.ask(leader, request.clone()));
        let outcome = timeout(journal_within(request.call) + HOP, &mut answer).await;
        if let (Err(_), Call::Screen { content, .. }) = (&outcome, request.call) {
            // A slow leader may yet hold room for the pod, which would then wait 35 s behind itself.
            let abandon = Request { call: Call::Abandon { content }, ..request.clone() };
            tokio::spawn(timeout(LATE_WITHIN, async move {
                if let Ok(Answer::Admit) = answer.await {
                    let _ = courier.ask(leader, abandon).await;
                }
            }));
        }
        outcome.context("no answer in time")?
    }

    /// Tells the leader, for as long as it is so, that this replica could price pods in its place. It never ends.
    pub async fn stand_by(&self, can_price: impl Fn() -> bool) {
        loop {
            let leader = self.link.lock().leader.filter(|_| can_price() && !self.stop.is_requested());
            if let Some(leader) = leader {
                let _ = timeout(HOP, self.courier.post(leader, Route::Standby, String::new())).await;
            }
            sleep(STANDBY_EVERY).await;
        }
    }
}
