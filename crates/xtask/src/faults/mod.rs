//! The fault run: tenants at work under three replicas and three API servers while things break, judged by an independent checker.
//!
//! The seed fixes which faults strike and what the tenants ask for. It cannot fix how real processes interleave.

mod checker;
mod history;
mod inject;
mod load;
mod plan;
mod planted;
mod report;
mod stage;
mod tenants;

use self::checker::{Excuses, ON_TIME};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use futures::future::try_join_all;
use tokio::time::{Instant, sleep};

use self::checker::{ALLOWANCE, Allowance, World};
use self::inject::Struck;
use self::load::Load;
pub use self::report::FaultReport;
use self::stage::Stage;
use tollgate_testkit::wait_for;

/// Between rounds of faults. Longer than the allowance, so that some admissions are judged with no stretch.
const CALM: Duration = ALLOWANCE.saturating_add(Duration::from_secs(3));
/// Room that a dead leader or a failed create held is free after about 40 s.
const SETTLING: Duration = Duration::from_secs(120);

/// So the quiet tenant is not judged for this long after any fault but a tenant's.
const RECOVERY: Duration = Duration::from_secs(50);

#[derive(Clone, Debug)]
pub struct FaultRun {
    /// The `tollgate` to run.
    pub binary: PathBuf,
    pub faults: usize,
    pub seed: u64,
    /// Where to leave the replicas' logs and the history.
    pub logs: Option<PathBuf>,
}

impl FaultRun {
    /// An error means that the run could not be finished. What Tollgate did wrong is in the report.
    pub async fn run(&self) -> Result<FaultReport> {
        let stage = Arc::new(Stage::build(&self.binary).await?);
        let outcome = self.play(&stage).await;
        if let Some(folder) = &self.logs {
            stage.save_logs(folder)?;
        }
        outcome
    }

    async fn play(&self, stage: &Arc<Stage>) -> Result<FaultReport> {
        let mut rng = Rng::with_seed(self.seed);
        let started = Instant::now();
        let load = Load::start(stage, rng.fork());
        let mut struck: Vec<Struck> = Vec::new();
        let mut violations = Vec::new();
        for round in plan::rounds(self.faults, &mut rng) {
            sleep(if struck.iter().all(|fault| fault.is_mischief) { Duration::ZERO } else { CALM }).await;
            let mut faults = try_join_all(round.iter().map(|fault| inject::strike(stage, fault))).await?;
            violations.extend(stage.recover().await?);
            for fault in &round {
                if let plan::Kind::Tenant(mischief) = fault.kind {
                    wait_for("a tenant to tidy up", SETTLING, || stage.neighbours.tidy(mischief)).await?;
                }
            }
            faults.sort_by_key(|fault| fault.during.start);
            for fault in faults {
                let (from, to) = (stage.history.offset(fault.during.start), stage.history.offset(fault.during.end));
                eprintln!("fault {}/{}, {from:.1?} to {to:.1?}: {}", struck.len() + 1, self.faults, fault.name);
                struck.push(fault);
            }
        }
        sleep(CALM).await;
        let answers = load.stop().await;
        violations.extend(answers.wrong);

        stage.tenants.oversubscribe().await?;
        let outcomes = [stage.tenants.claim_all_storage(SETTLING).await, settle(stage).await];
        violations.extend(outcomes.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")));
        violations.extend(stage.recover().await?);

        let honest_until = Instant::now();
        let planted = planted::plant(stage).await?;
        stage.history.catch_up(&stage.sandbox).await?;
        let events = stage.history.events()?;

        let stretches = struck.iter().filter_map(|fault| fault.delays.clone());
        let allowance = Allowance::stretched_by(stretches);
        let verdict = checker::replay(&events, &allowance);
        let (overshot, real): (Vec<_>, Vec<_>) =
            verdict.overshoots.iter().partition(|found| found.workload == planted.overshoot);
        violations.extend(real.iter().map(ToString::to_string));

        let promises = checker::promises(&events);
        violations.extend(promises.broken);
        let mut evictions = checker::evictions(&events, &allowance);
        let wrongful = evictions.wrong.pop_if(|wrong| wrong.contains(&planted.evicted));
        violations.extend(evictions.wrong);

        let others = struck.iter().filter(|fault| !fault.is_mischief);
        let excuses =
            Excuses(others.map(|fault| fault.during.start..honest_until.min(fault.during.end + RECOVERY)).collect());
        let mut waits = checker::quiet_waits(&events);
        waits.retain(|(_, time)| !excuses.cover(time));
        let late = waits
            .iter()
            .filter(|(_, time)| time.end - time.start > ON_TIME)
            .map(|(pod, time)| (time.start, format!("{pod} waited for {:.1?} with room", time.end - time.start)));
        let refusals = [answers.quiet_refusals, planted.refusals].concat().into_iter();
        let refused = refusals
            .filter(|(at, _)| !excuses.cover(&(*at..*at)))
            .map(|(at, why)| (at, format!("the quiet tenant got: {why}")));
        let [late, refused] = [late.collect::<Vec<_>>(), refused.collect()].map(|mut found| {
            let real = found.extract_if(.., |(at, _)| *at < honest_until);
            violations.extend(real.map(|(at, what)| format!("at {:.1?}, {what}", stage.history.offset(at))));
            found.pop().map(|(_, what)| what)
        });
        let honest = waits.iter().filter(|(_, time)| time.start < honest_until);
        let mut quiet_waits: Vec<_> = honest.map(|(_, time)| time.end - time.start).collect();
        quiet_waits.sort();
        Ok(FaultReport {
            seed: self.seed,
            duration: started.elapsed(),
            faults: report::count(struck.iter().map(|fault| fault.name.clone())),
            answers: answers.counts,
            revisions: stage.history.revision(),
            events: verdict.events,
            admissions: verdict.admissions,
            filled_a_quota: verdict.filled_a_quota,
            allowed_for: verdict.allowed_for,
            longest_allowance: verdict.longest_allowance,
            quiet_waits,
            replacements: promises.replacements,
            groups_started: promises.groups_started,
            evictions: evictions.count - usize::from(wrongful.is_some()),
            planted: [
                ("overshoot", overshot.first().map(ToString::to_string)),
                ("stranded pod", planted.stranded),
                ("late start", late),
                ("refusal", refused),
                ("eviction", wrongful),
            ],
            violations,
        })
    }
}

/// Waits until nothing that fits is waiting, and every status equals the checker's own count.
async fn settle(stage: &Stage) -> Result<()> {
    wait_for("the cluster to settle", SETTLING, || async {
        sleep(Duration::from_secs(1)).await;
        stage.history.catch_up(&stage.sandbox).await?;
        let problems = World::after(&stage.history.events()?).unsettled();
        ensure!(problems.is_empty(), "{}", problems.join("; "));
        Ok(())
    })
    .await
}
