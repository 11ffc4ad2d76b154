//! Where enforcement is suspended.
//!
//! It is an annotation on the `AAQ`: only administrators write that object, and no webhook of ours
//! sees a change to its annotations, so it can be set while Tollgate is down.

use std::collections::BTreeSet;
use tollgate_core::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Suspension {
    /// In these namespaces, which may be none.
    In(BTreeSet<Name>),
    Everywhere,
}

impl Default for Suspension {
    fn default() -> Self {
        Self::In(BTreeSet::new())
    }
}

impl Suspension {
    /// `*`, or names with commas between. What is no namespace's name is skipped: the API server
    /// would refuse a webhook selector that held it.
    pub fn read(annotation: Option<&str>) -> Self {
        let names = annotation.unwrap_or_default().split(',').map(str::trim);
        if names.clone().any(|name| name == "*") {
            return Self::Everywhere;
        }
        Self::In(names.filter(|name| is_namespace(name)).map(Name::from).collect())
    }

    /// The annotation's value, or `None` if there should be none.
    pub fn written(&self) -> Option<String> {
        match self {
            Self::Everywhere => Some("*".into()),
            Self::In(names) => Some(names.iter().map(Name::as_str).collect::<Vec<_>>().join(",")),
        }
        .filter(|value| !value.is_empty())
    }

    pub fn covers(&self, namespace: &str) -> bool {
        match self {
            Self::Everywhere => true,
            Self::In(names) => names.contains(namespace),
        }
    }
}

pub fn is_namespace(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=63).contains(&text.len()) && text.bytes().all(allowed) && text.trim_matches('-') == text
}
