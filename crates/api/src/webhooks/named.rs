//! The namespaces and the kinds that the webhooks select by name, on their way from the leader to the operator.
//!
//! Only the leader knows them, and only the operator may write webhook configurations. The leader acts on
//! what it then sees registered, never on what it has asked for, so a slow operator opens no gap.

use k8s_openapi::api::core::v1::ConfigMap;
use std::collections::{BTreeMap, BTreeSet};
use tollgate_core::Name;
use tollgate_core::limits::followed::Followed;
use tollgate_core::policy::naming::Named;
use tollgate_core::selector::{is_dns_subdomain, is_namespace};

const CLAIMS_KEY: &str = "namespaces";
const PODS_KEY: &str = "pods";
const KINDS_KEY: &str = "kinds";
/// The line among the kinds that stands for [`Followed::DeviceClaims`].
const ALLOCATIONS: &str = "resourceclaims/status";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub named: Named,
    pub reviewed: BTreeSet<Followed>,
}

impl Selection {
    /// The ConfigMap's `data`.
    pub fn write(&self) -> BTreeMap<String, String> {
        let lines = |names: &BTreeSet<Name>| names.iter().flat_map(|name| [name.as_str(), "\n"]).collect();
        let kind = |kind: &Followed| if let Followed::Counted(name) = kind { name.clone() } else { ALLOCATIONS.into() };
        let kinds = (!self.reviewed.is_empty()).then(|| (KINDS_KEY, lines(&self.reviewed.iter().map(kind).collect())));
        let all = [(CLAIMS_KEY, lines(&self.named.claims)), (PODS_KEY, lines(&self.named.pods))];
        all.into_iter().chain(kinds).map(|(key, text)| (key.into(), text)).collect()
    }

    pub fn read(config_map: &ConfigMap) -> Self {
        let lines = |key| config_map.data.iter().filter_map(move |data| data.get(key)).flat_map(|text| text.lines());
        let names = |key| lines(key).filter(|line| is_namespace(line)).map(Name::from).collect();
        let kind = |line: &str| match line {
            ALLOCATIONS => Some(Followed::DeviceClaims),
            kind => is_dns_subdomain(kind).then(|| Followed::Counted(kind.into())),
        };
        let named = Named { claims: names(CLAIMS_KEY), pods: names(PODS_KEY) };
        Self { named, reviewed: lines(KINDS_KEY).filter_map(kind).collect() }
    }
}
