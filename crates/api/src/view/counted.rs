//! What an object adds to a quota's object counts.

use super::{WithSpec, decode};
use serde::Deserialize;
use tollgate_core::error::FieldError;
use tollgate_core::{Amount, Name, Resource, Usage};

/// The one kind of which more than the metadata bears on a count.
pub const SERVICES: &str = "services";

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
    node_port: Option<i64>,
}

impl Service {
    fn usage(self) -> Usage {
        let balanced = self.r#type.as_deref() == Some("LoadBalancer");
        let each = self.r#type.as_deref() == Some("NodePort")
            || (balanced && self.allocate_load_balancer_node_ports != Some(false));
        let ports = self.ports.iter().flatten().filter(|port| each || (balanced && port.node_port.unwrap_or(0) != 0));
        let node_ports = (Resource::NODE_PORTS, ports.map(|_| Amount::ONE).sum());
        [node_ports, (Resource::LOAD_BALANCERS, Amount::units(balanced.into()))].into_iter().collect()
    }
}

/// What every object of a kind adds. The kind is written `PLURAL` or `PLURAL.GROUP`.
pub fn least(kind: &str) -> Usage {
    Resource::counts(kind).map(|resource| (resource, Amount::ONE)).collect()
}

pub fn usage(kind: &str, json: &str) -> Result<Usage, FieldError> {
    let service = if kind == SERVICES { decode::<WithSpec<Option<Service>>>(json)?.spec } else { None };
    Ok(least(kind).plus(&service.unwrap_or_default().usage()))
}
