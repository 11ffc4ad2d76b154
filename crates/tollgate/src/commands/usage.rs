//! `tollgate usage`: who used what.

use crate::connection::{Connection, block_on};
use crate::terminal::{Output, clean, print, table};
use anyhow::Result;
use jiff::civil::Date;
use std::process::ExitCode;
use tollgate_core::text::{list, span};
use tollgate_insight::live::find_own_namespace;
use tollgate_insight::usage::{self, By, Line, Question, Report};
use tollgate_kube::Cluster;

#[derive(clap::Args)]
pub struct Args {
    /// The first day, in UTC, such as 2027-01-01
    #[arg(long, value_name = "DATE", value_parser = date)]
    from: Date,
    /// The last day, which is included
    #[arg(long, value_name = "DATE", value_parser = date)]
    to: Date,
    /// What to add up by: namespace, quota or label:KEY
    #[arg(long, value_name = "GROUP", default_value = "namespace")]
    by: By,
    /// The form of the output
    #[arg(long, short, value_enum, default_value = "table")]
    output: Form,
    /// The namespace that Tollgate runs in [default: that of its Lease, or aaq]
    #[arg(long, value_name = "NAME", value_parser = crate::flags::namespace)]
    tollgate_namespace: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    Table,
    Csv,
    Json,
}

fn date(text: &str) -> Result<Date, &'static str> {
    let date = Date::strptime("%Y-%m-%d", text).ok().filter(|date| (1971..9999).contains(&date.year()));
    date.ok_or("write a day that exists as YEAR-MONTH-DAY, such as 2027-01-31")
}

fn text(report: &Report) -> String {
    let figure = |value: f64| format!("{value:.places$}", places = if value > 0.0 && value < 1.0 { 4 } else { 1 });
    let row = |Line { group, resource, unit, hours, peak, reclaimable_hours, limit_hours, .. }: &Line| {
        let idle = limit_hours.map(|limit| format!("{:.0}%", (100.0 * (1.0 - hours / limit)).max(0.0)));
        let optional = [*peak, Some(*reclaimable_hours).filter(|it| *it > 0.0), *limit_hours];
        let [peak, reclaimable, limit] = optional.map(|it| it.map_or_else(|| "-".into(), figure));
        [
            group.to_string(),
            resource.to_string(),
            (*unit).into(),
            figure(*hours),
            peak,
            reclaimable,
            limit,
            idle.unwrap_or_else(|| "-".into()),
        ]
    };
    let head = ["GROUP", "RESOURCE", "UNIT", "HOURS", "PEAK", "RECLAIMABLE", "LIMIT HOURS", "IDLE"];
    let body = if report.lines.is_empty() {
        "No usage is on record.".into()
    } else {
        table(head, report.lines.iter().map(row))
    };
    format!("{body}\n\nFrom {} until {}.", report.from, report.until)
}

pub fn main(Args { from, to, by, output, tollgate_namespace, connection }: Args) -> Result<ExitCode> {
    let report = block_on(async {
        let cluster = Cluster::connect(&connection.into()).await?;
        let own_namespace = match tollgate_namespace {
            Some(given) => given,
            None => find_own_namespace(&cluster).await,
        };
        usage::read(&cluster, &own_namespace, Question { from, to, by, daily: false }).await
    })?;
    let unobserved = span(std::time::Duration::from_secs((report.unobserved_hours * 3600.0).round() as u64));
    let gaps = list(report.gaps.iter().map(|gap| format!("{} to {}", gap.from, gap.until)), ", ");
    let gaps = gaps.map(|gaps| format!("nothing is counted for {unobserved} that nobody observed: {gaps}"));
    gaps.iter().chain(&report.warnings).for_each(|warning| eprintln!("warning: {}", clean(warning)));
    match output {
        Form::Table => print(&text(&report))?,
        Form::Csv => print(&report.csv())?,
        Form::Json => Output::Json.print(&report, String::new)?,
    }
    Ok(ExitCode::SUCCESS)
}
