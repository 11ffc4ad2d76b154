//! A create that was refused leaves no object, only an event from the controller that tried.

use super::Remark;
use super::explained::Explained;
use crate::report::{ObjectKind, Reference};
use serde::Deserialize;
use tollgate_api::view::meta::Meta;
use tollgate_core::Name;
use tollgate_core::object::pod::{Life, Pod};

const OF_DEVICES: &str = "FailedResourceClaimCreation";
pub(super) const REASONS: [&str; 2] = ["FailedCreate", OF_DEVICES];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Refusal {
    metadata: Meta,
    involved_object: Involved,
    reason: Name,
    message: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Involved {
    kind: Name,
    name: Name,
    uid: tollgate_core::Uid,
}

fn lacks_a_claim(pod: &Pod) -> bool {
    pod.life == Life::Active && pod.devices.iter().flat_map(|it| &it.requests).any(|request| request.claim.is_none())
}

/// The latest one, of those that are about something which is still missing.
pub(super) fn standing(subject: &Explained<'_>) -> Option<Remark> {
    let (own, json) = (&subject.object, subject.json);
    let should_run = own.kind == ObjectKind::Vmi
        || json["status"]["created"] == true
        || json["status"]["printableStatus"].as_str().is_some_and(|it| it != "Stopped");
    let lacks_a_pod = subject.prospect.wanted.is_some() || (should_run && subject.prospect.missing > 0);
    let about = |Refusal { involved_object: Involved { kind, name, uid }, reason, .. }: &Refusal| {
        if reason == OF_DEVICES {
            let pod = subject.pods.iter().map(|bill| bill.pod).find(|pod| pod.id.uid == *uid && lacks_a_claim(pod))?;
            return Some(Reference::of(ObjectKind::Pod, &pod.id));
        }
        let is_its_child = match (own.kind, kind.as_str()) {
            (ObjectKind::Deployment, "ReplicaSet") => name.rsplit_once('-').is_some_and(|(stem, _)| stem == own.name),
            (ObjectKind::Vm, "VirtualMachineInstance") => *name == own.name,
            _ => false,
        };
        (lacks_a_pod && (*uid == subject.meta.uid || is_its_child)).then(|| own.clone())
    };
    let found = subject.fetched.refusals.iter().filter_map(|event| Some((about(event)?, event)));
    let (object, event) = found.max_by_key(|(_, event)| event.metadata.version())?;
    Some(Remark { object, reason: event.reason.clone(), message: event.message.clone() })
}
