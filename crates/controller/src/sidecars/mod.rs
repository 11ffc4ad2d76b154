//! Sidecar calculators, which price pods over gRPC.
//!
//! Every replica finds its own, and asks them about every pod that a quota counts, so that a follower's ledger
//! is warm. The engine says which pod is next, and what an answer or the lack of one means.

mod calculator;
mod failure;
mod offers;
mod pods;
mod roster;
mod wire;

use crate::engine::SharedEngine;
use calculator::{Calculator, probe};
use failure::Failure;
use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use offers::{as_if_stored, patience};
use parking_lot::Mutex;
use pods::{Fields, Pods};
use roster::Roster;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};
use tollgate_api::kind::Kind;
use tollgate_api::view::meta::Meta;
use tollgate_core::Name;
use tollgate_core::action::Outcome;
use tollgate_core::admission::request::Call;
use tollgate_core::ids::ObjectRef;
use tollgate_core::object::pod::{Calculation, Pod};
use tollgate_core::price::calculators::Calculators;
use tollgate_kube::watches::Watches;
use wire::Question;

const SCAN_EVERY: Duration = Duration::from_millis(500);
const PROBES_AT_ONCE: usize = 64;
/// For stored pods. Each question is from another namespace.
const QUESTIONS_AT_ONCE: usize = 16;
const ANSWER_WITHIN: Duration = Duration::from_secs(5);
/// Retries and refreshes fall due with no event.
const TICK: Duration = Duration::from_millis(200);

pub struct Sidecars {
    engine: &'static SharedEngine,
    watches: &'static Watches,
    /// There are calculators, or should be. Without any, this is all that a pod or a request costs here.
    in_use: AtomicBool,
    shared: Mutex<Shared>,
    turns: offers::Turns,
    work: Notify,
}

/// Locked before the engine, never after.
#[derive(Default)]
struct Shared {
    roster: Roster,
    pods: Pods,
    /// `pods` has every pod.
    filled: bool,
    /// What the engine was last told, and for which sockets.
    told: (Calculators, Vec<PathBuf>),
}

impl Sidecars {
    pub fn new(engine: &'static SharedEngine, watches: &'static Watches) -> Self {
        let (in_use, shared, turns, work) = Default::default();
        Self { engine, watches, in_use, shared, turns, work }
    }

    pub fn are_in_use(&self) -> bool {
        self.in_use.load(Ordering::Relaxed)
    }

    /// How many calculators answer, and why pods wait for others, if they do.
    pub fn health(&self) -> (usize, Calculators) {
        let shared = self.shared.lock();
        (shared.roster.healthy().count(), shared.told.0.clone())
    }

    pub fn keep(&self, pod: &Pod, json: &str) {
        if self.are_in_use() {
            self.shared.lock().pods.keep(pod, json);
        }
    }

    pub fn forget(&self, id: &ObjectRef) {
        if self.are_in_use() {
            self.shared.lock().pods.forget(id);
        }
    }

    /// Says that the engine may have a new question.
    pub fn wake(&self) {
        if self.are_in_use() {
            self.work.notify_one();
        }
    }

    /// A question on the pods as they are now, for the calculators that there are now.
    fn inquiry(&self, write: impl FnOnce(&Pods) -> Result<Question, Failure>) -> Result<Inquiry, Failure> {
        let shared = self.shared.lock();
        if let Calculators::Missing(why) = &shared.told.0 {
            return Err(Failure::Missing(why.clone()));
        }
        let calculators = shared.roster.healthy().map(|(_, calculator)| calculator.clone()).collect();
        Ok(Inquiry { question: write(&shared.pods)?, calculators })
    }
}

struct Inquiry {
    question: Question,
    calculators: Vec<Calculator>,
}

async fn ask(inquiry: Result<Inquiry, Failure>, deadline: Instant) -> Calculation {
    match inquiry {
        Ok(Inquiry { question, calculators }) => {
            let answers = join_all(calculators.iter().map(|calculator| calculator.price(question.clone(), deadline)));
            answers.await.into_iter().fold(Calculation::Unmatched, Calculation::and)
        }
        Err(why) => Calculation::Failed(why.to_string()),
    }
}

fn sockets_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    let sockets = entries.into_iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_socket()));
    Ok(sockets.map(|entry| entry.path()).collect())
}

impl Sidecars {
    /// Changes the roster, and brings the engine and the kept pods in line with it.
    fn update<T>(&self, change: impl FnOnce(&mut Roster) -> T) -> T {
        let shared = &mut *self.shared.lock();
        let result = change(&mut shared.roster);
        let mut status = shared.roster.status();
        let (in_use, watch) = (status != Calculators::None, self.watches.of(Kind::POD));
        let pods = self.engine.lock().view().all_pods().len();
        if self.in_use.swap(in_use, Ordering::Relaxed) != in_use {
            (shared.pods, shared.filled) = (Pods::default(), false);
            watch.iter().for_each(|watch| watch.abridge(!in_use));
        }
        shared.filled =
            shared.filled || (watch.is_some_and(|watch| watch.progress().synced) && shared.pods.count() >= pods);
        if status == Calculators::Ready && !shared.filled {
            status =
                Calculators::Missing("Tollgate is still reading the pods to send to its sidecar calculators".into());
        }
        let now = (status, shared.roster.healthy().map(|(path, _)| path.to_owned()).collect());
        if shared.told != now {
            match &now {
                (Calculators::Missing(why), _) => tracing::warn!(why, "pods wait for a sidecar calculator"),
                (_, sockets) => tracing::info!(?sockets, "the sidecar calculators have changed"),
            }
            self.engine.apply(now.0.clone());
            shared.told = now;
            self.work.notify_one();
        }
        result
    }

    /// Takes the containers that the `AAQ` names.
    pub fn declare(&self, names: &[Name]) {
        self.update(|roster| roster.declare(names));
    }

    /// Finds the calculators and asks them. It never ends.
    pub async fn run(&self, folder: Option<&Path>) {
        let Some(folder) = folder else {
            self.update(|roster| roster.trouble = Some("Tollgate was started without --sidecar-dir".into()));
            return std::future::pending().await;
        };
        tokio::join!(self.discover(folder), self.ask_about_stored());
    }

    /// The first listing comes before any await, so a replica never starts out unaware of a socket.
    async fn discover(&self, folder: &Path) {
        loop {
            let sockets = self.update(|roster| {
                let found = sockets_in(folder).map_err(|error| format!("cannot read {}: {error}", folder.display()));
                if let Err(why) = &found
                    && roster.trouble.as_ref() != Some(why)
                {
                    tracing::warn!(why, "cannot look for sidecar calculators");
                }
                roster.trouble = found.as_ref().err().cloned();
                roster.list(found.unwrap_or_default(), std::time::Instant::now())
            });
            let probes = futures::stream::iter(sockets).map(|(path, connected)| async move {
                let condition = probe(&path, connected).await;
                (path, condition)
            });
            let outcomes = probes.buffer_unordered(PROBES_AT_ONCE).collect().await;
            self.update(|roster| roster.probed(outcomes));
            sleep(SCAN_EVERY).await;
        }
    }

    async fn ask_about_stored(&self) {
        let mut under_way = FuturesUnordered::new();
        loop {
            while under_way.len() < QUESTIONS_AT_ONCE {
                let Some(pod) = self.engine.lock().next_to_calculate() else { break };
                let answer = ask(self.inquiry(|pods| pods.about_stored(&pod)), Instant::now() + ANSWER_WITHIN);
                under_way.push(async move { (answer.await, pod) });
            }
            tokio::select! {
                Some((calculation, pod)) = under_way.next() => {
                    self.engine.report(Outcome::Calculated(pod.clone(), calculation));
                    tokio::task::yield_now().await;
                }
                () = self.work.notified() => {}
                () = sleep(TICK), if self.are_in_use() => {}
            }
        }
    }

    /// Sets the calculators' answer on `pod`, which was read from `json`, if there are any and a quota counts it.
    pub async fn calculate(&self, pod: &mut Pod, meta: &Meta, json: &str, call: Call) {
        if !self.are_in_use() || !self.engine.lock().view().wants_calculations(&pod.id.namespace) {
            return;
        }
        let (deadline, id) = (Instant::now() + patience(call), &pod.id);
        let asking = async {
            let turns = self.turns.of(&id.namespace);
            let turn = async { (turns.acquire().await, self.turns.all.acquire().await) };
            let Ok(_turn) = timeout_at(deadline, turn).await else {
                return Calculation::Failed("too many pods are being priced".into());
            };
            let whole = as_if_stored(Fields::of_pod(json), meta);
            ask(self.inquiry(|pods| pods.about_offered(id, whole)), deadline).await
        };
        // Boxed, or every webhook call would carry its size.
        let calculation = Box::pin(asking).await;
        if let (Calculation::Failed(why), false) = (&calculation, matches!(call, Call::Screen { .. })) {
            tracing::warn!(namespace = %id.namespace, pod = %id.name, why, "cannot price a pod that cannot wait");
        }
        pod.calculation = Some(Box::new(calculation));
    }
}
