//! Derives the `AAQ` from a `HyperConverged` object, for a cluster where no HyperConverged operator (HCO) does.
//!
//! `derive` says what an object asks for, `plan` what to do about it, and `keep` does that.

mod derive;
mod file;
mod keep;
mod plan;

pub use file::{MAX_FILE_BYTES, from_file};
pub use keep::{keep, rules};

const GROUP: &str = "hco.kubevirt.io";
const KIND: &str = "HyperConverged";
/// The only name that HCO gives its object.
const SOURCE_NAME: &str = "kubevirt-hyperconverged";
const AAQ_NAME: &str = "aaq-kubevirt-hyperconverged";

/// HCO overwrites this label on an `AAQ` that it takes on, which is how we know to let go.
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const HCO: &str = "hco-operator";
const US: &str = "tollgate";
