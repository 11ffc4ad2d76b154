//! Carries out one fault, and undoes it.

use super::stage::USUAL_LAG;
use futures::FutureExt;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tollgate_testkit::{PATIENCE, wait_for};

use anyhow::Result;
use tokio::time::{Instant, sleep};

use super::load::pods::remove;
use super::plan::{Kind, Planned, Traffic};
use super::stage::{REPLICAS, Replica, Stage};
use tollgate_testkit::{Fault, PodBuilder, Requests, is_gated};

/// A watch that has failed again and again waits up to this long before it tries once more.
const RECONNECTING: Duration = Duration::from_secs(4);

pub struct Struck {
    pub name: String,
    pub during: Range<Instant>,
    /// When it could keep news from a replica that goes on deciding, or a decision from etcd.
    pub delays: Option<Range<Instant>>,
    /// It is a tenant's doing, and so no excuse for anything.
    pub is_mischief: bool,
}

pub async fn strike(stage: &Stage, fault: &Planned) -> Result<Struck> {
    sleep(fault.after).await;
    let leader = stage.leader().await;
    let mut in_turn = (fault.replica..).take(REPLICAS).map(|index| index % REPLICAS);
    let unharmed = in_turn.find(|index| stage.replicas[*index].process.try_lock().is_ok());
    let on_process = matches!(fault.kind, Kind::Kill | Kind::KillAfterGrant { .. } | Kind::Stop | Kind::Freeze);
    // Waiting for another fault to finish with the leader would only make the round longer.
    let is_free = |index: &usize| !on_process || stage.replicas[*index].process.try_lock().is_ok();
    let index = leader.filter(|_| fault.at_leader).filter(is_free).or(unharmed).unwrap_or(fault.replica);
    let replica @ Replica { tollgate, proxy, .. } = &stage.replicas[index];

    let turn = if on_process { Some(replica.process.lock().await) } else { None };
    let whom = if tollgate.is_leader().await.unwrap_or(false) { "the leader" } else { "a follower" };
    stage.route();
    let start = Instant::now();
    let name = match fault.kind {
        Kind::Kill => {
            tollgate.kill()?;
            sleep(fault.lasts / 2).await;
            start_again(tollgate).await?;
            format!("kill {whom}")
        }
        Kind::KillAfterGrant { on_node } => kill_after_grant(stage, replica, on_node, fault.lasts).await?.into(),
        Kind::Stop => {
            tollgate.stop().await?;
            start_again(tollgate).await?;
            format!("stop and restart {whom}")
        }
        Kind::Freeze => {
            tollgate.freeze()?;
            sleep(fault.lasts).await;
            tollgate.thaw()?;
            format!("freeze {whom}")
        }
        Kind::RestartApiServer => {
            let _turn = stage.api_server.lock().await;
            match stage.api_servers.get(fault.replica) {
                Some(server) => server.restart().await?,
                None => stage.sandbox.restart_api_server().await?,
            }
            "restart an API server".into()
        }
        Kind::Lag(lag) => {
            let server = &stage.api_servers[fault.replica % stage.api_servers.len()];
            server.set_lag(lag);
            sleep(fault.lasts).await;
            server.set_lag(USUAL_LAG);
            sleep(lag).await;
            "have an API server lag".into()
        }
        Kind::RestoreEtcd(revisions) => {
            let (sandbox, snapshot) = (&stage.sandbox, stage.sandbox.snapshot_etcd().await?);
            sleep(fault.lasts).await;
            sandbox.restore_etcd(snapshot, revisions, &stage.api_servers).await?;
            stage.history.resume(sandbox).await?;
            sandbox.restart_control_plane(&stage.api_servers).await?;
            // Until then, a ledger that has missed what came back would let too much in.
            stage.tenants.clear_after(2 * RECONNECTING).await?;
            format!("restore etcd, with revisions {revisions:?}").to_lowercase()
        }
        Kind::Tenant(mischief) => {
            // Another fault may fail its requests, and it then begins again.
            wait_for(mischief.describe(), 6 * PATIENCE, || {
                stage.neighbours.during(mischief, sleep(fault.lasts).map(Ok))
            })
            .await?;
            format!("tenant: {}", mischief.describe())
        }
        Kind::Proxy(harm, traffic) => {
            let rule = proxy.inject(requests(traffic), harm);
            sleep(fault.lasts).await;
            rule.ungate();
            if let Fault::DelayRequest(delay) | Fault::DelayReply(delay) = harm {
                sleep(delay).await;
            }
            format!("{}{}", describe(harm), if rule.hits() == 0 { " (none came)" } else { "" })
        }
        Kind::CutWatches => {
            proxy.cut_watches(Requests::watches());
            "cut watches".into()
        }
        Kind::ExpireWatches => {
            proxy.expire_watches(Requests::watches());
            describe(Fault::Expire).into()
        }
    };
    drop(turn);
    stage.route();
    let end = Instant::now();
    let delays = match fault.kind {
        Kind::Kill | Kind::KillAfterGrant { .. } | Kind::Stop | Kind::RestoreEtcd(_) | Kind::Tenant(_) => None,
        Kind::RestartApiServer | Kind::Proxy(Fault::Drop | Fault::LoseReply | Fault::Throttle, Traffic::All) => {
            Some(start..end + RECONNECTING)
        }
        _ => Some(start..end),
    };
    Ok(Struck { name, during: start..end, delays, is_mischief: matches!(fault.kind, Kind::Tenant(_)) })
}

/// The pod arrives after the takeover, while a rival waits for its room. A successor that forgot it overshoots.
async fn kill_after_grant(stage: &Stage, leader: &Replica, on_node: bool, lasts: Duration) -> Result<&'static str> {
    // In turns, since the last such fault's room may still be held back.
    let reserved = &stage.tenants.reserved;
    let turn = stage.grants.fetch_add(1, Ordering::Relaxed);
    let namespace = &reserved[turn % reserved.len()];
    let [granted, rival] = ["granted", "rival"].map(|role| format!("{role}-{turn}"));
    let stop = stage.checkpoint.stop();
    let pod = stop.mark(PodBuilder::named(&granted));
    let pod = if on_node { pod.node_name(&stage.nodes.names()[0]) } else { pod };

    let kill = async {
        // For Tollgate's own call, which is made beside the checkpoint's.
        sleep(Duration::from_secs(1)).await;
        let _ = namespace.create(PodBuilder::named(&rival)).await;
        leader.tollgate.kill()?;
        sleep(lasts).await;
        Ok(())
    };
    let arrived = stop.during(namespace.create(pod), kill).await?.is_ok_and(|pod| !is_gated(&pod));
    // This kills it too, if the pod never got as far as the checkpoint.
    start_again(&leader.tollgate).await?;
    remove(namespace, &rival).await;
    remove(namespace, &granted).await;
    Ok(if arrived { "kill the leader between a grant and the pod's arrival" } else { "kill the leader" })
}

/// A replica that cannot reach the API server as it starts says so and exits. A kubelet would start it again.
async fn start_again(tollgate: &tollgate_testkit::Tollgate) -> Result<()> {
    for _ in 0..60 {
        let Err(error) = tollgate.restart().await else { return Ok(()) };
        let last_words = tollgate.logs().lines().last().unwrap_or_default().to_owned();
        if !["error: cannot ", "error: user "].iter().any(|start| last_words.starts_with(start)) {
            return Err(error);
        }
        sleep(Duration::from_secs(1)).await;
    }
    tollgate.restart().await
}

fn requests(traffic: Traffic) -> Requests {
    match traffic {
        Traffic::All => Requests::all(),
        Traffic::PodWrites => Requests::writes().of("pods"),
        Traffic::LeaseWrites => Requests::writes().of("leases"),
        Traffic::Watches => Requests::watches(),
        Traffic::PodWatch => Requests::watches().of("pods"),
    }
}

fn describe(fault: Fault) -> &'static str {
    match fault {
        Fault::DelayRequest(_) | Fault::Hold => "delay requests",
        Fault::DelayReply(_) => "delay replies",
        Fault::Drop => "drop requests",
        Fault::LoseReply => "lose replies",
        Fault::Throttle => "answer requests with 429",
        Fault::Forbid => "answer requests with 403",
        Fault::Expire => "expire watches",
        Fault::Stall => "stall watch events",
    }
}
