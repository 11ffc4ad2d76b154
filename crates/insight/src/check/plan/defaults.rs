//! The objects that change what others cost, and that the engine has no need of.

use super::instance_types::Preference;
use super::limit_ranges::LimitRange;
use super::{InstanceType, Tuning};
use crate::check::input::{Document, Identity};
use crate::check::report::{BadInput, Warning};
use crate::check::tidy::{self, at, part};
use serde::Deserialize;
use std::collections::{BTreeMap, HashMap};
use tollgate_api::view::Numbers;
use tollgate_api::view::kubevirt::KubeVirtView;
use tollgate_core::Name;

#[derive(Debug, Default)]
pub struct Defaults {
    /// By namespace, then name.
    limit_ranges: HashMap<Name, BTreeMap<Name, LimitRange>>,
    priorities: BTreeMap<Name, Priority>,
    pub(super) runtime_overheads: HashMap<Name, Numbers>,
    /// By namespace, which is empty for the cluster's, and name.
    pub(super) instance_types: HashMap<(Name, Name), InstanceType>,
    pub(super) preferences: HashMap<(Name, Name), Preference>,
    pub(super) kubevirt: Tuning,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Priority {
    value: i32,
    global_default: bool,
}

impl Defaults {
    /// Takes note of an object if it is of such a kind. A later one of the same name replaces it.
    pub fn add(&mut self, document: &Document, warnings: &mut Vec<Warning>) -> Result<(), BadInput> {
        let Identity { group, kind, namespace, name } = document.id.clone();
        let mut read = || tidy::read(document, warnings);
        match (group.as_str(), kind.as_str()) {
            ("", "LimitRange") => {
                let range: LimitRange = part(document, "spec", &read()?["spec"])?;
                self.limit_ranges.entry(namespace).or_default().insert(name, range.defaulted());
            }
            ("scheduling.k8s.io", "PriorityClass") => {
                self.priorities.insert(name, part(document, "", &read()?)?);
            }
            ("node.k8s.io", "RuntimeClass") => {
                let path = "overhead.podFixed";
                self.runtime_overheads.insert(name, part(document, path, at(&read()?, path))?);
            }
            ("instancetype.kubevirt.io", "VirtualMachineInstancetype" | "VirtualMachineClusterInstancetype") => {
                self.instance_types.insert((namespace, name), part(document, "spec", &read()?["spec"])?);
            }
            ("instancetype.kubevirt.io", "VirtualMachinePreference" | "VirtualMachineClusterPreference") => {
                self.preferences.insert((namespace, name), part(document, "spec", &read()?["spec"])?);
            }
            ("kubevirt.io", "KubeVirt") => {
                let (object, path) = (read()?, "spec.configuration");
                self.kubevirt = part(document, path, at(&object, path))?;
                self.kubevirt.formula = part::<KubeVirtView>(document, "", &object)?.facts();
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn limit_ranges(&self, namespace: &str) -> impl Iterator<Item = &LimitRange> + Clone {
        self.limit_ranges.get(namespace).into_iter().flat_map(BTreeMap::values)
    }

    /// The class and the priority of a pod that names this class, or none. `None` if there is no such class.
    pub(super) fn priority(&self, class: Option<&Name>) -> Option<(Option<Name>, i32)> {
        let Some(name) = class else {
            let defaults = self.priorities.iter().filter(|(_, class)| class.global_default);
            let lowest = defaults.min_by_key(|(_, class)| class.value);
            return Some(lowest.map_or((None, 0), |(name, class)| (Some(name.clone()), class.value)));
        };
        let value = match name.as_str() {
            "system-cluster-critical" => 2_000_000_000,
            "system-node-critical" => 2_000_001_000,
            _ => self.priorities.get(name)?.value,
        };
        Some((Some(name.clone()), value))
    }
}
