//! Reservations through a follower, with no leader, and across a leader's death.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{
    Balancer, Checkpoint, Identity, PodBuilder, Sandbox, SandboxOptions, Tollgate, TollgateOptions, eventually,
    is_gated, refusal, wait_for,
};

use super::forgery::SECRET;
use super::tenant::{CPU, Tenant, exceeded, placed, pod, retryable};
use crate::support::{BINARY, sandbox_with, timing};
use tollgate_testkit::harness::Fixture;

pub struct Pair {
    leader: Tollgate,
    follower: Tollgate,
    checkpoint: Checkpoint,
    _balancer: Balancer,
    sandbox: Sandbox,
}

impl Fixture for Pair {}

impl Pair {
    /// The API server calls only the follower.
    pub async fn start() -> Result<Self> {
        let sandbox = sandbox_with(SandboxOptions { no_scheduler: true, ..Default::default() }).await?;
        let balancer = Balancer::start().await?;
        let options =
            TollgateOptions { webhook_url: Some(balancer.url()), args: timing(8, 20), ..TollgateOptions::default() };
        let leader = Tollgate::start(&sandbox, BINARY, options.clone()).await?;
        leader.wait_leader().await?;
        let follower = Tollgate::start(&sandbox, BINARY, options).await?;
        balancer.set_endpoints([follower.webhook_address()]);
        let checkpoint = Checkpoint::before_storage(&sandbox).await?;
        Ok(Self { leader, follower, checkpoint, _balancer: balancer, sandbox })
    }
}

pub async fn a_follower_reserves_at_the_leader(pair: &Pair) -> Result<()> {
    let team = Tenant::with_cpus(&pair.sandbox, "2").await?;
    team.admit(pod("plain", "1")).await?;
    exceeded(team.create(placed("large", "2")).await)?;
    team.admit(placed("last", "1")).await?;
    Tenant::with_cpus(&pair.sandbox, "5").await?.check_burst(5).await
}

pub async fn questions_that_go_together_each_get_their_own_answer(pair: &Pair) -> Result<()> {
    let team = Tenant::with_cpus(&pair.sandbox, "100").await?;
    let create = async |serial: usize| {
        let (name, fits) = (format!("pod-{serial}"), serial.is_multiple_of(2));
        match team.create(placed(&name, &if fits { "1".into() } else { (100 + serial).to_string() })).await {
            Ok(_) => ensure!(fits, "{name} was let in"),
            refused => {
                let message = refusal(refused)?.message;
                ensure!(!fits && message.contains(&format!("requested: {CPU}={},", 100 + serial)), "{name}: {message}");
            }
        }
        Ok(())
    };
    futures::future::try_join_all((0..64).map(create)).await?;
    team.quota.wait_used(&[(CPU, "32")]).await
}

pub async fn a_follower_gates_while_the_leader_does_not_answer(pair: &Pair) -> Result<()> {
    let team = Tenant::with_cpus(&pair.sandbox, "1").await?;
    pair.leader.freeze()?;
    // With no name yet, it could not share the room that the leader holds for it on waking.
    let patient = team.create(PodBuilder::generated("patient-").cpu("1"));
    let (patient, impatient) = tokio::join!(patient, team.create(placed("impatient", "1")));
    pair.leader.thaw()?;
    retryable(impatient)?;
    let patient = patient?;
    ensure!(is_gated(&patient), "the follower let a pod in by itself");
    team.wait_released(&patient).await.map(drop)
}

pub async fn open_reservations_outlive_the_leader(pair: &Pair) -> Result<()> {
    let team = Tenant::with_cpus(&pair.sandbox, "2").await?;
    let idle = Tenant::with_cpus(&pair.sandbox, "2").await?;
    let answered = async || {
        let metrics = pair.follower.metrics().await?;
        anyhow::Ok(metrics.sum("tollgate_webhook_duration_seconds_count", &[]))
    };
    let before = answered().await?;
    let takeover = async {
        eventually("both calls for the pod to be answered", || async {
            ensure!(answered().await? >= before + 2.0, "they are not");
            Ok(())
        })
        .await?;
        pair.leader.kill()?;

        let rival = team.create(pod("rival", "1")).await?;
        let fitting = idle.create(pod("fitting", "1")).await?;
        ensure!(is_gated(&rival) && is_gated(&fitting), "a pod got no gate with no leader");
        retryable(idle.create(placed("impatient", "1")).await)?;

        idle.wait_released(&fitting).await?;
        ensure!(team.is_gated(&rival).await?, "the successor gave the dead leader's grant away");
        refusal(team.create(placed("impatient", "1")).await).map(drop)
    };
    let stop = pair.checkpoint.stop();
    let granted = stop.during(team.admit(stop.mark(placed("granted", "2"))), takeover).await??;
    team.quota.wait_used(&[(CPU, "2")]).await?;
    team.check_still_waiting(&team.pod("rival").await?).await?;

    team.delete_pod(&granted).await?;
    wait_for("the room that was held back", Duration::from_secs(60), || async {
        ensure!(!team.is_gated("rival").await?, "the rival still waits");
        Ok(())
    })
    .await
}

pub async fn an_outage_gives_no_secret_away(pair: &Pair) -> Result<()> {
    let team = Tenant::with_cpus(&pair.sandbox, "4").await?;
    team.admit(placed("running", "1")).await?;
    let mut secrets = Vec::new();
    for name in SECRET {
        let caller = pair.sandbox.caller(name).await?;
        secrets.extend(caller.path().rsplit('/').next().map(String::from));
    }
    pair.follower.kill()?;

    let launcher = pod("launcher", "1").label("kubevirt.io", "virt-launcher");
    for outcome in [
        team.create(pod("plain", "1")).await,
        team.create(placed("placed", "1")).await,
        team.create(pod("gated", "1").gate("example.com/theirs")).await,
        team.create_as(Identity::KubeVirt, launcher).await,
        team.resize("running", "main", json!({"requests": {"cpu": "2"}})).await,
    ] {
        let seen = format!("{:?}", refusal(outcome)?);
        ensure!(seen.contains("failed calling webhook"), "{seen}");
        ensure!(secrets.iter().all(|secret| !seen.contains(secret)), "{seen}");
    }
    Ok(())
}
