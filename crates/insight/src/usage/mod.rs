//! Who used what, from the records that the leader writes. The report is also the JSON output: only add to it.

mod csv;
mod tally;
#[cfg(test)]
mod tests;

pub use tally::Tally;

use anyhow::{Context, Result, bail, ensure};
use http::StatusCode;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;
use std::str::FromStr;
use tollgate_api::crd::usage::UsageRecord;
use tollgate_api::format::usage;
use tollgate_api::kind::Kind;
use tollgate_api::names::{LEASE, NAME_LABEL, annotation};
use tollgate_api::view::meta::Head;
use tollgate_core::metering::{Day, Sort};
use tollgate_core::selector::is_qualified_name;
use tollgate_core::{Name, Resource};
use tollgate_kube::Cluster;

/// The most that can be kept.
const MOST_DAYS: i64 = 3660;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum By {
    Namespace,
    Quota,
    /// The value of this label on each namespace, as it was at the time.
    Label(Name),
}

impl FromStr for By {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, text.strip_prefix("label:")) {
            ("namespace", _) | (_, Some(NAME_LABEL)) => Ok(Self::Namespace),
            ("quota", _) => Ok(Self::Quota),
            (_, Some(key)) if is_qualified_name(key) => Ok(Self::Label(key.into())),
            _ => Err("write namespace, quota or label:KEY, such as label:team"),
        }
    }
}

/// Both days are included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    pub from: Date,
    pub to: Date,
    pub by: By,
    /// Each line has the hours of each day too.
    pub daily: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub from: Date,
    pub to: Date,
    /// The end of the last day or, if that is yet to come, the time of the last figures.
    pub until: Timestamp,
    /// By group, then by resource.
    pub lines: Vec<Line>,
    /// The times that nobody observed. Nothing is counted for them.
    pub gaps: Vec<Gap>,
    pub unobserved_hours: f64,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    pub group: Name,
    pub resource: Resource,
    /// `cores`, `GiB` or `count`.
    pub unit: &'static str,
    /// Units times hours.
    pub hours: f64,
    /// `None` for the namespaces that lack the label.
    pub peak: Option<f64>,
    /// The part of `hours` that reclaimable work used.
    pub reclaimable_hours: f64,
    /// What `hours` would be if the limit had always been reached. `None` if there was none.
    pub limit_hours: Option<f64>,
    /// For each day, `hours` and `limit_hours`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub days: Vec<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Gap {
    pub from: Timestamp,
    pub until: Timestamp,
}

pub async fn read(cluster: &Cluster, own_namespace: &str, question: Question) -> Result<Report> {
    let (first, last, now) = (Day::from(question.from), Day::from(question.to), Timestamp::now());
    ensure!(first <= last, "{} is after {}", question.from, question.to);
    ensure!(first <= Day::of(now.into()), "{} is yet to come; days are in UTC", question.from);
    ensure!(last.0 - first.0 < MOST_DAYS, "a report covers up to {MOST_DAYS} days");
    // First, so that the records are at least as new.
    let lease = cluster.get::<Head>(&Kind::LEASE.path(own_namespace, LEASE)).await;
    let stored =
        lease.as_ref().ok().and_then(|it| it.metadata.annotation(annotation::METERED)?.parse::<Timestamp>().ok());
    let sort = match question.by {
        By::Namespace => Sort::Namespaces,
        By::Quota => Sort::Quotas,
        By::Label(_) => Sort::Labels,
    };
    // A later day's gaps tell that this one's rates held to its end.
    let queries = [
        usage::selecting(&[Sort::Gaps], Some(Day(first.0 - 1)), None),
        usage::selecting(&[sort], Some(Day(first.0 - 1)), Some(Day(last.0 + 1))),
    ];
    let mut records = Vec::new();
    for query in queries {
        match cluster.list::<UsageRecord>(Kind::USAGE_RECORD, "", &query).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => {
                bail!("this cluster keeps no usage records; install or upgrade Tollgate")
            }
            listed => records.extend(listed.context("cannot list usage records")?),
        }
    }
    let mut tally = Tally::new(question, stored, now);
    tally.add_all(records)?;
    let mut report = tally.finish();
    report.warnings.extend(lease.err().map(|why| {
        format!(
            "cannot read the Lease {own_namespace}/{LEASE}, so the time since the last change shows as a gap: {why}"
        )
    }));
    Ok(report)
}
