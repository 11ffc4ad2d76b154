//! Exact quantities. It shares no code with the product's parser, so that it can judge it.

use anyhow::{Context, Result};

/// One whole unit, in the terms of [`nanos`].
pub const UNIT: i128 = 1_000_000_000;

/// The value of a Kubernetes quantity in billionths, rounded away from zero as Kubernetes does.
pub fn nanos(quantity: &str) -> Result<i128> {
    parse(quantity).with_context(|| format!("{quantity:?} is not a quantity that fits 128 bits"))
}

fn parse(quantity: &str) -> Option<i128> {
    let sign = if quantity.starts_with('-') { -1 } else { 1 };
    let unsigned = quantity.strip_prefix(['+', '-']).unwrap_or(quantity);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;

    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|s| *s == suffix);
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|s| *s == suffix);
    let (factor, exponent) = match (decimal, binary) {
        (Some(step), _) => (1, 3 * step as i64),
        (_, Some(step)) => (1024 << (10 * step), 9),
        _ => (1, i64::from(suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?) + 9),
    };
    let scaled = digits.checked_mul(factor)?;
    let exponent = exponent - fraction.len() as i64;
    let power = 10u128.checked_pow(exponent.unsigned_abs().try_into().ok()?);
    let magnitude = match power {
        _ if scaled == 0 => 0,
        _ if exponent >= 0 => scaled.checked_mul(power?)?,
        Some(power) => scaled.div_ceil(power),
        None => 1,
    };
    Some(sign * i128::try_from(magnitude).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_gives_its_exact_value() {
        for (quantity, expected) in [
            ("1", UNIT),
            ("+.5", UNIT / 2),
            ("2.", 2 * UNIT),
            ("-100m", -UNIT / 10),
            ("1.5Gi", (3 << 29) * UNIT),
            ("8Ei", (1 << 63) * UNIT),
            ("1E", 10i128.pow(18) * UNIT),
            ("1E3", 1000 * UNIT),
            ("12e-3", 12_000_000),
            ("0.1n", 1),
            ("1e-1000", 1),
            ("0e1000", 0),
        ] {
            assert_eq!(nanos(quantity).unwrap(), expected, "{quantity}");
        }
    }

    #[test]
    fn malformed_and_huge_quantities_are_errors() {
        for quantity in ["", ".", "Gi", "1K", "1.2.3", "--1", "1 Gi", "1e", "1e1000"] {
            assert!(nanos(quantity).is_err(), "{quantity}");
        }
    }
}
