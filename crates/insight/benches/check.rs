//! `tollgate check` from the bytes of a YAML file to its report as JSON, and the same for ten times as much.
//!
//! `cargo bench --bench check [-- DOCUMENTS [ROUNDS]]` prints a Markdown table.

#[path = "../../api/benches/support/mod.rs"]
mod support;

use std::hint::black_box;
use std::time::Duration;
use support::{TABLE_HEAD, row, size_and_rounds, summary, timed};
use tollgate_insight::check::{Check, Input, Options};

/// A namespace, a quota, an instance type and three workloads. Two of their nine pods wait.
const TEAM: &str = include_str!("../../../examples/team.yaml");
const DOCUMENTS_IN_TEAM: usize = 6;

fn manifests(teams: usize) -> String {
    let team = |serial| TEAM.replace("shop", &format!("team-{serial}")).replace("u1.large", &format!("size-{serial}"));
    (0..teams).map(team).collect::<Vec<_>>().join("---\n")
}

fn milliseconds(yaml: &str, teams: usize) -> f64 {
    let mut time = Duration::ZERO;
    let report = timed(&mut time, || {
        let mut input = Input::default();
        input.add("teams.yaml", yaml.as_bytes()).unwrap();
        let report = Check::new(input, Options::default()).unwrap().run(None, None).unwrap();
        black_box(serde_json::to_string_pretty(&report).unwrap());
        report
    });
    assert_eq!(report.waiting.iter().map(|stopped| stopped.count).sum::<u64>(), 2 * teams as u64);
    time.as_secs_f64() * 1000.0
}

fn main() {
    let (documents, rounds) = size_and_rounds(10_000);
    let teams = documents.div_ceil(DOCUMENTS_IN_TEAM);
    let (small, large) = (manifests(teams), manifests(10 * teams));
    let times: Vec<_> = (0..rounds).map(|_| (milliseconds(&small, teams), milliseconds(&large, 10 * teams))).collect();

    println!("{TABLE_HEAD}");
    let (median, shown) = summary(times.iter().map(|(small, _)| *small));
    row(&format!("Checking {documents} documents, ms"), &shown, median, 1000.0, " ms");
    let (median, shown) = summary(times.iter().map(|(small, large)| large / small));
    row("Ten times as many, as a multiple of that", &shown, median, 12.0, "");
}
