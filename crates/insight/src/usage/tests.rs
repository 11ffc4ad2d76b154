//! Reports over whole days, which no cluster in a test lives through.

use super::*;
use tollgate_core::Time;
use tollgate_core::metering::{Page, PageId, Row, Span};

fn day(number: i8) -> Date {
    jiff::civil::date(2030, 1, number)
}

fn hour(number: i8, hour: i64) -> Time {
    Time(Day::from(day(number)).start().0 + hour * 3_600_000)
}

/// Each subject has so many CPUs from an hour on, under a limit of ten.
fn record(number: i8, sort: Sort, subjects: &[(&str, i64, f64)]) -> UsageRecord {
    let span = |(name, since, cpus): &(&str, i64, f64)| {
        let row = Row { resource: Resource::CPU, rates: [*cpus, 1.0, 10.0], totals: [0.0; 3], peak: 0.0 };
        ((*name).into(), Span { since: hour(number, *since), rows: vec![row] })
    };
    usage::encode(
        PageId { day: day(number).into(), sort, part: 0 },
        &Page { spans: subjects.iter().map(span).collect(), ..Page::default() },
    )
}

fn report(by: &str, mut records: Vec<UsageRecord>, days: &[i8], stored: Option<Time>, now: Time) -> Result<Report> {
    records.extend(days.iter().map(|number| record(*number, Sort::Gaps, &[])));
    let question = Question { from: day(1), to: day(3), by: by.parse().unwrap(), daily: false };
    let mut tally = Tally::new(question, stored.map(Into::into), now.into());
    tally.add_all(records).map(|()| tally.finish())
}

fn gap(from: Time, until: Time) -> Gap {
    Gap { from: from.into(), until: until.into() }
}

#[test]
fn rates_hold_to_the_end_of_their_day_or_to_the_leaders_last_word() {
    let records =
        || vec![record(1, Sort::Namespaces, &[("shop", 12, 2.0)]), record(3, Sort::Namespaces, &[("shop", 1, 4.0)])];
    let ended = report("namespace", records(), &[1, 3], Some(hour(9, 0)), hour(9, 0)).unwrap();
    assert_eq!(ended.csv().lines().nth(1), Some("shop,requests.cpu,cores,116,4,35,350,24"));
    assert_eq!(ended.gaps, [gap(hour(2, 0), hour(3, 0))]);

    let live = report("namespace", records(), &[1, 2, 3], Some(hour(3, 2)), Time(hour(3, 2).0 + 30_000)).unwrap();
    assert_eq!((live.lines[0].hours, live.gaps, live.until), (28.0, vec![], hour(3, 2).into()));

    for (stored, hours, from) in [(Some(hour(3, 2)), 28.0, 2), (None, 24.0, 1)] {
        let down = report("namespace", records(), &[1, 2, 3], stored, hour(3, 5)).unwrap();
        assert_eq!((down.lines[0].hours, down.gaps), (hours, vec![gap(hour(3, from), hour(3, 5))]));
    }
}

#[test]
fn namespaces_that_lack_the_label_are_a_group_too() {
    let records = vec![record(1, Sort::Labels, &[("", 0, 5.0), ("team=red", 0, 2.0), ("tier=gold", 0, 4.0)])];
    let lines = report("label:team", records, &[1], Some(hour(9, 0)), hour(9, 0)).unwrap().lines;
    let found = Vec::from_iter(lines.iter().map(|line| (line.group.as_str(), line.hours, line.peak)));
    assert_eq!(found, [("(none)", 72.0, None), ("red", 48.0, Some(2.0))]);
}

#[test]
fn a_record_that_cannot_be_read_is_named_and_never_skipped() {
    let whole = record(1, Sort::Namespaces, &[("shop", 0, 1.0)]);
    let (mut damaged, mut later) = (whole.clone(), whole);
    (damaged.spec.data, later.spec.version) = ("AAAA".into(), 2);
    for (record, cause) in [(damaged, "its data cannot be read"), (later, "only a later release")] {
        let error = format!("{:#}", report("namespace", vec![record], &[1], None, hour(9, 0)).unwrap_err());
        assert!(error.contains("2030-01-01-namespaces-0") && error.contains(cause), "{error}");
    }
}
