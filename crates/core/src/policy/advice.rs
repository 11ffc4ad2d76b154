//! Finds limits that are valid but that nothing would ever be charged to.

use crate::Resource;
use crate::amount::resource::{Meter, is_extended};
use crate::limits::quota::Limit;
use crate::limits::scope::Scope;
use crate::settings::Mode;

const KNOWN: [&str; 23] = [
    "pods",
    "cpu",
    "memory",
    "ephemeral-storage",
    "requests.cpu",
    "requests.memory",
    "requests.ephemeral-storage",
    "requests.storage",
    "limits.cpu",
    "limits.memory",
    "limits.ephemeral-storage",
    "cpu/vmi",
    "memory/vmi",
    "instances/vmi",
    "requests.cpu/vmi",
    "requests.memory/vmi",
    "requests.instances/vmi",
    "persistentvolumeclaims",
    "services",
    "services.nodeports",
    "services.loadbalancers",
    "secrets",
    "configmaps",
];

/// Why nothing is ever charged to `limit`, and what to write instead. `None` if something can be.
pub fn unchargeable(limit: &Limit, scopes: &[Scope], mode: Mode) -> Option<String> {
    let (name, resource) = (limit.name.as_str(), &limit.resource);
    if resource.is_vm() {
        let instead = match resource {
            cpu if *cpu == Resource::VM_CPU => "requests.cpu",
            memory if *memory == Resource::VM_MEMORY => "requests.memory",
            _ => "pods",
        };
        let dedicated = Mode::DedicatedVirtualResources;
        return (mode != dedicated).then(|| {
            format!("nothing is charged to {name} in mode {mode:?}: use {instead}, or switch to mode {dedicated:?}")
        });
    }
    let for_claims = |scope: &Scope| matches!(scope, Scope::VolumeAttributesClass(_));
    if resource.meter() == Meter::Pod && scopes.iter().any(for_claims) {
        return Some(format!("nothing is charged to {name}: scope VolumeAttributesClass matches no pod"));
    }
    if resource.counted_kind().is_some() && !scopes.is_empty() {
        return Some(format!("nothing is charged to {name}: a quota with scopes counts only pods and claims"));
    }
    let suggestion = misspelling(name, resource)?;
    Some(match suggestion {
        Some(instead) => format!("nothing is charged to {name}: did you mean {instead}?"),
        None => format!("nothing is charged to {name}"),
    })
}

/// `Some` if the name is wrong, with the likely right one.
fn misspelling(name: &str, resource: &Resource) -> Option<Option<String>> {
    let is_count = name.starts_with("count/") || name.starts_with("openshift.io/");
    if !name.contains('/') || is_count || resource.meter() == Meter::Claim {
        return None;
    }
    if name.ends_with(".deviceclass.resource.k8s.io/devices") || name.contains("deviceclass.resource.kubernetes.io/") {
        return None;
    }
    if let Some((class, _)) = name.split_once(".storageclass.") {
        return Some(Some(format!("{class}.storageclass.storage.k8s.io/requests.storage")));
    }
    let bare = name.strip_prefix("requests.").or(name.strip_prefix("limits.")).unwrap_or(name);
    let requested = format!("requests.{bare}");
    if let Some(known) = nearest(name).or_else(|| nearest(&requested)) {
        return Some(Some(known.into()));
    }
    if bare.ends_with("/vmi") || !is_extended(bare) {
        return Some(None);
    }
    (name != requested).then_some(Some(requested))
}

/// The known name that `name` is at most two slips away from.
pub(super) fn nearest(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    KNOWN
        .iter()
        .map(|known| (distance(&name, known), *known))
        .filter(|(slips, _)| *slips <= 2)
        .min()
        .map(|(_, known)| known)
}

/// How many bytes must be added, dropped or changed to make one text the other.
pub fn distance(a: &str, b: &str) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, x) in a.bytes().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, y) in b.bytes().enumerate() {
            let best = (diagonal + usize::from(x != y)).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Amount;

    fn advice(name: &str, mode: Mode) -> Option<String> {
        unchargeable(&Limit::new(name, Amount::ONE), &[], mode)
    }

    #[test]
    fn suggests_the_name_that_was_meant() {
        for (name, meant) in [
            ("cpu/vm", "cpu/vmi"),
            ("requests.memory/vm", "requests.memory/vmi"),
            ("limits.cpu/vmi", "requests.cpu/vmi"),
            ("nvidia.com/gpu", "requests.nvidia.com/gpu"),
            ("limits.nvidia.com/gpu", "requests.nvidia.com/gpu"),
            ("gold.storageclass.storage.k8s.io/storage", "gold.storageclass.storage.k8s.io/requests.storage"),
        ] {
            assert_eq!(
                advice(name, Mode::default()),
                Some(format!("nothing is charged to {name}: did you mean {meant}?"))
            );
        }
    }

    #[test]
    fn vm_names_need_their_mode() {
        assert_eq!(advice("cpu/vmi", Mode::DedicatedVirtualResources), None);
        assert!(advice("cpu/vmi", Mode::VmiPodUsage).unwrap().contains("use requests.cpu"));
    }

    #[test]
    fn good_names_get_no_advice() {
        for name in [
            "pods",
            "count/jobs.batch",
            "openshift.io/imagestreams",
            "requests.nvidia.com/gpu",
            "a.storageclass.storage.k8s.io/requests.storage",
        ] {
            assert_eq!(advice(name, Mode::default()), None, "{name}");
        }
    }
}
