//! What an object adds to a quota's object counts.

use crate::check::input::Document;
use crate::check::report::BadInput;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tollgate_api::view::{WithSpec, decode};
use tollgate_core::{Amount, Name, Resource, Usage};

/// By the convention that nearly every kind follows.
pub fn plural(kind: &str) -> String {
    let name = kind.to_ascii_lowercase();
    match name.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])) {
        Some(stem) => format!("{stem}ies"),
        None if name == "endpoints" => name,
        None if ["s", "x", "ch", "sh"].iter().any(|end| name.ends_with(end)) => name + "es",
        None => name + "s",
    }
}

pub fn count_name(group: &str, kind: &str) -> Resource {
    Resource::named(&format!("count/{}{}{group}", plural(kind), if group.is_empty() { "" } else { "." }))
}

pub fn of(document: &Document) -> Result<Usage, BadInput> {
    let (group, kind) = (document.id.group.as_str(), document.id.kind.as_str());
    let mut counts = vec![(count_name(group, kind), Amount::ONE)];
    match (group, kind) {
        // Each is counted when it is made.
        ("", "Pod" | "PersistentVolumeClaim") => counts.clear(),
        ("", "Service" | "Secret" | "ConfigMap" | "ReplicationController" | "ResourceQuota") => {
            counts.push((Resource::named(&plural(kind)), Amount::ONE));
        }
        _ => {}
    }
    if (group, kind) == ("", "Service") {
        let service = decode::<WithSpec<Option<Service>>>(document.json());
        counts.extend(service.map_err(|why| document.bad_field("", &why))?.spec.unwrap_or_default().counts());
    }
    Ok(counts.into_iter().collect())
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Service {
    r#type: Option<Name>,
    ports: Option<Vec<Port>>,
    allocate_load_balancer_node_ports: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Port {
    node_port: Option<IgnoredAny>,
}

impl Service {
    fn counts(self) -> [(Resource, Amount); 2] {
        let balanced = self.r#type.as_deref() == Some("LoadBalancer");
        let each = self.r#type.as_deref() == Some("NodePort")
            || (balanced && self.allocate_load_balancer_node_ports != Some(false));
        let ports = self.ports.iter().flatten().filter(|port| each || (balanced && port.node_port.is_some()));
        [
            (Resource::named("services.nodeports"), ports.map(|_| Amount::ONE).sum()),
            (Resource::named("services.loadbalancers"), Amount::units(balanced.into())),
        ]
    }
}
