//! Finds `count/` limits whose kind the cluster does not serve. Native quota takes any such name, and counts nothing.

use super::advice::distance;
use crate::Name;
use std::collections::BTreeSet;

/// One kind that the API server serves.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServedKind {
    pub group: Name,
    pub plural: Name,
    /// Its singular and short names.
    pub aliases: Vec<Name>,
    pub namespaced: bool,
    /// The first version in which it can be watched, and the name of its kind.
    pub watchable: Option<(Name, Name)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Discovery {
    pub kinds: BTreeSet<ServedKind>,
    /// Groups whose server does not answer, so that nothing is known of their kinds.
    pub silent: BTreeSet<Name>,
}

impl ServedKind {
    fn count_name(&self) -> String {
        let dot = if self.group.is_empty() { "" } else { "." };
        format!("count/{}{dot}{}", self.plural, self.group)
    }
}

impl Discovery {
    pub fn kind(&self, plural: &str, group: &str) -> Option<&ServedKind> {
        self.kinds
            .iter()
            .filter(|kind| kind.plural == plural && kind.group == group)
            .max_by_key(|it| it.watchable.is_some())
    }

    /// Why nothing is charged to the limit `name`, if it is a count and that is so.
    pub fn uncounted(&self, name: &str) -> Option<String> {
        let counted = name.strip_prefix("count/")?;
        let (plural, group) = counted.split_once('.').unwrap_or((counted, ""));
        let advice = match self.kind(plural, group) {
            Some(kind) if kind.namespaced && kind.watchable.is_some() => return None,
            Some(kind) if kind.namespaced => "objects of that kind are not stored".into(),
            Some(_) => "objects of that kind are in no namespace".into(),
            None if self.silent.contains(group) => return None,
            None => match self.meant(name) {
                Some(meant) => format!("did you mean {meant}?"),
                None => "the cluster serves no such kind; write count/PLURAL.GROUP, as `kubectl api-resources -o name` lists them".into(),
            },
        };
        Some(format!("nothing is charged to {name}: {advice}"))
    }

    /// The name that was probably meant by a count that is not served.
    pub fn meant(&self, name: &str) -> Option<String> {
        let counted = name.strip_prefix("count/")?.to_ascii_lowercase();
        let (word, group) = counted.split_once('.').unwrap_or((&counted, ""));
        let slips = |kind: &ServedKind| {
            let in_name = if kind.aliases.iter().any(|alias| alias == word) { 0 } else { distance(word, &kind.plural) };
            let in_group = if group.is_empty() { 0 } else { distance(group, &kind.group) };
            // A right name in a wrong group is most often `apps/v1` or `core`, and far from the right one.
            (in_name == 0 || in_name + in_group <= 2).then_some((in_name, in_group))
        };
        let candidates = self.kinds.iter().filter(|kind| kind.namespaced).filter_map(|kind| Some((slips(kind)?, kind)));
        candidates.min().map(|(_, kind)| kind.count_name()).filter(|meant| meant != name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn discovery() -> Discovery {
        let kind = |group: &str, plural: &str, aliases: &[&str], namespaced| ServedKind {
            group: group.into(),
            plural: plural.into(),
            aliases: aliases.iter().map(Name::new).collect(),
            namespaced,
            watchable: Some(Default::default()),
        };
        let kinds = [
            kind("", "nodes", &["node"], false),
            kind("", "secrets", &["secret"], true),
            kind("apps", "deployments", &["deployment", "deploy"], true),
            kind("kubevirt.io", "virtualmachines", &["virtualmachine", "vm"], true),
        ];
        Discovery { kinds: kinds.into(), silent: ["metrics.k8s.io".into()].into() }
    }

    #[test]
    fn suggests_the_served_name() {
        for (name, meant) in [
            ("count/virtualmachines", "count/virtualmachines.kubevirt.io"),
            ("count/virtualmachine.kubevirt.io", "count/virtualmachines.kubevirt.io"),
            ("count/VirtualMachines.kubevirt.io", "count/virtualmachines.kubevirt.io"),
            ("count/vm", "count/virtualmachines.kubevirt.io"),
            ("count/deployments", "count/deployments.apps"),
            ("count/deploymnets.apps", "count/deployments.apps"),
            ("count/secrets.core", "count/secrets"),
        ] {
            let expected = format!("nothing is charged to {name}: did you mean {meant}?");
            assert_eq!(discovery().uncounted(name), Some(expected));
        }
    }

    #[test]
    fn says_why_where_it_has_no_suggestion() {
        assert!(discovery().uncounted("count/nodes").unwrap().contains("in no namespace"));
        assert!(discovery().uncounted("count/widgets.example.com").unwrap().contains("serves no such kind"));
    }

    #[test]
    fn a_served_or_unknown_kind_gets_no_advice() {
        for name in ["count/secrets", "count/deployments.apps", "count/pods.metrics.k8s.io", "requests.cpu"] {
            assert_eq!(discovery().uncounted(name), None, "{name}");
        }
    }
}
