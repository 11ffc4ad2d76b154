//! Which objects a quota applies to.

use crate::Name;
use crate::object::scopes::Scopes;
use crate::selector::Test;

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

    /// The classes that it tells from others.
    pub fn classes(&self) -> &[Name] {
        match self {
            Self::PriorityClass(Test::In(names) | Test::NotIn(names))
            | Self::VolumeAttributesClass(Test::In(names) | Test::NotIn(names)) => names,
            _ => &[],
        }
    }

    pub fn matches(&self, scopes: &Scopes) -> bool {
        match self {
            Self::VolumeAttributesClass(test) => {
                let mut classes = scopes.class.iter().chain(&scopes.other_classes).peekable();
                scopes.claim
                    && if classes.peek().is_none() {
                        test.passes(None)
                    } else {
                        classes.any(|class| test.passes(Some(class)))
                    }
            }
            _ if scopes.claim || scopes.object => false,
            Self::Terminating => scopes.terminating,
            Self::NotTerminating => !scopes.terminating,
            Self::BestEffort => scopes.best_effort,
            Self::NotBestEffort => !scopes.best_effort,
            Self::CrossNamespacePodAffinity => scopes.cross_namespace_affinity,
            Self::PriorityClass(test) => test.passes(scopes.class.as_ref()),
        }
    }
}
