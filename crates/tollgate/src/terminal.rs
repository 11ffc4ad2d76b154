//! Printing. Text from a cluster or a file goes through [`clean`], [`table`] or a [`Page`] first.

mod page;
pub mod sections;
mod sharing;

pub use page::{Cell, Page, Tone, is_capable, size};

use anyhow::Result;
use std::io::Write;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    #[default]
    Table,
    Json,
    Yaml,
}

impl Output {
    /// Prints `value`, or for people the result of `text`.
    pub fn print(self, value: &impl serde::Serialize, text: impl FnOnce() -> String) -> Result<()> {
        print(&self.render(value, text)?)
    }

    pub fn render(self, value: &impl serde::Serialize, text: impl FnOnce() -> String) -> Result<String> {
        Ok(match self {
            Self::Table => text(),
            Self::Json => escape_in_json(&serde_json::to_string_pretty(value)?),
            Self::Yaml => match serde_saphyr::to_string(value)? {
                // The writer leaves some of those unescaped. JSON is YAML too.
                yaml if yaml.contains(|c| c != '\n' && is_active(c)) => Self::Json.render(value, text)?,
                yaml => yaml,
            },
        })
    }
}

/// A terminal would act on it, or it reorders the text around it.
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// JSON escapes only the first 32 control characters by itself.
fn escape_in_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c > '~' && is_active(c) { escaped += &format!("\\u{:04x}", u32::from(c)) } else { escaped.push(c) }
    }
    escaped
}

/// One line, with nothing in it that a terminal would act on.
pub fn clean(text: &str) -> String {
    text.replace(is_active, " ")
}

/// Columns as kubectl prints them.
pub fn table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> =
        [head.map(String::from)].into_iter().chain(rows.into_iter().map(|row| row.map(|cell| clean(&cell)))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        row.iter()
            .zip(widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.chars().count() + 3))
            .collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

/// To standard output, with a newline. A reader that has gone is no error.
pub fn print(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end_matches('\n')) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_may_be_longer_than_a_format_width() {
        let printed = table(["A", "B"], [["x".repeat(70_000), "y".into()]]);
        assert_eq!(Vec::from_iter(printed.lines().map(str::len)), [70_004; 2]);
    }
}
