//! `tollgate usage`, against a count of the test's own.

use crate::Plans;
use crate::common::program::stdout;
use crate::failover::fleet::Fleet;
use crate::fixtures::Cluster;
use crate::support::{BINARY, limited, refused, start, timing};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};
use std::time::{Duration, Instant};
use tollgate_api::format::usage::encode;
use tollgate_core::metering::{Day, Page, PageId, Row, Sort, Span};
use tollgate_core::{Resource, Time};
use tollgate_testkit::{
    Identity, Kind, Objects, PATIENCE, PodBuilder, Sandbox, TEAM_LABEL, VmBuilder, claim_of, eventually, items,
    own_cluster, tests, wait_for,
};

pub const RECORD: Kind = Kind::new("tollgate.dev/v1alpha1", "UsageRecord", "usagerecords");

pub fn add(plans: &mut Plans) {
    plans.vms.shared(tests![a_migrating_vm_is_billed_its_guest_once_and_after_its_namespace_has_gone]);
    plans.long.push(own_cluster!(three_leader_kills_leave_it_within_half_a_percent));
    plans.short.push(own_cluster!(old_records_go_and_a_restart_leaves_a_gap));
    plans.short.push(own_cluster!(a_year_of_1000_namespaces).ignored());
}

/// Returns once all that Tollgate has seen by now is in the records.
pub async fn wait_recorded(sandbox: &Sandbox) -> Result<()> {
    let (leases, after) =
        (Objects::namespaced(&sandbox.admin(), Kind::LEASE, "aaq"), Timestamp::now() + Duration::from_secs(1));
    wait_for("usage to be recorded", 2 * PATIENCE, || async {
        let lease = leases.get("aaq-controller").await?;
        let stored = lease["metadata"]["annotations"]["tollgate.dev/metered"].as_str().context("nothing is")?;
        ensure!(stored.parse::<Timestamp>()? >= after, "it is until {stored}");
        Ok(())
    })
    .await
}

fn today() -> Day {
    Day::of(Timestamp::now().into())
}

async fn ask(sandbox: &Sandbox, since: Day, by: &str, form: &str) -> Result<String> {
    let [from, to] = [since, today()].map(|day| day.date().to_string());
    stdout(
        sandbox.command(BINARY, Identity::Admin).args(["usage", "--from", &from, "--to", &to, "--by", by, "-o", form]),
    )
    .await
}

/// From yesterday, since a test may run at midnight.
async fn report(sandbox: &Sandbox, by: &str) -> Result<Value> {
    Ok(serde_json::from_str(&ask(sandbox, Day(today().0 - 1), by, "json").await?)?)
}

fn line<'a>(report: &'a Value, group: &str, resource: &str) -> &'a Value {
    items(&report["lines"]).iter().find(|it| it["group"] == group && it["resource"] == resource).unwrap_or(&Value::Null)
}

pub async fn a_migrating_vm_is_billed_its_guest_once_and_after_its_namespace_has_gone(cluster: &Cluster) -> Result<()> {
    let (team, _) = limited(cluster, "billed", &[("cpu/vmi", "6"), ("cpu", "1")]).await?;
    team.objects(Identity::Tenant, Kind::CLAIM).create(claim_of("data", "3Gi", "")).await?;
    team.wait_held(&team.create(PodBuilder::named("large").cpu("2")).await?).await?;
    let migration =
        cluster.kubevirt.start(&team, VmBuilder::named("db").cores(4).memory("2Gi")).await?.create_migration().await?;
    migration.create_target().await?;
    migration.run_target().await?;
    wait_recorded(cluster).await?;
    team.delete_pods().await?;
    team.delete().await?;

    let (by_namespace, by_quota) = (report(cluster, "namespace").await?, report(cluster, "quota").await?);
    for (resource, unit, peak) in
        [("requests.cpu/vmi", "cores", 4.0), ("requests.memory/vmi", "GiB", 2.0), ("requests.storage", "GiB", 3.0)]
    {
        let found = line(&by_namespace, team.name(), resource);
        ensure!(
            found["peak"] == peak && found["unit"] == unit && found["hours"].as_f64() > Some(0.0),
            "{resource}: {found}"
        );
    }
    ensure!(line(&by_namespace, team.name(), "pods.waiting")["hours"].as_f64() > Some(0.0), "{by_namespace}");
    let idle = line(&by_quota, &format!("arq/{}/quota", team.name()), "requests.cpu");
    ensure!(idle["hours"] == 0.0 && idle["limitHours"].as_f64() > Some(0.0), "{by_quota}");
    let csv = ask(cluster, Day(today().0 - 1), "namespace", "csv").await?;
    ensure!(
        csv.starts_with("group,resource,unit,hours,peak,")
            && csv.contains(&format!("\n{},requests.storage,GiB,", team.name())),
        "{csv}"
    );

    let forged = json!(encode(PageId { day: Day(1), sort: Sort::Gaps, part: 0 }, &Page::default()));
    refused(Objects::cluster(&cluster.client(Identity::Tenant), RECORD).create(forged).await, "forbidden")
}

/// Pods of one CPU come and go beside one that stays. The test notes when each call has returned.
pub async fn three_leader_kills_leave_it_within_half_a_percent() -> Result<()> {
    let fleet = Fleet::start(2, timing(6, 8)).await?;
    let (sandbox, mut rng) = (&fleet.sandbox, fastrand::Rng::with_seed(1));
    // Nothing is gated, so that pods come and go while nobody leads.
    let team = sandbox.namespace("metered", &[(TEAM_LABEL, "red")]).await?;
    wait_recorded(sandbox).await?;
    let kills = async {
        for _ in 0..3 {
            let (leader, follower) = fleet.roles().await?;
            leader.process.kill()?;
            follower.wait_leading().await?;
            leader.process.restart().await?;
            // The next to lead must have seen all that is not stored yet.
            wait_recorded(sandbox).await?;
        }
        anyhow::Ok(())
    };
    let (mut kills, mut running, mut seconds) = (std::pin::pin!(kills), Vec::new(), 0.0);
    // A replica reads its ledger at each full second, so a change in the middle of one is half a second from both.
    let mut beat = tokio::time::interval_at(
        tokio::time::Instant::now()
            + Duration::from_millis((1300 - Timestamp::now().as_millisecond() % 1000).unsigned_abs()),
        Duration::from_secs(1),
    );
    let (began, mut is_over) = (Timestamp::now(), false);
    for serial in 0.. {
        tokio::select! {
            outcome = &mut kills, if !is_over => is_over = outcome.map(|()| true)?,
            _ = beat.tick() => {
                if !is_over && (running.len() < 20 || rng.bool()) {
                    running.push((team.create(PodBuilder::named(&format!("pod-{serial}")).cpu("1")).await?, Instant::now()));
                } else {
                    let ending = if is_over { running.len() } else { 1 };
                    for (pod, since) in running.drain(..ending.min(4)) {
                        team.delete_pod(&pod).await?;
                        seconds += since.elapsed().as_secs_f64();
                    }
                }
            }
        }
        if is_over && running.is_empty() {
            break;
        }
    }
    wait_recorded(sandbox).await?;
    for (by, group) in [("namespace", team.name()), ("label:team", "red")] {
        let report = report(sandbox, by).await?;
        let found = line(&report, group, "requests.cpu")["hours"].as_f64().unwrap_or_default() * 3600.0;
        eprintln!("{found:.1} CPU-seconds by {by}, against {seconds:.1}");
        ensure!((found / seconds - 1.0).abs() < 0.005, "{found} CPU-seconds, against {seconds}");
        let late = items(&report["gaps"])
            .iter()
            .find(|gap| gap["until"].as_str().and_then(|it| it.parse().ok()) > Some(began));
        ensure!(late.is_none(), "{late:?}");
    }
    Ok(())
}

/// A day on which so many namespaces have used six resources.
async fn store_day(sandbox: &Sandbox, day: Day, namespaces: u32) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(day.0.unsigned_abs());
    let mut span = |serial: u32| {
        let resources = [
            Resource::PODS,
            Resource::CPU,
            Resource::MEMORY,
            Resource::CPU_LIMIT,
            Resource::MEMORY_LIMIT,
            Resource::STORAGE,
        ];
        let row = |resource: Resource| {
            let mut amount =
                || f64::from(rng.u32(1..200)) * if resource.is_bytes() { f64::from(1 << 27) } else { 0.25 };
            Row {
                rates: [amount(), 0.0, amount()],
                totals: [amount() * 40_001.0, 0.0, amount() * 43_200.0],
                peak: amount(),
                resource,
            }
        };
        (
            format!("project-{serial}").into(),
            Span { since: Time(day.start().0 + 43_200_000), rows: resources.map(row).into() },
        )
    };
    let mut pages = Vec::from_iter((0..namespaces.div_ceil(100)).map(|part| {
        let spans = (part * 100..namespaces.min(part * 100 + 100)).map(&mut span).collect();
        (PageId { day, sort: Sort::Namespaces, part }, Page { spans, ..Page::default() })
    }));
    pages.push((PageId { day, sort: Sort::Gaps, part: 0 }, Page::default()));
    let records = sandbox.objects(RECORD);
    futures::future::try_join_all(pages.iter().map(|(id, page)| records.create(json!(encode(*id, page)))))
        .await
        .map(drop)
}

pub async fn old_records_go_and_a_restart_leaves_a_gap() -> Result<()> {
    let (sandbox, tollgate) = start().await?;
    let (old, recent) = (Day(today().0 - 70), Day(today().0 - 50));
    for day in [old, recent] {
        store_day(&sandbox, day, 1).await?;
    }
    let configs = sandbox.objects(Kind::TOLLGATE_CONFIG);
    refused(configs.apply("tollgate", json!({"spec": {"usage": {"keepMonths": -1}}})).await, "must be from 0 to 120")?;
    configs.apply("tollgate", json!({"spec": {"usage": {"keepMonths": 2}}})).await?;
    eventually("the older day to go", || async {
        let days = Vec::from_iter(sandbox.objects(RECORD).list().await?.iter().map(|it| it["spec"]["day"].clone()));
        let has = |day: Day| days.iter().filter(|it| **it == day.date().to_string()).count();
        ensure!((has(old), has(recent)) == (0, 2), "{days:?}");
        Ok(())
    })
    .await?;

    wait_recorded(&sandbox).await?;
    tollgate.stop().await?;
    let stopped = Timestamp::now();
    tollgate.restart().await?;
    wait_recorded(&sandbox).await?;
    let report = report(&sandbox, "namespace").await?;
    let gap = items(&report["gaps"]).last().context("there is no gap")?;
    let [from, until] = ["from", "until"].map(|end| gap[end].as_str().and_then(|it| it.parse::<Timestamp>().ok()));
    ensure!(
        from < Some(stopped) && from > Some(stopped - Duration::from_secs(60)) && until > Some(stopped),
        "{report}"
    );
    Ok(())
}

/// Prints how long the command takes, with the API server's part.
pub async fn a_year_of_1000_namespaces() -> Result<()> {
    let (sandbox, _tollgate) = start().await?;
    let first = Day(today().0 - 365);
    for day in first.through(Day(today().0 - 1)) {
        store_day(&sandbox, day, 1000).await?;
    }
    for _ in 0..5 {
        let started = Instant::now();
        ensure!(ask(&sandbox, first, "namespace", "csv").await?.lines().count() == 6001);
        eprintln!("{:.2?}", started.elapsed());
    }
    Ok(())
}
