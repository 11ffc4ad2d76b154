//! Lays out text for people. All that is put on a page is cleaned first, so only its own colours are escapes.

use super::clean;
use std::io::IsTerminal;

const GAP: usize = 3;
const INDENT: &str = "  ";
/// Sentences are wrapped here even on a wider terminal.
const WIDEST_PROSE: usize = 120;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Warning,
    Bad,
}

#[derive(Clone, Debug, Default)]
pub struct Cell {
    text: String,
    tone: Tone,
}

impl Tone {
    pub fn of(self, text: impl ToString) -> Cell {
        Cell { text: clean(&text.to_string()), tone: self }
    }
}

impl<T: ToString> From<T> for Cell {
    fn from(text: T) -> Self {
        Tone::Plain.of(text)
    }
}

impl Cell {
    fn width(&self) -> usize {
        self.text.chars().count()
    }
}

pub struct Page {
    colour: bool,
    /// `None` leaves each sentence on one line, for `grep`.
    width: Option<usize>,
    lines: Vec<String>,
    indented: bool,
}

/// Whether standard output is a terminal that knows escapes.
pub fn is_capable() -> bool {
    std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Columns and rows, if standard output is a terminal that tells them.
pub fn size() -> Option<(usize, usize)> {
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok()?;
    (size.ws_col > 0 && size.ws_row > 0).then_some((size.ws_col.into(), size.ws_row.into()))
}

fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines
}

impl Page {
    pub fn for_stdout() -> Self {
        let colour = is_capable() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self { colour, width: size().map(|(columns, _)| columns.min(WIDEST_PROSE)), lines: Vec::new(), indented: false }
    }

    fn paint(&self, Cell { text, tone }: &Cell) -> String {
        let code = match tone {
            Tone::Plain => return text.clone(),
            _ if !self.colour || text.is_empty() => return text.clone(),
            Tone::Strong => 1,
            Tone::Faint => 2,
            Tone::Bad => 31,
            Tone::Good => 32,
            Tone::Warning => 33,
        };
        format!("\x1b[{code}m{text}\x1b[0m")
    }

    fn push(&mut self, line: &str) {
        self.lines.push(format!("{}{}", if self.indented { INDENT } else { "" }, line.trim_end()));
    }

    /// Starts a part that has no heading.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| !line.is_empty()) {
            self.lines.push(String::new());
        }
        self.indented = false;
    }

    /// Starts a part whose lines are indented.
    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.push(&self.paint(&Tone::Strong.of(text)));
        self.indented = true;
    }

    pub fn line(&mut self, cells: &[Cell]) {
        self.push(&cells.iter().map(|cell| self.paint(cell)).collect::<String>());
    }

    /// A sentence after `lead`, such as a bullet, under which its further lines hang.
    pub fn sentence(&mut self, lead: impl Into<Cell>, text: impl Into<Cell>) {
        let (mut lead, text): (Cell, Cell) = (lead.into(), text.into());
        let room = self.width.map_or(usize::MAX, |width| width.saturating_sub(lead.width() + INDENT.len()).max(20));
        for line in wrap(&text.text, room) {
            let hanging = " ".repeat(lead.width()).into();
            self.line(&[std::mem::replace(&mut lead, hanging), text.tone.of(line)]);
        }
    }

    /// A column with nothing in it is left out. With no `head`, there is no header line.
    pub fn table(&mut self, head: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) {
        let mut rows: Vec<Vec<Cell>> = rows.into_iter().collect();
        let widest = |rows: &[Vec<Cell>], column: usize| {
            rows.iter().filter_map(|row| row.get(column)).map(Cell::width).max().unwrap_or(0)
        };
        let count = rows.iter().map(Vec::len).max().unwrap_or(0);
        let filled: Vec<usize> = (0..count).filter(|column| widest(&rows, *column) > 0).collect();
        if !head.is_empty() && !rows.is_empty() {
            rows.insert(0, head.iter().map(|name| Tone::Faint.of(name)).collect());
        }
        let columns: Vec<_> = filled.into_iter().map(|column| (column, widest(&rows, column))).collect();
        for row in &rows {
            let cells = columns.iter().filter_map(|(column, width)| Some((row.get(*column)?, *width)));
            let padded = cells.map(|(cell, width)| self.paint(cell) + &" ".repeat(width - cell.width() + GAP));
            self.push(&padded.collect::<String>());
        }
    }

    pub fn finish(self) -> String {
        self.lines.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colour_does_not_move_columns_and_text_brings_none() {
        let mut page = Page { colour: true, width: Some(24), lines: Vec::new(), indented: false };
        page.table(
            &[],
            [vec![Tone::Bad.of("a"), "".into(), "b".into()], vec!["c\x1b[2J".into(), "".into(), "d".into()]],
        );
        page.sentence("- ", "one two three four five six");
        assert_eq!(page.finish(), "\x1b[31ma\x1b[0m       b\nc [2J   d\n- one two three four\n  five six");
    }
}
