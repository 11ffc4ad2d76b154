//! What the benchmarks share: their arguments, their clock and their table.

use std::time::{Duration, Instant};

pub const TABLE_HEAD: &str = "| Measure | Tollgate | Target | Met |\n|---|---|---|---|";

/// The size and the number of rounds that were asked for.
pub fn size_and_rounds(usual_size: usize) -> (usize, usize) {
    // `cargo test --benches` runs a benchmark without `--bench`, and wants only to see it work.
    let (size, rounds) =
        if std::env::args().any(|arg| arg == "--bench") { (usual_size, 5) } else { (usual_size / 100, 1) };
    let mut numbers = std::env::args().filter_map(|arg| arg.parse::<usize>().ok()).filter(|number| *number > 0);
    (numbers.next().unwrap_or(size), numbers.next().unwrap_or(rounds))
}

/// Counts only the time spent in Tollgate's code, and not that of making up its input.
pub fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let outcome = work();
    *total += start.elapsed();
    outcome
}

/// The median, and the text that shows it with its spread.
pub fn summary(values: impl Iterator<Item = f64>) -> (f64, String) {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let median = values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]);
    (median, format!("{median:.1} ({:.1}–{:.1})", values[0], values[values.len() - 1]))
}

pub fn row(measure: &str, shown: &str, value: f64, most: f64, unit: &str) {
    println!("| {measure} | {shown} | {most}{unit} or less | {} |", if value <= most { "yes" } else { "**no**" });
}
