//! The short answers of the waiting pods that are on the screen. Each takes several trials, so they are renewed a few at a time.

use crate::live::Live;
use crate::report::{Answer, Fetched, Reference, explain};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// After this, one request begins no further answer.
const BUDGET: Duration = Duration::from_millis(100);
/// An older one is not shown.
const LIFETIME: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Answers(Mutex<HashMap<Reference, (Instant, Arc<Answer>)>>);

fn work_out(live: &Live, pod: &Reference) -> Option<Answer> {
    let object = serde_json::json!({"metadata": {"namespace": pod.namespace, "name": pod.name}});
    live.read(|snapshot| explain(snapshot, pod, &Fetched { object, ..Fetched::default() }))
        .ok()
        .map(|found| found.answer)
}

impl Answers {
    /// Renews those that are from before the last change, the oldest first.
    pub fn renew<'a>(&self, live: &Live, pods: impl Iterator<Item = &'a Reference>, changed: Instant) {
        let (started, mut known) = (Instant::now(), self.0.lock());
        known.retain(|_, (at, _)| at.elapsed() < LIFETIME);
        let mut due =
            Vec::from_iter(pods.map(|pod| (known.get(pod).map(|it| it.0), pod)).filter(|(at, _)| *at < Some(changed)));
        due.sort_by_key(|(at, _)| *at);
        for (_, pod) in due.into_iter().take_while(|_| started.elapsed() < BUDGET) {
            known.extend(work_out(live, pod).map(|answer| (pod.clone(), (Instant::now(), Arc::new(answer)))));
        }
    }

    pub fn of(&self, pod: &Reference) -> Option<Arc<Answer>> {
        self.0.lock().get(pod).map(|(_, answer)| answer.clone())
    }
}
