//! Settles which objects the input stands for, so that none is counted twice.

use super::input::{Document, Identity};
use super::kinds::{self, Role};
use super::report::{BadInput, Warning};
use std::collections::{HashMap, HashSet};
use tollgate_api::names::MANAGED_LABEL;
use tollgate_api::view::decode;
use tollgate_api::view::meta::Head;
use tollgate_core::Name;

/// The kinds that keep pods running, and name them after themselves.
const POD_KEEPERS: [&str; 5] = ["Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet"];

/// A workload by namespace, kind and name.
pub type Maker = (Name, Name, Name);

pub fn maker(id: &Identity) -> Maker {
    (id.namespace.clone(), id.kind.clone(), id.name.clone())
}

/// The workloads that may stand behind an object with this controller, the outermost first.
pub fn makers(namespace: &Name, (kind, name): &(Name, Name)) -> impl Iterator<Item = Maker> + use<> {
    let stem = name.rsplit_once('-');
    let numbered = |digits| stem.filter(|(_, end)| end.len() >= digits && end.parse::<u64>().is_ok()).map(|it| it.0);
    let pool = ("VirtualMachinePool", numbered(1));
    let outer = match kind.as_str() {
        "ReplicaSet" => vec![("Deployment", stem.map(|(stem, _)| stem))],
        "Job" => vec![("CronJob", numbered(7))],
        "VirtualMachine" => vec![pool],
        "VirtualMachineInstance" => {
            // A generated name ends in five more characters.
            let set = ("VirtualMachineInstanceReplicaSet", name.get(..name.len().saturating_sub(5)));
            vec![pool, set, ("VirtualMachine", Some(name.as_str()))]
        }
        _ => Vec::new(),
    };
    let outer = outer.into_iter().filter_map(|(kind, name)| Some((namespace.clone(), kind.into(), name?.into())));
    Vec::from_iter(outer.chain([(namespace.clone(), kind.clone(), name.clone())])).into_iter()
}

/// Gives each object its namespace, keeps the last of each name, and drops what another object would make.
pub fn resolve(
    documents: Vec<Document>,
    namespace: &str,
    daemon_sets_priced: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Document>, BadInput> {
    let (mut objects, mut places) = (Vec::<Document>::new(), HashMap::new());
    for mut document in documents {
        if let Some(slip) = kinds::slip(&document.id, &document.api_version) {
            return Err(document.bad("kind", &slip));
        }
        if kinds::find(&document.id).is_some_and(|known| !known.namespaced) {
            document.id.namespace = Name::default();
        } else if document.id.namespace.is_empty() {
            document.id.namespace = namespace.into();
        }
        let place =
            if document.generated { None } else { Some(*places.entry(document.id.clone()).or_insert(objects.len())) };
        match place.and_then(|place| objects.get_mut(place)) {
            Some(earlier) => {
                if kinds::role(&document.id).is_some() {
                    warnings.push(document.warn("", &format!("this replaces the one at {}", earlier.place)));
                }
                *earlier = document;
            }
            None => objects.push(document),
        }
    }

    let is_priced =
        |id: &&Identity| kinds::role(id) == Some(Role::Workload) && (daemon_sets_priced || id.kind != "DaemonSet");
    let workloads: HashSet<Maker> = objects.iter().map(|document| &document.id).filter(is_priced).map(maker).collect();
    let has_ended = |pod: &&Document| {
        let pod = decode::<serde_json::Value>(pod.json()).unwrap_or_default();
        matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
    };
    let pods = objects.iter().filter(|document| document.id.kind == "Pod" && document.json().contains("\"ephemeral\""));
    let ended: HashSet<Maker> = pods.filter(has_ended).map(|pod| maker(&pod.id)).collect();
    // Whether the input makes this pod anew, and with it its ephemeral claims.
    let is_remade = |namespace: &Name, pod: &str| {
        let named = |kind: &str, name: &str| (namespace.clone(), Name::new(kind), Name::new(name));
        let mut stems = pod.match_indices('-').map(|(end, _)| &pod[..end]);
        let is_maker = |stem| POD_KEEPERS.iter().any(|kind| workloads.contains(&named(kind, stem)));
        !ended.contains(&named("Pod", pod)) && (workloads.contains(&named("Pod", pod)) || stems.any(is_maker))
    };
    objects.retain(|document| {
        let Identity { namespace, kind, .. } = &document.id;
        match (kind.as_str(), &document.controller) {
            ("ResourceQuota" | "ClusterResourceQuota", _) => {
                !decode::<Head>(document.json()).is_ok_and(|head| head.metadata.label(MANAGED_LABEL) == Some("true"))
            }
            // Any other claim is known by its name, and has the size that it really got.
            ("PersistentVolumeClaim", Some((owner, name))) => owner != "Pod" || !is_remade(namespace, name),
            ("ResourceClaim", Some((owner, name))) => owner != "Pod" || !is_remade(namespace, name),
            (_, Some(controller)) if kinds::role(&document.id) == Some(Role::Workload) => {
                !makers(namespace, controller).any(|maker| workloads.contains(&maker))
            }
            _ => true,
        }
    });
    Ok(objects)
}
