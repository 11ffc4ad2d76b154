//! The settings in force: those of the `AAQ` and the `TollgateConfig`, and the users that two bindings name.

use parking_lot::RwLock;
use std::sync::Arc;
use tokio::sync::watch;
use tollgate_api::view::settings::{AaqView, Config, Installation};
use tollgate_api::view::settings::{Lifetimes, Tls};

pub struct LiveSettings {
    /// `None` until a valid `AAQ` has been seen.
    installation: watch::Sender<Option<Arc<Installation>>>,
    written: RwLock<Written>,
}

#[derive(Default)]
struct Written {
    aaq: Option<AaqView>,
    /// What the last valid spec said.
    valid: Option<Installation>,
    config: Arc<Config>,
    cluster_tls: Tls,
    kubevirt_users: Vec<String>,
    cdi_users: Vec<String>,
}

impl LiveSettings {
    pub fn new(own_namespace: &str) -> Self {
        let written = Written { config: Arc::new(Config::default_for(own_namespace)), ..Written::default() };
        Self { installation: watch::Sender::new(None), written: RwLock::new(written) }
    }

    pub fn installation(&self) -> Option<Arc<Installation>> {
        self.installation.borrow().clone()
    }

    pub fn config(&self) -> Arc<Config> {
        self.written.read().config.clone()
    }

    pub fn lifetimes(&self) -> Lifetimes {
        self.installation().map(|installation| installation.lifetimes).unwrap_or_default()
    }

    pub fn tls(&self) -> Tls {
        let own = self.installation().and_then(|installation| installation.tls.clone());
        own.unwrap_or_else(|| self.written.read().cluster_tls.clone())
    }

    pub fn set_cluster_tls(&self, tls: Tls) {
        self.written.write().cluster_tls = tls;
    }

    pub fn aaq(&self) -> Option<AaqView> {
        self.written.read().aaq.clone()
    }

    pub fn is_suspended_in(&self, namespace: &str) -> bool {
        self.installation().is_some_and(|installation| installation.suspension.includes(namespace))
    }

    pub async fn uninstalling(&self) {
        let _ = self.installation.subscribe().wait_for(|now| now.as_ref().is_some_and(|now| now.uninstalling)).await;
    }

    /// An `AAQ` that is gone changes nothing. An invalid one keeps the last valid spec, but its annotations count, so that
    /// `suspend` and `uninstall` are obeyed. `prepare` sees the new settings before anyone else does.
    pub fn set_aaq(&self, aaq: Option<AaqView>, prepare: impl FnOnce(&Installation)) {
        let mut written = self.written.write();
        match aaq.as_ref().map(|aaq| &aaq.spec) {
            Some(Ok(valid)) => written.valid = Some(valid.clone()),
            Some(Err(why)) => tracing::error!(%why, "invalid settings; keeping the running ones"),
            None => {}
        }
        let installation = aaq.as_ref().zip(written.valid.clone()).map(|(aaq, valid)| valid.annotated(&aaq.meta));
        written.aaq = aaq;
        drop(written);
        if let Some(installation) = installation {
            prepare(&installation);
            self.installation.send_replace(Some(Arc::new(installation)));
        }
    }

    pub fn set_config(&self, config: Config) {
        self.rebind(|written| written.config = Arc::new(config));
    }

    pub fn set_kubevirt_users(&self, users: Vec<String>) {
        self.rebind(|written| written.kubevirt_users = users);
    }

    pub fn set_cdi_users(&self, users: Vec<String>) {
        self.rebind(|written| written.cdi_users = users);
    }

    fn rebind(&self, change: impl FnOnce(&mut Written)) {
        let written = &mut *self.written.write();
        change(written);
        let config = Arc::make_mut(&mut written.config);
        config.trusted_kubevirt.bind(&written.kubevirt_users);
        config.trusted_cdi.bind(&written.cdi_users);
    }
}
