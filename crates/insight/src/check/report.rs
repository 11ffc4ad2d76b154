//! What a check finds. Its JSON is an interface: only add to it.

use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use tollgate_core::Name;

/// The longest that a message which quotes the input may get.
const MAX_MESSAGE: usize = 600;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Place {
    pub file: Arc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

/// Input that cannot be checked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct BadInput {
    pub place: Place,
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Warning {
    #[serde(flatten)]
    pub place: Option<Place>,
    pub message: String,
}

/// An object of the input.
#[derive(Clone, Debug, Serialize)]
pub struct InputObject {
    pub namespace: Name,
    pub kind: Name,
    pub name: Name,
    #[serde(flatten)]
    pub place: Place,
}

#[derive(Clone, Debug, Serialize)]
pub struct QuotaUse {
    /// Empty for a cluster quota.
    pub namespace: Name,
    pub name: Name,
    pub kind: &'static str,
    pub audit: bool,
    pub hard: BTreeMap<Name, String>,
    pub used: BTreeMap<Name, String>,
}

/// How many pods and claims an object asks for, and gets.
#[derive(Clone, Debug, Serialize)]
pub struct Workload {
    #[serde(flatten)]
    pub subject: InputObject,
    pub pods: Share,
    pub claims: Share,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Share {
    pub admitted: u64,
    pub wanted: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Outcome {
    Waits,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Part {
    Pod,
    Claim,
    /// The object itself.
    Object,
}

/// Some of an object's pods or claims that are kept out for one reason.
#[derive(Clone, Debug, Serialize)]
pub struct Stopped {
    #[serde(flatten)]
    pub subject: InputObject,
    pub part: Part,
    pub count: u64,
    pub outcome: Outcome,
    /// The `reason` that its event would have.
    pub code: &'static str,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unpriced {
    #[serde(flatten)]
    pub subject: InputObject,
    pub reason: String,
    /// An enforced quota covers it, so the check cannot say that all fits.
    pub limited: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// Nothing waits or is refused, and nothing under a quota is unpriced.
    pub fits: bool,
    pub mode: String,
    pub quotas: Vec<QuotaUse>,
    pub workloads: Vec<Workload>,
    pub waiting: Vec<Stopped>,
    /// What quotas in audit mode would have kept out.
    pub audited: Vec<Stopped>,
    pub unpriced: Vec<Unpriced>,
    /// The workloads whose pods and claims no enforced quota counts.
    pub uncovered: Vec<InputObject>,
    /// How many objects of each kind were taken to make no pods or claims, with no knowledge of that kind.
    pub ignored: BTreeMap<String, usize>,
    pub warnings: Vec<Warning>,
}

fn shorten(message: impl ToString) -> String {
    let mut message = message.to_string();
    if message.len() > MAX_MESSAGE {
        // The cause comes last, after the names.
        let cut = message.floor_char_boundary(MAX_MESSAGE / 2);
        message.replace_range(cut..message.ceil_char_boundary(message.len() - MAX_MESSAGE / 2), "…");
    }
    message
}

impl Place {
    pub(super) fn on(&self, line: usize) -> Self {
        Self { file: self.file.clone(), line: Some(line) }
    }

    /// Where `text` ends if it begins here.
    pub(super) fn after(&self, text: &str) -> Self {
        let lines = text.bytes().filter(|byte| *byte == b'\n').count();
        Self { file: self.file.clone(), line: self.line.map(|line| line + lines) }
    }

    pub(super) fn bad(&self, cause: impl ToString) -> BadInput {
        BadInput { place: self.clone(), cause: shorten(cause) }
    }

    pub(super) fn warn(&self, message: impl ToString) -> Warning {
        Warning { place: Some(self.clone()), message: shorten(message) }
    }
}

impl Warning {
    pub(super) fn general(message: impl ToString) -> Self {
        Self { place: None, message: shorten(message) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.as_ref().map_or(Ok(()), |place| write!(f, "{place}: "))?;
        f.write_str(&self.message)
    }
}
