//! The figures as Markdown: all of them, and then Tollgate's beside their targets.

use super::Options;
use super::figures::{Burst, Figure, Figures, Summary};
use super::load::CLIENTS;
use super::rig::Setup;

#[derive(Clone, Copy)]
enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

/// The figure that one of Tollgate's is divided by, and its name.
type Baseline = (Figure, Setup, &'static str);

const TARGETS: [(Figure, Option<Baseline>, Bound); 24] = {
    use Bound::*;
    use Burst::*;
    use Figure::*;
    const NATIVE: &str = "native quota's";
    [
        (Rate(Production), Some((Rate(Production), Setup::Native, NATIVE)), AtLeast(1.5)),
        (Failed(Production), None, AtMost(0.0)),
        (Rate(Storm), Some((Rate(Storm), Setup::Native, NATIVE)), AtLeast(0.75)),
        (Writes(Storm), None, AtMost(1.05)),
        (Rate(Many), Some((Rate(Many), Setup::Native, NATIVE)), AtLeast(1.3)),
        (Rate(One), Some((Rate(One), Setup::Native, NATIVE)), AtLeast(0.85)),
        (Rate(Cluster), Some((Rate(Many), Setup::Tollgate, "that with a quota each")), AtLeast(0.9)),
        (Rate(Tree), Some((Rate(Cluster), Setup::Tollgate, "that under one cluster quota")), AtLeast(0.9)),
        (Rate(Gated), Some((Rate(One), Setup::Native, NATIVE)), AtLeast(0.4)),
        (Latency, Some((Latency, Setup::Native, NATIVE)), AtMost(1.0)),
        (Writes(One), None, AtMost(1.05)),
        (Cpu(One), None, AtMost(0.25)),
        (Resident, None, AtMost(30.0)),
        (Peak, None, AtMost(60.0)),
        (ShortBacklog, None, AtMost(25.0)),
        (LongBacklog, Some((ShortBacklog, Setup::Tollgate, "the short backlog's")), AtMost(1.5)),
        (Status, None, AtMost(1000.0)),
        (InUseWhenShared, None, AtLeast(90.0)),
        (UntilEviction, None, AtMost(1000.0)),
        (UntilReturn, None, AtMost(1000.0)),
        (SteadyEvictions, None, AtMost(0.0)),
        (AfterStop, None, AtMost(2.0)),
        (AfterKill, None, AtMost(20.0)),
        (ForReservedRoom, None, AtMost(45.0)),
    ]
};

pub fn markdown(figures: &Figures, options: &Options) -> String {
    let setups = figures.setups();
    if setups.is_empty() {
        return String::new();
    }
    let (pods, rounds) = (options.pods, options.rounds);
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    let method = format!(
        "Bursts of {pods} pods of 4 KB from {CLIENTS} clients, on {cores} cores. \
         Medians of {rounds} rounds, with the least and the most.\n\n"
    );

    let header = ["Measure"].into_iter().chain(setups.iter().map(|setup| setup.label())).collect();
    let rows = figures.figures().into_iter().map(|figure| {
        let cell = |setup: &Setup| {
            let digits = figure.decimals();
            let show =
                |Summary { median, least, most }| format!("{median:.digits$} ({least:.digits$}–{most:.digits$})");
            figures.get(figure, *setup).map(show).unwrap_or_default()
        };
        [figure.label(pods)].into_iter().chain(setups.iter().map(cell)).collect()
    });
    let targets = TARGETS.into_iter().filter_map(|target| verdict(figures, target, pods));
    method + &table(header, rows) + &table(vec!["Measure", "Tollgate", "Target", "Met"], targets)
}

fn verdict(figures: &Figures, target: (Figure, Option<Baseline>, Bound), pods: usize) -> Option<Vec<String>> {
    let (figure, baseline, bound) = target;
    let setup = if figure >= Figure::AfterStop { Setup::TwoReplicas } else { Setup::Tollgate };
    let own = figures.get(figure, setup)?.median;
    let (value, shown, unit) = match baseline {
        Some((other, setup, name)) => {
            let ratio = own / figures.get(other, setup)?.median;
            (ratio, format!("{ratio:.2} times {name}"), " times")
        }
        None => (own, format!("{own:.*}", figure.decimals()), ""),
    };
    let (wanted, is_met) = match bound {
        Bound::AtLeast(least) => (format!("{least}{unit} or more"), value >= least),
        Bound::AtMost(most) => (format!("{most}{unit} or less"), value <= most),
    };
    Some(vec![figure.label(pods), shown, wanted, if is_met { "yes" } else { "**no**" }.into()])
}

/// Empty if there are no rows.
fn table(header: Vec<&str>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let body: String = rows.map(|row| format!("| {} |\n", row.join(" | "))).collect();
    if body.is_empty() {
        body
    } else {
        format!("| {} |\n|{}\n{body}\n", header.join(" | "), "---|".repeat(header.len()))
    }
}
