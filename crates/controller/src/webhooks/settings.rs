//! The webhook for `AAQ` and `TollgateConfig`.

use crate::leader::leadership::Leadership;
use crate::webhooks::review::{Allowed, Denied, Operation, Reply, Request};
use tollgate_api::kind::Kind;
use tollgate_api::names;
use tollgate_api::view::meta::Head;
use tollgate_api::view::quota::unknown_keys;
use tollgate_api::view::settings::{Config, Installation};
use tollgate_api::view::{WithSpec, decode};
use tollgate_core::admission::request::RetryCause;
use tollgate_kube::access::Site;
use tollgate_kube::watches::Watches;

pub struct SettingsWebhook {
    pub site: &'static Site,
    pub watches: &'static Watches,
    pub leadership: &'static Leadership,
}

impl SettingsWebhook {
    fn answer_probe(&self) -> Reply {
        let blind = || (!self.watches.are_current()).then(|| "a replica's watches of the API server fail".into());
        if let Some(why) = blind().or_else(|| self.leadership.vacancy()) {
            return Err(Denied::Forbidden(why));
        }
        let mut allowed = Allowed::default();
        allowed.warnings.push(names::probe::ANSWER.into());
        Ok(allowed)
    }

    pub async fn review(&self, request: &Request<'_>) -> Reply {
        let site = self.site;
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
        let placement = spec.workload.as_ref().and_then(|workload| workload.node_selector.as_ref());
        if request.dry_run && placement.is_some_and(|labels| labels.contains_key(names::probe::KEY)) {
            return self.answer_probe();
        }
        Installation::read(&spec, namespace)?;
        let mut allowed = Allowed::default();
        allowed.warnings = unknown_keys(&meta, &[names::annotation::SUSPENDED, names::annotation::UNINSTALLING]);
        Ok(allowed)
    }
}
