//! Dynamic resource allocation: device classes, claims, their templates, and what a pod asks of them.

use super::meta::Meta;
use super::{WithSpec, decode, nullable};
use crate::names::annotation;
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;
use tollgate_core::error::FieldError;
use tollgate_core::object::device::{DeviceClaim, DeviceClass, DeviceRequest, PodDevices};
use tollgate_core::{Amount, Name, Resource, Uid, Usage};

/// The most devices that one claim can get. Native quota charges that many for a request for all.
const MOST_DEVICES: i64 = 32;

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimSpec {
    #[serde(deserialize_with = "nullable")]
    devices: Requests,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requests {
    #[serde(deserialize_with = "nullable")]
    requests: Vec<Request>,
}

/// A request, or one of its alternatives. In `v1beta1`, which files may still have, a request has no `exactly`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    exactly: Option<Box<Self>>,
    #[serde(deserialize_with = "nullable")]
    first_available: Vec<Self>,
    device_class_name: Name,
    allocation_mode: Name,
    count: Option<u64>,
}

impl Request {
    /// The worst case in each class, since any alternative may be the one that is allocated.
    fn price(&self) -> Usage {
        let count = match self.allocation_mode.as_str() {
            "All" => MOST_DEVICES,
            _ => self.count.unwrap_or(1).max(1).try_into().unwrap_or(i64::MAX),
        };
        let class = Some(&self.device_class_name).filter(|name| !name.is_empty());
        let own = class.map(|class| (Resource::devices(class), Amount::units(count))).into_iter().collect();
        self.exactly
            .as_deref()
            .into_iter()
            .chain(&self.first_available)
            .fold(own, |most: Usage, it| most.larger(&it.price()))
    }
}

impl ClaimSpec {
    fn price(&self) -> Usage {
        self.devices.requests.iter().fold(Usage::default(), |sum, request| sum.plus(&request.price()))
    }
}

pub fn claim(meta: &Meta, json: &str) -> Result<DeviceClaim, FieldError> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Claim {
        spec: ClaimSpec,
        #[serde(deserialize_with = "nullable")]
        status: Status,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Status {
        allocation: Option<IgnoredAny>,
        reserved_for: Vec<Consumer>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Consumer {
        resource: Name,
        uid: Uid,
    }
    let Claim { spec, status } = decode(json)?;
    let consumers = status.reserved_for.iter().filter(|it| it.resource == "pods").map(|it| it.uid).collect();
    Ok(DeviceClaim { id: meta.id(), price: spec.price(), allocated: status.allocation.is_some(), consumers })
}

/// The price of a claim that is made from it.
pub fn template(json: &str) -> Result<Usage, FieldError> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Template {
        spec: ClaimSpec,
    }
    Ok(decode::<WithSpec<Template>>(json)?.spec.spec.price())
}

pub fn class(meta: &Meta, json: &str) -> Result<Option<DeviceClass>, FieldError> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        extended_resource_name: Name,
    }
    let name = decode::<WithSpec<Option<Spec>>>(json)?.spec.unwrap_or_default().extended_resource_name;
    let extended = Resource::requested(&name).filter(Resource::is_extended);
    Ok(extended.map(|extended| DeviceClass { extended, created: meta.created() }))
}

/// An entry of a pod's `resourceClaims`, or of its `resourceClaimStatuses`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodClaim {
    name: Name,
    resource_claim_name: Option<Name>,
    resource_claim_template_name: Option<Name>,
}

/// The value of [`annotation::DEVICES`].
pub fn write_agreed(prices: &BTreeMap<Name, Usage>) -> Option<String> {
    serde_json::to_string(prices).ok().filter(|_| !prices.is_empty())
}

pub(super) fn of_pod(meta: &Meta, asked: &[PodClaim], made: &[PodClaim]) -> Option<PodDevices> {
    // It needs no signature: an allocation is charged for whatever this leaves out.
    let agreed = meta.annotation(annotation::DEVICES).and_then(|text| serde_json::from_str(text).ok());
    let agreed: BTreeMap<Name, Usage> = agreed.unwrap_or_default();
    let devices_in = |price: &Usage| {
        let devices = price.iter().filter(|(resource, amount)| resource.is_of_device_class() && *amount > Amount::ZERO);
        devices.map(|(resource, amount)| (resource.clone(), amount)).collect()
    };
    let request = |entry: &PodClaim| {
        let claim = match made.iter().find(|status| status.name == entry.name) {
            // A status with no name says that no claim is needed.
            Some(status) if entry.resource_claim_template_name.is_some() => Some(status.resource_claim_name.clone()?),
            _ => entry.resource_claim_name.clone(),
        };
        let (name, template) = (entry.name.clone(), entry.resource_claim_template_name.clone());
        let agreed = agreed.get(&name).map(devices_in);
        (claim.is_some() || template.is_some()).then_some(DeviceRequest { name, template, claim, agreed })
    };
    let requests: Vec<_> = asked.iter().filter_map(request).collect();
    (!requests.is_empty()).then_some(PodDevices { requests })
}
