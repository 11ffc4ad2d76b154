//! The fault run: tenants at work under three replicas while things break, judged by an independent checker.
//!
//! The seed fixes which faults strike and what the tenants ask for. It cannot fix how real processes interleave.

mod checker;
mod history;
mod inject;
mod load;
mod plan;
mod report;
mod stage;
mod tenants;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::future::try_join_all;
use serde_json::json;
use tokio::time::{Instant, sleep};

use self::checker::{ALLOWANCE, Allowance, World};
use self::history::History;
use self::inject::Struck;
use self::load::Load;
pub use self::report::FaultReport;
use self::stage::Stage;
use tollgate_testkit::{Identity, Kind, PodBuilder, eventually, wait_for};

/// Between rounds of faults. Longer than the allowance, so that some admissions are judged with no stretch.
const CALM: Duration = ALLOWANCE.saturating_add(Duration::from_secs(3));
/// Room that a dead leader or a failed create held is free after about 40 s.
const SETTLING: Duration = Duration::from_secs(120);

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
            sleep(CALM).await;
            let mut faults = try_join_all(round.iter().map(|fault| inject::strike(stage, fault))).await?;
            violations.extend(stage.recover().await?);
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
        let outcomes = [stage.tenants.claim_all_storage(SETTLING).await, settle(&stage.history).await];
        violations.extend(outcomes.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")));
        violations.extend(stage.recover().await?);

        let planted = plant_overshoot(stage).await?;
        stage.history.wait_for_revision(planted).await?;
        let stretches = struck.iter().filter_map(|fault| fault.delays.clone());
        let verdict = checker::replay(&stage.history.events()?, &Allowance::stretched_by(stretches));
        let (caught, real): (Vec<_>, Vec<_>) = verdict.overshoots.iter().partition(|found| found.revision == planted);
        violations.extend(real.iter().map(ToString::to_string));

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
            planted: caught.first().map(ToString::to_string),
            violations,
        })
    }
}

/// Waits until nothing that fits is waiting, and every status equals the checker's own count.
async fn settle(history: &History) -> Result<()> {
    wait_for("the cluster to settle", SETTLING, || async {
        sleep(Duration::from_secs(1)).await;
        history.catch_up().await?;
        let problems = World::after(&history.events()?).unsettled();
        ensure!(problems.is_empty(), "{}", problems.join("; "));
        Ok(())
    })
    .await
}

/// Removes, as Tollgate, the gate of a pod that does not fit. Returns the revision of that write.
async fn plant_overshoot(stage: &Stage) -> Result<u64> {
    let namespace = stage.tenants.steady();
    let pod = eventually("a pod to wait", || namespace.create(PodBuilder::generated("planted-").cpu("1"))).await?;
    namespace.wait_held(&pod).await?;
    let ungate = json!({"spec": {"schedulingGates": null}});
    let name = pod.metadata.name.context("the pod has no name")?;
    let ungated = namespace.objects(Identity::Tollgate, Kind::POD).patch(&name, ungate).await?;
    Ok(ungated["metadata"]["resourceVersion"].as_str().context("the pod has no version")?.parse()?)
}
