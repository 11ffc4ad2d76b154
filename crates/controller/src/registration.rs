//! The webhook configurations as the cluster has them, and the namespaces that they select whatever is gated.

use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::collections::HashMap;
use std::sync::Arc;
use tollgate_api::names::{MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, WEBHOOK_CONFIGURATIONS};
use tollgate_api::webhooks::configuration::Configuration;
use tollgate_core::Name;
use tollgate_core::limits::followed::Followed;
use tollgate_core::policy::naming::{Marks, Named, Naming};
use tollgate_core::settings::Suspension;

#[derive(Default)]
pub struct Registration(Mutex<Live>);

#[derive(Default)]
struct Live {
    configurations: HashMap<Name, Configuration>,
    naming: Arc<Naming>,
    reviewed: Arc<BTreeSet<Followed>>,
    /// `None` until a configuration has been seen.
    open: Option<Suspension>,
}

/// What a change to one configuration has changed for quotas.
pub struct Reregistered {
    /// The namespaces that have been named, or are named no more.
    pub renamed: Vec<Name>,
    /// The webhooks are open in other places than before, or see other kinds.
    pub concerns_all: bool,
}

impl Registration {
    pub fn get(&self, name: &str) -> Option<Configuration> {
        self.0.lock().configurations.get(name).cloned()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.lock().configurations.contains_key(name)
    }

    /// Those that have one of our names.
    pub fn ours(&self) -> Vec<Configuration> {
        WEBHOOK_CONFIGURATIONS.into_iter().filter_map(|name| self.get(name)).collect()
    }

    /// The namespaces whose claims or pods reach Tollgate whatever their labels.
    pub fn naming(&self) -> Arc<Naming> {
        self.0.lock().naming.clone()
    }

    /// The further kinds whose writes reach Tollgate.
    pub fn reviewed(&self) -> Arc<BTreeSet<Followed>> {
        self.0.lock().reviewed.clone()
    }

    /// Call it before each write of the names, and write what it returns.
    pub fn request(&self, wanted: &Named) -> (Named, BTreeSet<Name>) {
        Arc::make_mut(&mut self.0.lock().naming).request(wanted)
    }

    /// Says whether a namespace's labels have changed.
    pub fn set_labels(&self, name: &Name, marks: Marks) -> bool {
        Arc::make_mut(&mut self.0.lock().naming).observe_labels(name, marks)
    }

    /// Takes whether the last write of those has failed. Says whether that is a change.
    pub fn set_refused(&self, name: &Name, is_refused: bool) -> bool {
        Arc::make_mut(&mut self.0.lock().naming).set_refused(name, is_refused)
    }

    /// Where the webhooks for pods are not called.
    pub fn open(&self) -> Suspension {
        self.0.lock().open.clone().unwrap_or(Suspension::Everywhere)
    }

    /// For the end of a term. The next leader may keep a name that this one asked to take out.
    pub fn forget_requests(&self) {
        Arc::make_mut(&mut self.0.lock().naming).forget_requests();
    }

    pub fn set(&self, name: Name, configuration: Option<Configuration>) -> Reregistered {
        let Live { configurations, naming, reviewed, open } = &mut *self.0.lock();
        match configuration {
            Some(configuration) => configurations.insert(name, configuration),
            None => configurations.remove(&name),
        };
        let (before, validators) = (naming.clone(), configurations.get(VALIDATING_WEBHOOKS));
        let (listed, reads_labels) = validators.map(|live| (live.named(), live.reads_labels())).unwrap_or_default();
        Arc::make_mut(naming).observe(listed, reads_labels);
        let renamed = before.staying().changes_to(naming.staying()).into_iter().collect();
        // The second call decides whether a pod gets in, so it is the validating webhooks that count.
        let ours = |name| configurations.get(name).filter(|live| live.is_ours());
        let validators = ours(MUTATING_WEBHOOKS).and(ours(VALIDATING_WEBHOOKS));
        let now = Some(validators.map_or(Suspension::Everywhere, Configuration::openings));
        let kinds = Arc::new(validators.map(Configuration::reviewed).unwrap_or_default());
        let concerns_all = (&*open, &*reviewed) != (&now, &kinds);
        (*open, *reviewed) = (now, kinds);
        Reregistered { renamed, concerns_all }
    }
}
