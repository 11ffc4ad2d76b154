//! Label selectors, and the namespaces that they select.

use crate::{Name, Uid};
use std::collections::BTreeMap;

pub type Labels = BTreeMap<Name, Name>;

/// A test of one value that may be absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Test {
    In(Vec<Name>),
    NotIn(Vec<Name>),
    Exists,
    DoesNotExist,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadTest {
    #[error("must be In, NotIn, Exists or DoesNotExist")]
    Operator,
    #[error("must have at least one value when `operator` is In or NotIn")]
    NoValues,
    #[error("must have no value when `operator` is Exists or DoesNotExist")]
    Values,
}

impl BadTest {
    /// The field of the expression that is at fault.
    pub fn field(self) -> &'static str {
        if self == Self::Operator { "operator" } else { "values" }
    }
}

impl Test {
    pub fn parse(operator: &str, values: &[String]) -> Result<Self, BadTest> {
        let names = || values.iter().map(Name::from).collect();
        match (operator, values.is_empty()) {
            ("In", false) => Ok(Self::In(names())),
            ("NotIn", false) => Ok(Self::NotIn(names())),
            ("In" | "NotIn", true) => Err(BadTest::NoValues),
            ("Exists", true) => Ok(Self::Exists),
            ("DoesNotExist", true) => Ok(Self::DoesNotExist),
            ("Exists" | "DoesNotExist", false) => Err(BadTest::Values),
            _ => Err(BadTest::Operator),
        }
    }

    pub fn passes(&self, value: Option<&Name>) -> bool {
        match self {
            Self::In(values) => value.is_some_and(|value| values.contains(value)),
            Self::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
            Self::Exists => value.is_some(),
            Self::DoesNotExist => value.is_none(),
        }
    }
}

/// Tests that must all pass. With none, it selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector(pub Vec<(Name, Test)>);

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|(key, test)| test.passes(labels.get(key)))
    }
}

/// What Tollgate keeps of a namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namespace {
    pub name: Name,
    pub uid: Uid,
    pub labels: Labels,
    pub annotations: Labels,
    pub terminating: bool,
}

/// The namespaces of a cluster quota.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NamespaceSelector {
    pub labels: Selector,
    pub annotations: Selector,
}

impl NamespaceSelector {
    pub fn matches(&self, namespace: &Namespace) -> bool {
        self.labels.matches(&namespace.labels) && self.annotations.matches(&namespace.annotations)
    }
}

/// Whether `key` may be a label's key: an optional DNS name and slash, then a [label value](is_label_value).
pub fn is_qualified_name(key: &str) -> bool {
    let name = match key.split_once('/') {
        Some((prefix, name)) if is_dns_subdomain(prefix) => name,
        Some(_) => return false,
        None => key,
    };
    !name.is_empty() && is_label_value(name)
}

pub fn is_dns_subdomain(text: &str) -> bool {
    let is_dns_label =
        |part: &str| has_plain_ends(part) && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

pub fn is_label_value(value: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    value.is_empty() || (value.len() <= 63 && has_plain_ends(value) && value.bytes().all(allowed))
}

fn has_plain_ends(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(plain) && text.ends_with(plain)
}

pub fn is_namespace(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=63).contains(&text.len()) && text.bytes().all(allowed) && text.trim_matches('-') == text
}
