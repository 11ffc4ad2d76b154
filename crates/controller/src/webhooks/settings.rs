//! The webhook for `AAQ` and `TollgateConfig`.

use crate::webhooks::review::{Allowed, Denied, Operation, Reply, Request};
use tollgate_api::kind::Kind;
use tollgate_api::names;
use tollgate_api::view::meta::Head;
use tollgate_api::view::quota::unknown_keys;
use tollgate_api::view::settings::{Config, Installation};
use tollgate_api::view::{WithSpec, decode};
use tollgate_core::admission::request::RetryCause;
use tollgate_kube::access::Site;

pub async fn review(site: &Site, request: &Request<'_>) -> Reply {
    let (json, namespace) = (request.object(), &site.namespace);
    let meta = decode::<Head>(json)?.metadata;
    let name = meta.name.clone();
    if request.resource.resource == Kind::CONFIG.plural {
        if name != names::CONFIG {
            return Err(Denied::Invalid(format!("metadata.name: must be {}", names::CONFIG)));
        }
        Config::read(&decode::<WithSpec<_>>(json)?.spec, namespace)?;
        return Ok(Allowed::default());
    }
    if request.operation == Operation::Create {
        let existing =
            site.cluster.list::<Head>(Kind::AAQ, "", "").await.map_err(|_| Denied::Retry(RetryCause::Unseen))?;
        if let Some(other) = existing.iter().map(|aaq| &aaq.metadata.name).find(|other| **other != name) {
            return Err(Denied::Forbidden(format!(
                "only one AAQ may exist, and {other:?} already does; edit that one"
            )));
        }
    }
    let spec: tollgate_api::crd::aaq::AaqSpec = decode::<WithSpec<_>>(json)?.spec;
    Installation::read(&spec, namespace)?;
    let mut allowed = Allowed::default();
    allowed.warnings = unknown_keys(&meta, &[names::annotation::SUSPENDED, names::annotation::UNINSTALLING]);
    Ok(allowed)
}
