//! Which objects a quota applies to.

use crate::Name;
use crate::selector::Test;

/// All that scopes can tell about an object.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Traits {
    /// A volume claim, not a pod.
    pub claim: bool,
    /// Has `activeDeadlineSeconds`.
    pub terminating: bool,
    pub best_effort: bool,
    pub cross_namespace_affinity: bool,
    /// A pod's priority class, or a claim's volume attributes class.
    pub class: Option<Name>,
    /// The attributes classes that a claim is moving from or to.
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
