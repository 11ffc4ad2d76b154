//! `status --watch`. A terminal is redrawn in place. Anything else gets a whole new report for each change.

use crate::terminal::{Output, is_capable, size};
use anyhow::Result;
use std::io::{ErrorKind, Write};
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};
use tollgate_insight::live::Live;
use tollgate_insight::report::{Note, Overview, overview};

/// Ages move on, and a connection goes stale, with no change to tell of it.
const TICK: Duration = Duration::from_secs(1);
/// The changes of this long are shown together.
const GATHER: Duration = Duration::from_millis(200);
/// In a large cluster, the pause after a report is this many times what it took.
const REST: u32 = 4;

/// Leaves no mode of the terminal changed, so that Ctrl-C has nothing to undo.
fn frame(text: &str, rows: usize) -> String {
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    let room = rows.saturating_sub(2).max(1);
    if lines.len() > room + 1 {
        let hidden = lines.split_off(room).len();
        lines.push(format!("and {hidden} more lines; narrow it with -n, or leave out --watch"));
    }
    // A long line is cut off rather than wrapped, so that each takes one row.
    let body: String = lines.iter().map(|line| format!("\x1b[2K{line}\n")).collect();
    format!("\x1b[?7l\x1b[H{body}\x1b[J\x1b[?7h")
}

fn without_ages(overview: &Overview) -> Overview {
    let mut timeless = overview.clone();
    timeless.waiting.iter_mut().for_each(|wait| wait.waited_seconds = 0);
    timeless
}

/// Returns once the reader has gone.
pub async fn run(live: &Live, output: Output) -> Result<()> {
    let in_place = output == Output::Table && is_capable();
    let (mut changes, mut shown) = (live.changes(), None);
    loop {
        changes.mark_unchanged();
        let started = Instant::now();
        let mut overview = live.read(overview);
        if live.is_stale() {
            let message = "the API server does not answer, so this may be out of date".into();
            overview.notes.insert(0, Note { code: "Stale", message });
        }
        let timeless = Some(without_ages(&overview));
        if in_place || timeless != shown {
            let report = output.render(&overview, || super::text(&overview))?;
            let report = match output {
                Output::Table if in_place => frame(&report, size().map_or(usize::MAX, |(_, rows)| rows)),
                Output::Table => format!("--- {:.0}\n{}\n", jiff::Timestamp::now(), report.trim_end()),
                Output::Json => format!("{report}\n"),
                Output::Yaml => format!("---\n{}\n", report.trim_end()),
            };
            let mut stdout = std::io::stdout().lock();
            match stdout.write_all(report.as_bytes()).and_then(|()| stdout.flush()) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
                written => written?,
            }
            shown = timeless;
        }
        let pause = GATHER.max(started.elapsed() * REST);
        drop(timeout(TICK - GATHER, changes.changed()).await);
        sleep(pause).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_never_scrolls() {
        let drawn = frame(&"line\n".repeat(30), 10);
        assert_eq!(drawn.matches('\n').count(), 9);
        assert!(drawn.contains("and 22 more lines"), "{drawn}");
    }
}
