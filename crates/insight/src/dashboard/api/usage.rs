//! One month's usage of one resource, by day.

use super::Failure;
use crate::dashboard::query::{BadQuery, Page, Query};
use crate::usage::{Gap, Line, Question, Report};
use jiff::civil::Date;
use serde::Serialize;
use std::collections::BTreeSet;
use tollgate_core::Resource;

const CHARTS: usize = 12;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct View<'a> {
    from: Date,
    resources: BTreeSet<&'a Resource>,
    resource: Option<&'a Resource>,
    /// The largest first.
    charts: Page<&'a Line>,
    gaps: &'a [Gap],
    unobserved_hours: f64,
    warnings: &'a [String],
}

pub fn question(query: &Query) -> Result<Question, Failure> {
    let today = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date();
    let month = query.get("month").map_or(Ok(today), |month| format!("{month}-01").parse());
    let month = month.ok().filter(|month| month.year() > 1970 && *month <= today);
    let month = month.ok_or_else(|| Failure::NoObject("name a month that has begun, such as 2027-01".into()))?;
    let by = query.get("by").unwrap_or("namespace").parse().map_err(|why: &str| Failure::NoObject(why.into()))?;
    Ok(Question { from: month.first_of_month(), to: month.last_of_month(), by, daily: true })
}

impl<'a> View<'a> {
    pub fn of(report: &'a Report, query: &Query) -> Result<Self, BadQuery> {
        let resources = BTreeSet::from_iter(report.lines.iter().map(|line| &line.resource));
        let wanted = [query.get("resource").map(Resource::named), Some(Resource::CPU), Some(Resource::VM_CPU)];
        let resource = wanted.iter().flatten().find_map(|it| resources.get(it)).or(resources.first()).copied();
        let mut lines = Vec::from_iter(report.lines.iter().filter(|line| Some(&line.resource) == resource));
        lines.sort_by(|one, other| other.hours.total_cmp(&one.hours));
        let Report { from, gaps, unobserved_hours, warnings, .. } = report;
        let charts = query.page("charts", CHARTS, lines.into_iter())?;
        Ok(Self { from: *from, resources, resource, charts, gaps, unobserved_hours: *unobserved_hours, warnings })
    }
}
