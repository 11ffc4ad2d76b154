//! What sidecar calculators say that a pod costs.

use crate::amount::resource::{Meter, is_extended};
use crate::object::pod::Pod;
use crate::selector::is_qualified_name;
use crate::settings::Mode;
use crate::{Amount, Resource, Usage};
use std::collections::BTreeMap;

/// The most entries in one calculator's price.
pub const MAX_ENTRIES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidPrice {
    #[error("it has more than {MAX_ENTRIES} entries")]
    TooLong,
    #[error("{0:?} is not a resource name")]
    Name(String),
    #[error("{0} is negative")]
    Negative(String),
    #[error("{0} is too large")]
    TooLarge(String),
}

/// Reads a calculator's resource list. Like native quota's, it may give one amount under two spellings.
pub fn read<'a>(list: impl ExactSizeIterator<Item = (&'a str, Amount)>) -> Result<Usage, InvalidPrice> {
    if list.len() > MAX_ENTRIES {
        return Err(InvalidPrice::TooLong);
    }
    let mut amounts = BTreeMap::new();
    for (name, amount) in list {
        if !is_qualified_name(name) {
            return Err(InvalidPrice::Name(name.into()));
        } else if amount < Amount::ZERO {
            return Err(InvalidPrice::Negative(name.into()));
        } else if amount > Amount::MAX {
            return Err(InvalidPrice::TooLarge(name.into()));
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
        Meter::Pod => !resource.is_of_device_class(),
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

    fn price(list: &[(&str, &str)]) -> Result<Usage, InvalidPrice> {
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
        assert_eq!(price(&[("pods", "1"), ("cpu", "-1m")]), Err(InvalidPrice::Negative("cpu".into())));
        assert_eq!(price(&[("cpu", "1e40")]), Err(InvalidPrice::TooLarge("cpu".into())));
        assert_eq!(price(&[("a\nb", "1")]), Err(InvalidPrice::Name("a\nb".into())));
        assert!(price(&[("cpu", "1"); MAX_ENTRIES + 1]).is_err());
    }
}
