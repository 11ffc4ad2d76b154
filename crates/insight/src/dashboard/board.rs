//! Samples the cluster, so that its size costs once for each change and not once for each request.

use super::answers::Answers;
use super::history::{History, Series};
use crate::live::Live;
use crate::report::{self, Consumer, ExplainError, Explanation, Overview, Reference};
use crate::usage::{self, Question};
use jiff::Timestamp;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tollgate_core::Name;

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// Some things change with no event: a Lease that runs out, or a Deployment, which is not watched.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A busy, large cluster is sampled less often, so that sampling takes at most a fifth of the time.
const REST_FOR_WORK: u32 = 4;

pub struct Board {
    pub live: Live,
    pub opened: Timestamp,
    pub answers: Answers,
    /// The last report that was asked for.
    usage: Mutex<Option<(Question, Instant, Arc<usage::Report>)>>,
    latest: Mutex<Arc<Sample>>,
    history: Mutex<History>,
}

/// One moment, with whatever has been asked about it.
pub struct Sample {
    pub taken: Instant,
    pub overview: Overview,
    breakdowns: Mutex<HashMap<Reference, Arc<[Consumer]>>>,
    explanations: Mutex<HashMap<Reference, Arc<Explanation>>>,
}

impl Sample {
    fn take(live: &Live, history: &Mutex<History>) -> Arc<Self> {
        let overview = live.read(report::overview);
        history.lock().record(Timestamp::now().as_second(), &overview.quotas);
        Arc::new(Self { taken: Instant::now(), overview, breakdowns: Mutex::default(), explanations: Mutex::default() })
    }
}

impl Board {
    pub fn new(live: Live) -> Self {
        let (opened, history) = (Timestamp::now(), Mutex::default());
        Self {
            latest: Mutex::new(Sample::take(&live, &history)),
            live,
            opened,
            history,
            answers: Answers::default(),
            usage: Mutex::default(),
        }
    }

    /// Samples whether or not a page is open, so that the history has no holes.
    pub async fn follow(&self) -> Infallible {
        let mut changes = self.live.changes();
        loop {
            let started = Instant::now();
            changes.mark_unchanged();
            *self.latest.lock() = Sample::take(&self.live, &self.history);
            tokio::time::sleep(SHORTEST_PAUSE.max(started.elapsed() * REST_FOR_WORK)).await;
            let _ = tokio::time::timeout(LONGEST_PAUSE, changes.changed()).await;
        }
    }

    pub fn latest(&self) -> Arc<Sample> {
        self.latest.lock().clone()
    }

    pub fn history(&self, quota: &Reference, resource: &Name) -> Series {
        self.history.lock().of(quota, resource)
    }

    pub fn breakdown(&self, quota: &Reference) -> Arc<[Consumer]> {
        let find = || self.live.read(|snapshot| report::breakdown(&snapshot.world, &quota.quota_key()?));
        let sample = self.latest();
        let mut known = sample.breakdowns.lock();
        known.entry(quota.clone()).or_insert_with(|| find().unwrap_or_default().into()).clone()
    }

    pub async fn usage(&self, question: Question) -> anyhow::Result<Arc<usage::Report>> {
        if let Some((_, _, known)) =
            self.usage.lock().clone().filter(|(asked, at, _)| *asked == question && at.elapsed() < LONGEST_PAUSE)
        {
            return Ok(known);
        }
        let own_namespace = self.live.read(|snapshot| snapshot.world.own_namespace().to_owned());
        let report = Arc::new(usage::read(&self.live.cluster, &own_namespace, question.clone()).await?);
        *self.usage.lock() = Some((question, Instant::now(), report.clone()));
        Ok(report)
    }

    pub async fn explain(&self, object: &Reference) -> Result<Arc<Explanation>, ExplainError> {
        let sample = self.latest();
        if let Some(known) = sample.explanations.lock().get(object) {
            return Ok(known.clone());
        }
        let explanation = Arc::new(self.live.explain(object).await?);
        sample.explanations.lock().insert(object.clone(), explanation.clone());
        Ok(explanation)
    }
}
