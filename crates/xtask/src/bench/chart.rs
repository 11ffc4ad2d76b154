//! Draws the rates as bars, with each one's spread as a whisker.

use super::figures::{Burst, Figure, Figures, Summary};
use super::rig::Setup;

const WIDTH: f64 = 720.0;
/// Where the bars begin, and how long the longest is.
const LEFT: f64 = 240.0;
const SPAN: f64 = 420.0;
const ROW: f64 = 24.0;

/// Each group's burst, and the bars that only Tollgate has.
const GROUPS: [(Burst, &[(Burst, &str)]); 4] = [
    (Burst::Production, &[]),
    (Burst::Storm, &[]),
    (Burst::One, &[(Burst::Gated, "Tollgate, every pod gated"), (Burst::Raise, "Tollgate, releasing a backlog")]),
    (Burst::Many, &[(Burst::Cluster, "Tollgate, one cluster quota"), (Burst::Tree, "Tollgate, a tree")]),
];

pub fn svg(figures: &Figures) -> String {
    let groups = GROUPS.map(|(burst, extras)| {
        let wanted = figures.setups().into_iter().map(|setup| (setup.label(), burst, setup));
        let bars = wanted.chain(extras.iter().map(|(burst, label)| (*label, *burst, Setup::Tollgate)));
        let bars =
            bars.filter_map(|(label, burst, setup)| Some((label, setup, figures.get(Figure::Rate(burst), setup)?)));
        (burst.label(), bars.collect::<Vec<_>>())
    });
    let longest = groups.iter().flat_map(|(_, bars)| bars).map(|(.., rate)| rate.most).fold(1.0, f64::max);

    let (mut y, mut shapes) = (ROW, Vec::new());
    shapes.push(text(16.0, y, "font-size='15'", "Pods made schedulable each second: median and range of the rounds"));
    for (title, bars) in groups.iter().filter(|(_, bars)| !bars.is_empty()) {
        y += 1.5 * ROW;
        shapes.push(text(16.0, y, "font-weight='bold'", title));
        for (label, setup, rate) in bars {
            y += ROW;
            shapes.push(text(LEFT - 10.0, y, "text-anchor='end'", label));
            shapes.push(bar(y, *setup, *rate, SPAN / longest));
        }
    }
    let height = y + ROW;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' viewBox='0 0 {WIDTH} {height}' \
         font-family='sans-serif' font-size='13' fill='#1f2328'>\n\
         <rect width='100%' height='100%' fill='#fff'/>\n{}\n</svg>\n",
        shapes.join("\n")
    )
}

fn bar(y: f64, setup: Setup, rate: Summary, scale: f64) -> String {
    let colour = match setup {
        Setup::Tollgate | Setup::TwoReplicas => "#4c8fd6",
        Setup::Native => "#e8a04c",
        _ => "#c4cad1",
    };
    let (length, from, to) = (rate.median * scale, LEFT + rate.least * scale, LEFT + rate.most * scale);
    format!(
        "<rect x='{LEFT}' y='{}' width='{length:.1}' height='18' fill='{colour}'/>\
         <path d='M{from:.1} {} v8 m0 -4 H{to:.1} m0 -4 v8' stroke='#1f2328' fill='none'/>{}",
        y - 9.0,
        y - 4.0,
        text(to + 8.0, y, "", &format!("{:.0}", rate.median))
    )
}

/// Text whose middle is at the height `y`.
fn text(x: f64, y: f64, style: &str, words: &str) -> String {
    format!("<text x='{x:.1}' y='{}' {style}>{words}</text>", y + 4.5)
}
