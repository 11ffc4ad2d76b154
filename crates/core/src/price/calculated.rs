//! What sidecar calculators say that a pod costs.

use super::Mode;
use crate::pod::Pod;
use crate::resource::{Meter, is_extended};
use crate::selector::is_qualified_name;
use crate::{Amount, Resource, Usage};
use std::collections::BTreeMap;

/// The most entries in one calculator's price.
pub const MAX_ENTRIES: usize = 256;

/// The calculators' joint answer about one pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Appraisal {
    /// The pod is of no concern to any of them.
    Unmatched,
    Matched(Usage),
    /// One of them gave no usable answer, so the pod's price is unknown.
    Failed(String),
}

impl Appraisal {
    /// Adds another calculator's answer.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Failed(why), _) | (_, Self::Failed(why)) => Self::Failed(why),
            (Self::Matched(one), Self::Matched(other)) => Self::Matched(one.plus(&other)),
            (Self::Unmatched, answer) | (answer, Self::Unmatched) => answer,
        }
    }
}

/// Reads a calculator's resource list. Like native quota's, it may give one amount under two spellings.
pub fn read<'a>(list: impl ExactSizeIterator<Item = (&'a str, Amount)>) -> Result<Usage, String> {
    if list.len() > MAX_ENTRIES {
        return Err(format!("it has more than {MAX_ENTRIES} entries"));
    }
    let mut amounts = BTreeMap::new();
    for (name, amount) in list {
        if !is_qualified_name(name) {
            return Err(format!("{name:?} is not a resource name"));
        } else if amount < Amount::ZERO {
            return Err(format!("{name} is negative"));
        } else if amount > Amount::MAX {
            return Err(format!("{name} is too large"));
        }
        let largest: &mut Amount = amounts.entry(Resource::named(name)).or_default();
        *largest = amount.max(*largest);
    }
    Ok(Usage::from(amounts).only(is_calculable))
}

/// Whether a calculator can charge this. Claims and object counts are counted from the objects themselves.
pub fn is_calculable(resource: &Resource) -> bool {
    let name = resource.as_str();
    let is_count = name.starts_with("count/") || name.starts_with("openshift.io/") || name.contains(".deviceclass.");
    match resource.meter() {
        Meter::Pod => true,
        Meter::Claim => false,
        Meter::Object => is_extended(name) && !is_count && *resource != Resource::WAIVER,
    }
}

/// What a matched pod costs. Of Tollgate's `own` prices only a VM's is a calculator's, and so is added to.
pub fn total(pod: &Pod, mode: Mode, own: &Usage, matched: &Usage) -> Usage {
    if pod.launcher().is_some() && mode != Mode::IgnoreVmiCalculator { own.plus(matched) } else { matched.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn price(list: &[(&str, &str)]) -> Result<Usage, String> {
        read(list.iter().map(|(name, amount)| (*name, amount.parse().unwrap())))
    }

    #[test]
    fn two_spellings_are_one_charge() {
        let expected = Usage::from([(Resource::CPU, Amount::units(2))]);
        assert_eq!(price(&[("cpu", "2"), ("requests.cpu", "1")]), Ok(expected));
    }

    #[test]
    fn what_is_counted_from_objects_is_left_out() {
        let names = ["count/pods", "secrets", "requests.storage", "tollgate.dev/waiver", "example.com/seats"];
        let list = names.map(|name| (name, "1"));
        assert_eq!(price(&list), Ok(Usage::from([(Resource::named("example.com/seats"), Amount::ONE)])));
    }

    #[test]
    fn a_bad_entry_fails_the_price() {
        assert_eq!(price(&[("pods", "1"), ("cpu", "-1m")]), Err("cpu is negative".into()));
        assert_eq!(price(&[("cpu", "1e40")]), Err("cpu is too large".into()));
        assert_eq!(price(&[("a\nb", "1")]), Err(r#""a\nb" is not a resource name"#.into()));
        assert!(price(&[("cpu", "1"); MAX_ENTRIES + 1]).is_err());
    }
}
