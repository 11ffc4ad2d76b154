//! A page of the usage books, as a `UsageRecord`.

use super::FormatError;
use crate::crd::usage::{UsageRecord, UsageRecordSpec};
use crate::kind::escape;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use std::time::Duration;
use tollgate_core::metering::{Day, Page, PageId, Row, Sort, Span};
use tollgate_core::{Name, Resource, Time};

const VERSION: i64 = 1;
/// The day as a number such as 20270131, which a selector can compare.
const DAY_LABEL: &str = "tollgate.dev/day";
const SORT_LABEL: &str = "tollgate.dev/of";
const SORTS: [(Sort, &str); 4] =
    [(Sort::Namespaces, "namespaces"), (Sort::Quotas, "quotas"), (Sort::Labels, "labels"), (Sort::Gaps, "gaps")];
/// Far more than the bounds on a page allow.
const MOST_UNPACKED: usize = 16 << 20;

/// Times are seconds since the day began.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Data {
    spans: Vec<(Name, u32, Vec<StoredRow>)>,
    gaps: Vec<(u32, u32)>,
    cut: bool,
}

/// The resource, its rates, its totals and its peak.
type StoredRow = (Resource, [f64; 3], [f64; 3], f64);

fn word(sort: Sort) -> &'static str {
    SORTS.iter().find(|it| it.0 == sort).map_or("", |it| it.1)
}

fn number(day: Day) -> String {
    day.date().strftime("%Y%m%d").to_string()
}

/// The query for the records of these sorts, after one day and before another.
pub fn selecting(sorts: &[Sort], after: Option<Day>, before: Option<Day>) -> String {
    let sorts = Vec::from_iter(sorts.iter().map(|sort| word(*sort))).join(",");
    let days = [('>', after), ('<', before)]
        .into_iter()
        .filter_map(|(test, day)| Some(format!(",{DAY_LABEL}{test}{}", number(day?))));
    format!("labelSelector={}", escape(&format!("{SORT_LABEL} in ({sorts}){}", String::from_iter(days))))
}

/// With all sorts.
pub fn all_sorts() -> [Sort; 4] {
    SORTS.map(|it| it.0)
}

pub fn encode(PageId { day, sort, part }: PageId, page: &Page) -> UsageRecord {
    let second = |time: Time| time.since(day.start()).as_secs() as u32;
    let row = |Row { resource, rates, totals, peak }: &Row| (resource.clone(), *rates, *totals, *peak);
    let data = Data {
        spans: page
            .spans
            .iter()
            .map(|(name, it)| (name.clone(), second(it.since), it.rows.iter().map(row).collect()))
            .collect(),
        gaps: page.gaps.iter().map(|(from, until)| (second(*from), second(*until))).collect(),
        cut: page.is_cut,
    };
    let packed = miniz_oxide::deflate::compress_to_vec_zlib(&serde_json::to_vec(&data).unwrap_or_default(), 6);
    let (of, data) = (word(sort).to_owned(), BASE64_STANDARD.encode(packed));
    let (name, labels) =
        (format!("{}-{of}-{part}", day.date()), [(DAY_LABEL.into(), number(day)), (SORT_LABEL.into(), of.clone())]);
    let mut record = UsageRecord::new(
        &name,
        UsageRecordSpec { version: VERSION, day: day.date().to_string(), of, part: part.into(), data },
    );
    record.metadata.labels = Some(labels.into());
    record
}

pub fn id(UsageRecordSpec { day, of, part, .. }: &UsageRecordSpec) -> Result<PageId, FormatError> {
    Ok(PageId {
        day: day.parse::<jiff::civil::Date>().map_err(|_| FormatError::Damaged("day"))?.into(),
        sort: SORTS.iter().find(|it| it.1 == of).ok_or(FormatError::Damaged("sort"))?.0,
        part: (*part).try_into().map_err(|_| FormatError::Damaged("part"))?,
    })
}

pub fn decode(spec: &UsageRecordSpec) -> Result<(PageId, Page), FormatError> {
    if spec.version > VERSION {
        return Err(FormatError::TooNew(spec.version.try_into().unwrap_or(u32::MAX)));
    }
    let (id, packed) = (id(spec)?, BASE64_STANDARD.decode(&spec.data).map_err(|_| FormatError::Damaged("data"))?);
    let json = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&packed, MOST_UNPACKED);
    let Data { spans, gaps, cut } = serde_json::from_slice(&json.map_err(|_| FormatError::Damaged("data"))?)?;
    let time = |second: u32| (id.day.start() + Duration::from_secs(second.into())).min(id.day.end());
    let row = |(resource, rates, totals, peak)| Row { resource, rates, totals, peak };
    let spans = spans
        .into_iter()
        .map(|(name, since, rows)| (name, Span { since: time(since), rows: rows.into_iter().map(row).collect() }));
    Ok((
        id,
        Page {
            spans: spans.collect(),
            gaps: gaps.into_iter().map(|(from, until)| (time(from), time(until))).collect(),
            is_cut: cut,
        },
    ))
}
