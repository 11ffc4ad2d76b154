//! What tenants and administrators do during the run: a few requests a second, about as much as the quotas allow.

mod claims;
mod crews;
pub mod pods;
mod vms;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

use anyhow::Result;
use fastrand::Rng;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::sleep;

use super::stage::Stage;
use tollgate_testkit::api_status;

/// Something that begins again and again, such as the life of a pod.
type Life = fn(Actor) -> BoxFuture<'static, ()>;

/// Each with the mean time between its beginnings. A new kind of workload needs one line here.
const LIVES: [(Life, Duration); 8] = [
    (|actor| pods::live_under_tree(actor).boxed(), Duration::from_millis(1500)),
    (|actor| crews::live_in_backlog(actor).boxed(), Duration::from_secs(3)),
    (|actor| crews::live_as_group(actor).boxed(), Duration::from_secs(7)),
    (|actor| crews::live_as_replica(actor).boxed(), Duration::from_secs(6)),
    (|actor| pods::live(actor).boxed(), Duration::from_millis(600)),
    (|actor| vms::live(actor).boxed(), Duration::from_secs(3)),
    (|actor| claims::live(actor).boxed(), Duration::from_millis(900)),
    (|actor| administer(actor).boxed(), Duration::from_secs(3)),
];

/// What the API server told the tenants.
#[derive(Default)]
pub struct Answers {
    pub counts: BTreeMap<String, usize>,
    /// Answers that Tollgate must never give.
    pub wrong: Vec<String>,
    /// What the quiet tenant was refused, and when.
    pub quiet_refusals: Vec<(Instant, String)>,
}

pub struct Load {
    sources: Vec<JoinHandle<()>>,
    answers: Arc<Mutex<Answers>>,
}

/// What one life has to work with.
pub struct Actor {
    stage: Arc<Stage>,
    rng: Rng,
    /// Unique among the lives of its kind.
    serial: usize,
    answers: Arc<Mutex<Answers>>,
}

impl Load {
    pub fn start(stage: &Arc<Stage>, mut rng: Rng) -> Self {
        let answers = Arc::<Mutex<Answers>>::default();
        let source = |(life, period): (Life, Duration)| {
            let (stage, answers, mut rng) = (stage.clone(), answers.clone(), rng.fork());
            tokio::spawn(async move {
                let mut lives = JoinSet::new();
                for serial in 0.. {
                    lives.spawn(life(Actor {
                        stage: stage.clone(),
                        rng: rng.fork(),
                        serial,
                        answers: answers.clone(),
                    }));
                    while lives.try_join_next().is_some() {}
                    // Uneven, so that requests race now and then.
                    sleep(period.mul_f64(-(1.0 - rng.f64()).ln())).await;
                }
            })
        };
        let quiet = tokio::spawn(live_quietly(stage.clone(), answers.clone()));
        Self { sources: LIVES.map(source).into_iter().chain([quiet]).collect(), answers }
    }

    /// Ends every life where it stands.
    pub async fn stop(mut self) -> Answers {
        for source in self.sources.drain(..) {
            source.abort();
            let _ = source.await;
        }
        std::mem::take(&mut self.answers.lock())
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.sources.iter().for_each(JoinHandle::abort);
    }
}

impl Actor {
    /// Counts the answer to a request that may be refused for quota.
    fn note<T>(&self, request: &str, outcome: Result<T>) -> Option<T> {
        let answer = match outcome.as_ref().map_err(api_status) {
            Ok(_) => "accepted",
            Err(Some(status)) if status.message.contains("exceeded quota") => "refused for quota",
            Err(Some(status)) if status.code == 503 => "told to retry",
            Err(_) => "failed",
        };
        *self.answers.lock().counts.entry(format!("{request}, {answer}")).or_default() += 1;
        outcome.ok()
    }

    /// Counts the answer to a request that must wait if it does not fit.
    fn note_patient<T>(&self, request: &str, outcome: Result<T>) -> Option<T> {
        if let Some(error) = outcome.as_ref().err().filter(|error| format!("{error:#}").contains("exceeded quota")) {
            self.answers.lock().wrong.push(format!("a pod that could wait was refused: {error:#}"));
        }
        self.note(request, outcome)
    }
}

async fn live_quietly(stage: Arc<Stage>, answers: Arc<Mutex<Answers>>) {
    loop {
        let refusals = stage.neighbours.serve_quiet(Duration::from_secs(10)).await.refusals;
        answers.lock().quiet_refusals.extend(refusals);
        sleep(Duration::from_secs(1)).await;
    }
}

async fn administer(mut actor: Actor) {
    let (request, outcome) = actor.stage.tenants.change(&actor.stage.sandbox, &mut actor.rng).await;
    actor.note(request, outcome);
}

/// Tries a clean-up until it works, which it will once the faults are over.
async fn insist<F: Future<Output = Result<()>>>(attempt: impl Fn() -> F) {
    while attempt().await.is_err_and(|error| api_status(&error).is_none_or(|status| status.code != 404)) {
        sleep(Duration::from_secs(1)).await;
    }
}
