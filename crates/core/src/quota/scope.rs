//! Which objects a quota applies to.

use crate::Name;
use crate::selector::Test;
use serde::{Deserialize, Serialize};

/// All that scopes can tell about an object.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Traits {
    /// A volume claim, not a pod.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub claim: bool,
    /// Has `activeDeadlineSeconds`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub terminating: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub best_effort: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cross_namespace_affinity: bool,
    /// A pod's priority class, or a claim's volume attributes class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<Name>,
    /// The attributes classes that a claim is moving from or to.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub other_classes: Box<[Name]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Terminating,
    NotTerminating,
    BestEffort,
    NotBestEffort,
    CrossNamespacePodAffinity,
    PriorityClass(Test),
    VolumeAttributesClass(Test),
}

impl Scope {
    /// The scope of that name, with `test` if it takes one.
    pub fn named(name: &str, test: Test) -> Option<Self> {
        Some(match name {
            "Terminating" => Self::Terminating,
            "NotTerminating" => Self::NotTerminating,
            "BestEffort" => Self::BestEffort,
            "NotBestEffort" => Self::NotBestEffort,
            "CrossNamespacePodAffinity" => Self::CrossNamespacePodAffinity,
            "PriorityClass" => Self::PriorityClass(test),
            "VolumeAttributesClass" => Self::VolumeAttributesClass(test),
            _ => return None,
        })
    }

    pub fn matches(&self, traits: &Traits) -> bool {
        match self {
            Self::VolumeAttributesClass(test) => {
                let mut classes = traits.class.iter().chain(&traits.other_classes).peekable();
                traits.claim
                    && if classes.peek().is_none() {
                        test.passes(None)
                    } else {
                        classes.any(|class| test.passes(Some(class)))
                    }
            }
            _ if traits.claim => false,
            Self::Terminating => traits.terminating,
            Self::NotTerminating => !traits.terminating,
            Self::BestEffort => traits.best_effort,
            Self::NotBestEffort => !traits.best_effort,
            Self::CrossNamespacePodAffinity => traits.cross_namespace_affinity,
            Self::PriorityClass(test) => test.passes(traits.class.as_ref()),
        }
    }
}
