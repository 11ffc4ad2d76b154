//! Hands what each watch delivers to the parts that it concerns.

use crate::credentials::Credentials;
use crate::engine::SharedEngine;
use crate::events::{EventQueue, Warning};
use crate::quotas::served::ServedKinds;
use crate::quotas::store::Quotas;
use crate::registration::Registration;
use crate::settings::LiveSettings;
use crate::sidecars::Sidecars;
use crate::upkeep::checks::Checks;
use tollgate_api::kind::Kind;
use tollgate_api::kinds::decoder::{Decoded, KindReader, Reading};
use tollgate_api::kinds::row::Row;
use tollgate_api::kinds::update::Update;
use tollgate_api::names::COUNTING_LABELS;
use tollgate_api::view::proofs::Proofs;
use tollgate_core::Name;
use tollgate_core::error::FieldError;
use tollgate_core::event::Event;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::LimitsChange;
use tollgate_core::policy::naming::Marks;
use tollgate_kube::watch::Feed;
use tollgate_kube::watches::Watches;

pub struct Feeds {
    pub own_namespace: &'static str,
    pub engine: &'static SharedEngine,
    pub watches: &'static Watches,
    pub settings: &'static LiveSettings,
    pub credentials: &'static Credentials,
    pub registration: &'static Registration,
    pub checks: &'static Checks,
    pub quotas: &'static Quotas,
    pub served: &'static ServedKinds,
    pub sidecars: &'static Sidecars,
    pub events: &'static EventQueue,
}

struct RowFeed {
    feeds: &'static Feeds,
    kind: Kind,
    reader: KindReader,
}

impl Feed for RowFeed {
    fn apply(&mut self, json: &str) -> Result<ObjectRef, FieldError> {
        let Self { feeds, kind, reader } = self;
        let Decoded { meta, updates, malformed } = feeds.reading(|reading| reader.apply(json, reading))?;
        if let Some(why) = malformed {
            tracing::warn!(kind = kind.kind, namespace = %meta.namespace, name = %meta.name, %why, "read a malformed object");
        }
        for update in updates {
            if let Update::Engine(Event::Pod(pod)) = &update {
                feeds.sidecars.keep(pod, json);
            }
            feeds.route(*kind, update);
        }
        feeds.sidecars.wake();
        Ok(meta.id())
    }

    fn remove(&mut self, id: &ObjectRef) {
        let Self { feeds, kind, reader } = self;
        if *kind == Kind::POD {
            feeds.sidecars.forget(id);
        }
        feeds.reading(|reading| reader.remove(id, reading)).into_iter().for_each(|update| feeds.route(*kind, update));
    }
}

impl Feeds {
    pub fn of(&'static self, row: &Row) -> Box<dyn Feed> {
        Box::new(RowFeed { feeds: self, kind: row.kind, reader: row.reader() })
    }

    fn reading<T>(&self, read: impl FnOnce(Reading<'_>) -> T) -> T {
        read(Reading { proofs: &Proofs::Checked(self.credentials.keys()), own_namespace: self.own_namespace })
    }

    fn set_labels(&self, namespace: Name, marks: Marks) {
        if self.registration.set_labels(&namespace, marks) {
            self.quotas.edited_around(&[namespace]);
            self.checks.webhooks();
        }
    }

    fn route(&self, kind: Kind, update: Update) {
        let bears_on_following = matches!(
            update,
            Update::Quota(_)
                | Update::QuotaDeleted(..)
                | Update::Aaq(_)
                | Update::Engine(Event::Limits(LimitsChange::DeviceClass(..)))
        );
        match update {
            Update::Engine(Event::Limits(LimitsChange::Namespace(namespace))) => {
                let (name, marks) =
                    (namespace.name.clone(), COUNTING_LABELS.map(|key| namespace.labels.contains_key(key)));
                self.engine.apply(namespace);
                self.set_labels(name, marks);
            }
            Update::Engine(Event::Limits(LimitsChange::NamespaceDeleted(name, uid))) => {
                self.engine.apply(LimitsChange::NamespaceDeleted(name.clone(), uid));
                if self.engine.lock().view().limits.namespace(&name).is_none() {
                    self.set_labels(name, Marks::default());
                }
            }
            Update::Engine(event) => self.engine.apply(event),
            Update::Aaq(aaq) => {
                self.settings.set_aaq(aaq.map(|aaq| *aaq), |installation| {
                    self.engine.apply(installation.engine.clone());
                    self.sidecars.declare(&installation.sidecars);
                });
                self.checks.credentials();
                self.checks.webhooks();
            }
            Update::Config(config) => {
                self.settings.set_config(*config);
                self.checks.webhooks();
            }
            Update::KubeVirtUsers(users) => {
                self.settings.set_kubevirt_users(users);
                self.checks.webhooks();
            }
            Update::CdiUsers(users) => {
                self.settings.set_cdi_users(users);
                self.checks.webhooks();
            }
            Update::ClusterTls(tls) => {
                self.settings.set_cluster_tls(tls);
                self.checks.credentials();
            }
            Update::Quota(stored) => self.quotas.set(stored),
            Update::QuotaDeleted(key, uid) => self.quotas.remove(key, uid),
            Update::Grant(view) => self.quotas.set_grant(view),
            Update::GrantDeleted(id) => self.quotas.remove_grant(&id),
            Update::Copy(copy) => self.quotas.set_copy(&copy),
            Update::CopyDeleted(id) => self.quotas.remove_copy(&id),
            Update::UnreadableVolumes(id, why) => {
                let message = format!("Tollgate cannot tell which claims this uses: {why}");
                self.events.warn(Warning::once(kind, id, "MalformedVolumes", message));
            }
            Update::Webhooks(name, configuration) => {
                let change = self.registration.set(name, configuration.map(|configuration| *configuration));
                self.quotas.edited_around(&change.renamed);
                if change.concerns_all {
                    self.quotas.all_edited();
                }
                self.checks.webhooks();
            }
            Update::Definition(name) => {
                self.served.outdate();
                self.checks.redefined.notify_waiters();
                for watch in self.watches.matching(|row| row.kind.definition() == name) {
                    if !watch.progress().served {
                        watch.kick();
                    }
                    self.checks.definitions();
                }
            }
            Update::ViewerRole => self.checks.definitions(),
            Update::Credentials => self.checks.credentials(),
            // Only the read-only views watch for these.
            Update::Notice(_) | Update::NoticeDeleted(_) | Update::Renewed(_) => {}
        }
        if bears_on_following {
            self.checks.following();
        }
    }
}
