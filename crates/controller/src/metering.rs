//! Every replica meters usage, and the leader writes it down.

use crate::engine::SharedEngine;
use crate::settings::LiveSettings;
use anyhow::{Context, Result};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::time::sleep;
use tollgate_api::crd::usage::UsageRecord;
use tollgate_api::format::{FormatError, usage};
use tollgate_api::kind::Kind;
use tollgate_api::view::meta::Head;
use tollgate_core::metering::{Books, Day, Meter, PageId, Sort};
use tollgate_core::{Name, Time};
use tollgate_kube::watches::Watches;
use tollgate_kube::{Cluster, clock};

/// The pause after a round of writes grows with their number, which bounds their rate.
const SHORTEST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(40);
const PAUSE_FOR_EACH: Duration = Duration::from_millis(250);
/// For how long changes are kept while no leader stores them.
const LONGEST_MEMORY: Duration = Duration::from_secs(300);
/// A longer pause between two samples means that this process was not running.
const ASLEEP_AFTER: Duration = Duration::from_secs(10);

pub struct Metering {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub watches: &'static Watches,
    pub settings: &'static LiveSettings,
    pub meter: Mutex<Meter>,
    /// The time up to which the records are right. It is kept on the Lease.
    pub stored: Mutex<Option<Time>>,
}

/// The books, with the version that each page is stored at.
struct Open {
    books: Books,
    versions: BTreeMap<PageId, Name>,
}

impl Metering {
    /// Takes note of what the Lease says.
    pub fn hear(&self, annotation: Option<&str>) {
        *self.stored.lock() = annotation.and_then(|text| text.parse::<jiff::Timestamp>().ok()).map(Time::from);
    }

    /// For the Lease.
    pub fn annotation(&self) -> Option<String> {
        self.stored.lock().map(|time| jiff::Timestamp::from(time).to_string())
    }

    /// It never ends.
    pub async fn sample(&self) {
        loop {
            sleep(Duration::from_millis(1000 - clock::now().wall.0.rem_euclid(1000).unsigned_abs())).await;
            let sees = self.settings.config().keep_months > 0
                && self.watches.unsynced().is_none()
                && self.watches.are_current();
            let (stored, wall, mut meter) = (*self.stored.lock(), clock::now().wall, self.meter.lock());
            if !sees || meter.known().is_some_and(|(_, latest)| wall.since(latest) > ASLEEP_AFTER) {
                *meter = Meter::default();
            }
            let mut engine = self.engine.lock();
            let touched = engine.take_touched();
            if sees {
                meter.sample(touched, &engine.view());
            }
            drop(engine);
            // In whole minutes, since each step visits every subject.
            let oldest = Time((wall.0 - LONGEST_MEMORY.as_millis() as i64) / 60_000 * 60_000);
            meter.forget_until(stored.unwrap_or_default().max(oldest));
        }
    }

    /// For the leader. It never ends.
    pub async fn record(&self) {
        let (mut open, mut tidied) = (None, None);
        loop {
            let (months, today) = (self.settings.config().keep_months, Day::of(clock::now().wall));
            let written = if months > 0 { self.write(&mut open).await } else { Ok(0) };
            let written = written
                .inspect_err(|error| tracing::warn!(error = format!("{error:#}"), "cannot record usage; retrying"));
            if months > 0 && written.is_ok() && tidied != Some((months, today)) {
                tidied = self.expire(months, today).await.then_some((months, today));
            }
            sleep((PAUSE_FOR_EACH * written.unwrap_or_default()).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }

    async fn read(&self) -> Result<Open> {
        let (stored, today) = (*self.stored.lock(), Day::of(clock::now().wall));
        let first = match stored {
            Some(stored) => Day::of(stored),
            None => {
                let days = self
                    .cluster
                    .list::<UsageRecord>(Kind::USAGE_RECORD, "", &usage::selecting(&[Sort::Gaps], None, None))
                    .await?;
                days.iter().filter_map(|it| usage::id(&it.spec).ok()).map(|id| id.day).max().unwrap_or(today)
            }
        };
        let query = usage::selecting(&usage::all_sorts(), Some(Day(first.min(today).0 - 1)), None);
        let (mut pages, mut versions) = (BTreeMap::new(), BTreeMap::new());
        for UsageRecord { metadata, spec } in self.cluster.list(Kind::USAGE_RECORD, "", &query).await? {
            let name = metadata.name.unwrap_or_default();
            let advice = |why: FormatError| anyhow::anyhow!("UsageRecord {name}: {why}; restore it or delete it");
            let (id, page) = usage::decode(&spec).map_err(advice)?;
            pages.insert(id, page);
            versions.insert(id, metadata.resource_version.unwrap_or_default().into());
        }
        Ok(Open { books: Books::open(pages, stored), versions })
    }

    /// Returns how many records it wrote. After a failure all are read anew, since another leader may have been at them.
    async fn write(&self, kept: &mut Option<Open>) -> Result<u32> {
        let mut open = match kept.take() {
            Some(open) => open,
            None => self.read().await.context("cannot read the records")?,
        };
        let (through, mut written) = (open.books.enter(&self.meter.lock()), 0);
        for (id, page) in open.books.take_unwritten() {
            let mut record = usage::encode(id, page);
            let path = Kind::USAGE_RECORD.path("", record.metadata.name.as_deref().unwrap_or_default());
            // An empty entry makes the API server stop tracking the fields, which would double a small record.
            record.metadata.managed_fields = Some(vec![Default::default()]);
            record.metadata.resource_version = open.versions.get(&id).map(Name::to_string);
            let Head { metadata } = match record.metadata.resource_version {
                Some(_) => self.cluster.replace(&path, &record).await?,
                None => self.cluster.create(Kind::USAGE_RECORD, "", &record).await?,
            };
            open.versions.insert(id, metadata.resource_version);
            written += 1;
        }
        if let Some(through) = through {
            open.versions.retain(|id, _| id.day >= Day::of(through));
            *self.stored.lock() = Some(through);
        }
        *kept = Some(open);
        Ok(written)
    }

    /// Says whether that is done.
    async fn expire(&self, months: u8, today: Day) -> bool {
        let oldest = today.date().saturating_sub(jiff::Span::new().months(months));
        let query = usage::selecting(&usage::all_sorts(), None, Some(oldest.into()));
        let expire = async {
            let any = format!("{}?limit=1&{query}", Kind::USAGE_RECORD.path("", ""));
            match self.cluster.get::<serde_json::Value>(&any).await?["items"][0].is_null() {
                true => Ok(()),
                false => self.cluster.delete_all(Kind::USAGE_RECORD, &query).await,
            }
        };
        expire.await.inspect_err(|error| tracing::warn!(%error, "cannot delete old usage records; retrying")).is_ok()
    }
}
