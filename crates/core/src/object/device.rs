//! What the engine keeps of dynamic resource allocation. Prices here are under each class's own name alone.

use crate::ids::ObjectRef;
use crate::{Name, Resource, Time, Uid, Usage};

/// A DeviceClass that has an extended resource name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceClass {
    pub extended: Resource,
    pub created: Time,
}

/// A ResourceClaim.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceClaim {
    pub id: ObjectRef,
    pub price: Usage,
    pub allocated: bool,
    /// The pods that it is reserved for. No tenant can write those.
    pub consumers: Vec<Uid>,
}

/// The `resourceClaims` of a pod.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodDevices {
    pub requests: Vec<DeviceRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceRequest {
    /// Its name within the pod.
    pub name: Name,
    pub template: Option<Name>,
    /// The claim that the pod names, or that has been made for it from the template.
    pub claim: Option<Name>,
    /// The price that the pod was let in at.
    pub agreed: Option<Usage>,
}
