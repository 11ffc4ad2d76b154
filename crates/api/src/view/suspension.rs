//! Where enforcement is suspended.
//!
//! It is an annotation on the `AAQ`: only administrators write that object, and no webhook of ours
//! sees a change to its annotations, so it can be set while Tollgate is down.

use serde_json::{Value, json};
use std::collections::BTreeSet;
use tollgate_core::Name;

/// The reason in an affected quota's `Enforced` condition.
pub const REASON: &str = "Suspended";
/// On the `AAQ`: Tollgate is being removed, so every replica stops and nothing is repaired.
pub const UNINSTALLING: &str = "tollgate.dev/uninstalling";
/// The same, while the webhooks are open where nothing is suspended.
pub const LEFT_OPEN: &str = "WebhooksOpen";
const MATCH_CONDITION: &str = "not-suspended";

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

    /// What a quota over these namespaces must say, if it is affected.
    pub fn notice<'a>(&self, namespaces: impl IntoIterator<Item = &'a str>) -> Option<String> {
        let mut covered = namespaces.into_iter().filter(|name| self.covers(name));
        let place = match self {
            Self::Everywhere => "everywhere".into(),
            Self::In(_) => match (covered.next()?, covered.count()) {
                (only, 0) => format!("in namespace {only}"),
                (first, more) => format!("in namespace {first} and {more} more"),
            },
        };
        Some(format!("Tollgate is suspended {place}, and holds and refuses nothing there until `tollgate resume`"))
    }

    /// Where a configuration's `webhooks` have been opened by [`Suspension::open`].
    pub fn of_webhooks(webhooks: &Value) -> Self {
        let hooks = webhooks.as_array().into_iter().flatten();
        let mut conditions = hooks.filter_map(|hook| hook["matchConditions"].as_array()).flatten();
        let Some(spared) = conditions.find(|condition| condition["name"] == MATCH_CONDITION) else {
            return Self::default();
        };
        let names = spared["expression"].as_str().and_then(|text| text.split_once(" in ")?.1.strip_suffix(')'));
        names.and_then(|names| serde_json::from_str(names).ok()).map_or(Self::Everywhere, Self::In)
    }

    /// Changes a configuration's `webhooks` so that just the suspended namespaces are spared them.
    /// Those for our own resources stay on, to warn, but fail open while all is suspended. The one for deletes always
    /// fails open, and stays on so that KubeVirt and CDI can still delete a claim that has our finalizer.
    pub fn open(&self, webhooks: &mut Value) {
        let expression = match self {
            Self::Everywhere => Some("false".into()),
            Self::In(names) => (!names.is_empty()).then(|| format!("!(request.namespace in {})", json!(names))),
        };
        for hook in webhooks.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            if hook.get("rules").is_some_and(|rules| rules[0]["apiGroups"][0] == "aaq.kubevirt.io") {
                if *self == Self::Everywhere {
                    hook.insert("failurePolicy".into(), "Ignore".into());
                }
                continue;
            }
            if hook.get("rules").is_some_and(|rules| rules[0]["operations"][0] == "DELETE") {
                continue;
            }
            let mut conditions = hook.get("matchConditions").and_then(Value::as_array).cloned().unwrap_or_default();
            conditions.retain(|condition| condition["name"] != MATCH_CONDITION);
            conditions.extend(expression.iter().map(|text| json!({"name": MATCH_CONDITION, "expression": text})));
            if conditions.is_empty() {
                hook.remove("matchConditions");
            } else {
                hook.insert("matchConditions".into(), conditions.into());
            }
        }
    }
}

pub fn is_namespace(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=63).contains(&text.len()) && text.bytes().all(allowed) && text.trim_matches('-') == text
}
