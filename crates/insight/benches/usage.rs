//! The size of one busy day's usage records, and the time to meter it and to report a year of such days.
//!
//! `cargo bench --bench usage [-- NAMESPACES [ROUNDS]]` prints a Markdown table.

#[path = "../../api/benches/support/mod.rs"]
mod support;

use std::time::Duration;
use support::{TABLE_HEAD, row, size_and_rounds, summary, timed};
use tollgate_api::crd::usage::UsageRecord;
use tollgate_api::format::usage;
use tollgate_core::engine::Engine;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::quota::{Limit, Quota, QuotaKey, QuotaKind};
use tollgate_core::metering::{Books, Day, Meter, Page, PageId, Sort};
use tollgate_core::object::pod::Pod;
use tollgate_core::selector::Namespace;
use tollgate_core::{Amount, Now, Resource, Time, Uid};
use tollgate_insight::usage::{By, Question, Tally};

const FIRST: Day = Day(20_000);
const RESOURCES: [Resource; 6] =
    [Resource::PODS, Resource::CPU, Resource::MEMORY, Resource::CPU_LIMIT, Resource::MEMORY_LIMIT, Resource::STORAGE];

/// Each namespace has a quota and one of a hundred teams, and all its amounts change every hour.
/// Returns the pages, and the longest that entering an hour's changes took.
fn busy_day(namespaces: usize) -> (Vec<(PageId, Page)>, Duration) {
    let (mut engine, mut meter, mut books, mut rng) =
        (Engine::default(), Meter::default(), Books::default(), fastrand::Rng::with_seed(1));
    let name = |serial: usize| format!("project-{serial}");
    for serial in 0..namespaces {
        let labels = [("team".into(), format!("team-{}", serial % 100).into())].into();
        engine.apply(Namespace { name: name(serial).into(), labels, ..Namespace::default() });
        let limits =
            RESOURCES.iter().map(|resource| Limit::new(resource.as_str(), Amount::mebibytes(1 << 16))).collect();
        let key = QuotaKey::new(QuotaKind::Namespace, &name(serial), "quota");
        engine.apply(Quota {
            key,
            uid: Uid::default(),
            selector: None,
            limits,
            scopes: Vec::new(),
            order: Default::default(),
            audit: false,
            require: Default::default(),
        });
    }
    let mut longest = Duration::ZERO;
    for hour in 0..24 {
        let wall = Time(FIRST.start().0 + (hour * 3600 + rng.i64(0..3600)) * 1000);
        engine.set_time(Now { steady: wall, wall });
        for serial in 0..namespaces {
            let amount = |resource: Resource| {
                let size = rng.i64(1..200);
                let amount = if resource.is_bytes() {
                    Amount::mebibytes(128 * size)
                } else {
                    Amount::millis(250 * size).whole()
                };
                (resource, amount)
            };
            let id = ObjectRef {
                namespace: name(serial).into(),
                uid: Uid::from_bits(serial as u128 + 1),
                ..ObjectRef::default()
            };
            engine.apply(Pod { id, plain: RESOURCES.map(amount).into(), ..Pod::default() });
        }
        let (touched, mut time) = (engine.take_touched(), Duration::ZERO);
        timed(&mut time, || meter.sample(touched, &engine.view()));
        let through = books.enter(&meter);
        through.into_iter().for_each(|through| meter.forget_until(through));
        longest = longest.max(time);
    }
    (books.take_unwritten().map(|(id, page)| (id, page.clone())).collect(), longest)
}

/// From the JSON of a year's records to the CSV.
fn report_seconds(year: &[String]) -> f64 {
    let (question, end) = (
        Question { from: FIRST.date(), to: Day(FIRST.0 + 364).date(), by: By::Namespace, daily: false },
        Day(FIRST.0 + 365).start(),
    );
    let mut time = Duration::ZERO;
    let csv = timed(&mut time, || {
        let mut tally = Tally::new(question, Some(end.into()), end.into());
        tally.add_all(year.iter().map(|json| serde_json::from_str::<UsageRecord>(json).unwrap()).collect()).unwrap();
        tally.finish().csv()
    });
    assert!(csv.lines().count() > RESOURCES.len());
    time.as_secs_f64()
}

fn main() {
    let (namespaces, rounds) = size_and_rounds(1000);
    let (pages, _) = busy_day(namespaces);
    let on = |day: Day| {
        let wanted = pages.iter().filter(|(id, _)| [Sort::Namespaces, Sort::Gaps].contains(&id.sort));
        wanted.map(move |(id, page)| {
            let mut record = usage::encode(*id, page);
            record.spec.day = day.date().to_string();
            serde_json::to_string(&record).unwrap()
        })
    };
    let year = Vec::from_iter(FIRST.through(Day(FIRST.0 + 364)).flat_map(on));
    println!("{TABLE_HEAD}");
    let (median, shown) = summary((0..rounds).map(|_| report_seconds(&year)));
    row(&format!("A year's report for {namespaces} namespaces, s"), &shown, median, 5.0, " s");

    let (pages, sampling) = busy_day(10 * namespaces);
    let sizes =
        Vec::from_iter(pages.iter().map(|(id, page)| serde_json::to_string(&usage::encode(*id, page)).unwrap().len()));
    let (all, largest) = (sizes.iter().sum::<usize>() >> 10, sizes.iter().max().unwrap_or(&0) >> 10);
    println!(
        "\nOne day of {} namespaces: {} records, {all} KiB in all, the largest {largest} KiB.",
        10 * namespaces,
        sizes.len()
    );
    println!("A sample in which all of them have changed: {sampling:.0?}.");
}
