//! Kubernetes quantities as exact integers.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::str::FromStr;

const NANO: i128 = 1_000_000_000;
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// From 10^-9 upwards, in steps of 10^3.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// An exact amount in billionths, the finest step that Kubernetes keeps.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "crate::Name", into = "String")]
pub struct Amount(i128);

impl Amount {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self::units(1);
    /// 10^22, the largest exact amount and so the largest limit. Ten million of these still add up exactly.
    pub const MAX: Self = Self(10i128.pow(31));
    /// Stands for anything over [`Self::MAX`], and so fits no limit.
    pub const BEYOND: Self = Self(Self::MAX.0 + 1);

    pub const fn units(units: i64) -> Self {
        Self(units as i128 * NANO)
    }

    pub const fn millis(millis: i64) -> Self {
        Self(millis as i128 * (NANO / 1000))
    }

    pub const fn mebibytes(mebibytes: i64) -> Self {
        Self::units(mebibytes << 20)
    }

    pub const fn nanos(self) -> i128 {
        self.0
    }

    pub const fn is_zero(self) -> bool {
        self.0 == 0
    }

    pub const fn is_whole(self) -> bool {
        self.0 % NANO == 0
    }

    /// Whole units, rounded up.
    pub fn ceil(self) -> i64 {
        let units = self.0.div_euclid(NANO) + i128::from(!self.is_whole());
        units.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    /// Rounded up to thousandths, as the API server stores a native resource list.
    pub fn in_whole_millis(self) -> Self {
        self + Self((-self.0).rem_euclid(Self::millis(1).0))
    }

    /// Rounded up to whole units.
    pub fn whole(self) -> Self {
        self + Self((NANO - self.0.rem_euclid(NANO)) % NANO)
    }

    /// Within zero and [`Self::BEYOND`], as every price must be.
    pub fn bounded(self) -> Self {
        self.clamp(Self::ZERO, Self::BEYOND)
    }

    /// What this exceeds `other` by, or zero.
    pub fn excess_over(self, other: Self) -> Self {
        (self - other).max(Self::ZERO)
    }

    pub fn times(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor.into()))
    }

    /// One of `parts` equal parts, rounded down.
    pub fn part(self, parts: usize) -> Self {
        Self(self.0 / parts.max(1) as i128)
    }

    /// What is left of it beyond the last whole multiple of `step`.
    pub fn remainder(self, step: Self) -> Self {
        Self(self.0.checked_rem(step.0).unwrap_or(self.0))
    }

    /// About `part / whole` of it, to the nearest thousandth. No decision may rest on this.
    pub fn scaled(self, part: Self, whole: Self) -> Self {
        let milli = Self::millis(1).0;
        let millis = (self.0 / milli) as f64 * (part.0 as f64 / whole.0.max(1) as f64);
        Self((millis.round() as i128).saturating_mul(milli))
    }

    /// Canonical text in whichever of the binary and decimal notations is shorter.
    pub fn as_bytes(self) -> String {
        let [binary, decimal] = [Format::Binary, Format::Decimal].map(|format| canonical(self, format));
        if binary.len() <= decimal.len() { binary } else { decimal }
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Amount {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&canonical(*self, Format::Decimal))
    }
}

impl fmt::Debug for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Amount {
    type Err = BadQuantity;

    fn from_str(text: &str) -> Result<Self, BadQuantity> {
        text.parse().map(|quantity: Quantity| quantity.amount)
    }
}

impl TryFrom<crate::Name> for Amount {
    type Error = BadQuantity;

    fn try_from(text: crate::Name) -> Result<Self, BadQuantity> {
        text.parse()
    }
}

impl From<Amount> for String {
    fn from(amount: Amount) -> Self {
        amount.to_string()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Binary,
    Decimal,
    Exponent,
}

/// An amount that remembers its notation, and prints in Kubernetes' canonical form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantity {
    pub amount: Amount,
    format: Format,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity such as 500m, 2 or 4Gi")]
pub struct BadQuantity(String);

impl From<Amount> for Quantity {
    fn from(amount: Amount) -> Self {
        Self { amount, format: Format::Decimal }
    }
}

impl FromStr for Quantity {
    type Err = BadQuantity;

    fn from_str(text: &str) -> Result<Self, BadQuantity> {
        parse(text).ok_or_else(|| BadQuantity(text.chars().take(64).collect()))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&canonical(self.amount, self.format))
    }
}

fn parse(text: &str) -> Option<Quantity> {
    let negative = text.starts_with('-');
    let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
    let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let index_in = |table: &[&str]| table.iter().position(|known| *known == suffix);
    let (format, tens, kibis) = if let Some(index) = index_in(&DECIMAL) {
        (Format::Decimal, index as i64 * 3 - 9, 0)
    } else if let Some(index) = index_in(&BINARY) {
        (Format::Binary, 0, index)
    } else {
        (Format::Exponent, suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0)
    };

    // Least significant first. Working on digits keeps any length and any exponent exact.
    let mut digits: smallvec::SmallVec<[u8; 32]> =
        whole.bytes().chain(fraction.bytes()).rev().map(|digit| digit - b'0').collect();
    for _ in 0..kibis {
        let mut carry = 0u32;
        for digit in &mut digits {
            carry += u32::from(*digit) * 1024;
            *digit = (carry % 10) as u8;
            carry /= 10;
        }
        digits.extend([1, 10, 100, 1000].map(|place| (carry / place % 10) as u8));
    }
    let mut nanos = scale(&digits, tens.saturating_add(9).saturating_sub(fraction.len() as i64));
    if format == Format::Binary {
        // Kubernetes caps this notation, and only this one, at 2^63 - 1.
        nanos = nanos.min(Amount::units(i64::MAX).0);
    }
    Some(Quantity { amount: Amount(if negative { -nanos } else { nanos }), format })
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// `digits` times 10^`shift`, rounded up as Kubernetes does, and at most [`Amount::BEYOND`].
fn scale(digits: &[u8], shift: i64) -> i128 {
    let cut = usize::try_from(shift.min(0).unsigned_abs()).map_or(digits.len(), |cut| cut.min(digits.len()));
    let (dropped, kept) = digits.split_at(cut);
    let push = |value: i128, digit: u8| (value * 10 + i128::from(digit)).min(Amount::BEYOND.0);
    let zeros = std::iter::repeat_n(0, shift.clamp(0, 40) as usize);
    let value = kept.iter().rev().copied().chain(zeros).fold(0, push);
    (value + i128::from(dropped.iter().any(|digit| *digit != 0))).min(Amount::BEYOND.0)
}

fn canonical(amount: Amount, format: Format) -> String {
    if amount.is_zero() {
        return "0".into();
    }
    let reduce = |mut value: i128, base: i128, most: usize| {
        let mut steps = 0;
        while steps < most && value % base == 0 {
            value /= base;
            steps += 1;
        }
        (value, steps)
    };
    if format == Format::Binary && amount.is_whole() && (amount.0 / NANO).abs() >= 1024 {
        let (value, steps) = reduce(amount.0 / NANO, 1024, BINARY.len() - 1);
        return format!("{value}{}", BINARY[steps]);
    }
    let (value, steps) = reduce(amount.0, 1000, usize::MAX);
    match (DECIMAL.get(steps), steps as i64 * 3 - 9) {
        (_, 0) => value.to_string(),
        (Some(suffix), _) if format != Format::Exponent => format!("{value}{suffix}"),
        (_, exponent) => format!("{value}e{exponent}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn amount(text: &str) -> Amount {
        text.parse().unwrap()
    }

    #[test]
    fn prints_the_canonical_form() {
        for (text, canonical) in [
            ("0Gi", "0"),
            ("1.5", "1500m"),
            (".5", "500m"),
            ("+5.", "5"),
            ("1.5Gi", "1536Mi"),
            ("1024Mi", "1Gi"),
            ("0.5Ki", "512"),
            ("0.1Ki", "102400m"),
            ("1000", "1k"),
            ("12E", "12E"),
            ("12E3", "12e3"),
            ("1e4", "10e3"),
            ("1e-2", "10e-3"),
            ("10e-1", "1"),
            ("0.0000000001", "1n"),
            ("1e-9999999999", "1e-9"),
            ("-1.5Ki", "-1536"),
            ("7Ei", "7Ei"),
            ("8Ei", "9223372036854775807"),
        ] {
            assert_eq!(text.parse::<Quantity>().unwrap().to_string(), canonical, "{text}");
        }
    }

    #[test]
    fn refuses_what_the_grammar_lacks() {
        for text in ["", "Gi", ".", "1 Gi", "1gi", "1K", "1e", "1e1.5", "1..2", "--1", "1Gi ", "0x10", "١"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    #[test]
    fn mixed_units_add_exactly() {
        assert_eq!(amount("1M") + amount("1Mi"), amount("2048576"));
        assert_eq!((amount("1Gi") + amount("1Gi")).as_bytes(), "2Gi");
        assert_eq!((amount("1G") + amount("1G")).as_bytes(), "2G");
    }

    #[test]
    fn huge_amounts_exceed_every_limit_without_overflow() {
        for text in ["1e1000", "1e9223372036854775807", &"9".repeat(5000)] {
            assert_eq!(amount(text), Amount::BEYOND);
        }
        assert_eq!(amount("1e22"), Amount::MAX);
        assert_eq!(amount("0e1000"), Amount::ZERO);
        assert_eq!(Amount::BEYOND.times(10_000_000).part(10_000_000), Amount::BEYOND);
    }

    #[test]
    fn printing_and_parsing_agree() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let scale = [1, 1000, NANO, NANO << 10, NANO << 30][rng.usize(..5)];
            let value = Amount(rng.i128(..1 << 30).rem_euclid(1 << 30) * scale);
            for format in [Format::Binary, Format::Decimal, Format::Exponent] {
                assert_eq!(amount(&canonical(value, format)), value);
            }
        }
    }
}
