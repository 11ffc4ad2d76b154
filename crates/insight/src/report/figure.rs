//! Amounts, for people and for programs.

use serde::Serialize;
use tollgate_core::{Amount, Name, Resource, Usage};

const BINARY_UNITS: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// Where a figure or a reason comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Source {
    /// The leader wrote it, or it stands in the settings.
    Published,
    /// It was worked out here, from what the caller can read.
    Recomputed,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Figure {
    /// A Kubernetes quantity.
    pub exact: String,
    /// Rounded for reading, such as `1.5Gi`.
    pub text: String,
    /// In cores, bytes or objects.
    pub value: f64,
    #[serde(skip)]
    pub amount: Amount,
}

/// One resource of a price.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cost {
    pub resource: Name,
    pub amount: Figure,
    pub source: Source,
}

fn rounded(value: f64, places: usize) -> String {
    let text = format!("{value:.places$}");
    if places == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
}

impl Figure {
    pub fn of(resource: &Resource, amount: Amount) -> Self {
        let (exact, value) = (resource.show(amount), amount.nanos() as f64 / 1e9);
        let text = if value < 1.0 || (resource.is_bytes() && exact.bytes().filter(u8::is_ascii_digit).count() <= 3) {
            exact.clone()
        } else if resource.is_bytes() {
            let power = (value.log2() as usize / 10).min(BINARY_UNITS.len() - 1);
            let scaled = value / 1024f64.powi(power as i32);
            let places = usize::from(scaled < 100.0) + usize::from(scaled < 10.0);
            rounded(scaled, places) + BINARY_UNITS[power]
        } else {
            rounded(value, 3)
        };
        Self { exact, text, value, amount }
    }
}

impl Cost {
    pub fn list(usage: &Usage) -> Vec<Self> {
        let cost = |(resource, amount): (&Resource, Amount)| Self {
            resource: resource.as_str().into(),
            amount: Figure::of(resource, amount),
            source: Source::Recomputed,
        };
        usage.iter().map(cost).collect()
    }

    /// On one line, such as `pods 1, requests.cpu 2`.
    pub fn line(costs: &[Self]) -> String {
        let each: Vec<_> = costs.iter().map(|cost| format!("{} {}", cost.resource, cost.amount.text)).collect();
        if each.is_empty() { "nothing".into() } else { each.join(", ") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_read_well() {
        for (resource, written, read) in [
            ("memory", "1536Mi", "1.5Gi"),
            ("memory", "600M", "600M"),
            ("memory", "4556062720", "4.24Gi"),
            ("memory", "104857601", "100Mi"),
            ("memory", "512m", "512m"),
            ("requests.storage", "0", "0"),
            ("cpu", "250m", "250m"),
            ("cpu", "1500m", "1.5"),
            ("pods", "1k", "1000"),
        ] {
            assert_eq!(Figure::of(&Resource::named(resource), written.parse().unwrap()).text, read, "{written}");
        }
    }
}
