//! Puts questions to the core's policy, with what the engine does not know of the installation.

use crate::engine::SharedEngine;
use crate::registration::Registration;
use crate::settings::LiveSettings;
use tollgate_api::kind::Kind;
use tollgate_api::names::{GATING_LABEL, KEYS_SECRET};
use tollgate_api::view::quota::{QuotaView, managed_keys};
use tollgate_core::Name;
use tollgate_core::limits::quota::Quota;
use tollgate_core::policy::conditions::{Circumstances, Finding, Inspection};
use tollgate_core::policy::counting::{Counting, Served, Setup};
use tollgate_core::policy::counts::Discovery;
use tollgate_core::settings::Suspension;
use tollgate_core::view::View;
use tollgate_kube::watches::Watches;

/// Who counts what depends on whether these are served.
pub const OPTIONAL_KINDS: [Kind; 3] = [Kind::DATA_VOLUME, Kind::VMI, Kind::OPENSHIFT_QUOTA];

pub struct Policy {
    pub engine: &'static SharedEngine,
    pub watches: &'static Watches,
    pub settings: &'static LiveSettings,
    pub registration: &'static Registration,
    pub own_namespace: &'static str,
    pub stands_alone: bool,
}

impl Policy {
    /// The engine is locked while `ask` runs.
    pub fn with_setup<T>(&self, ask: impl FnOnce(View<'_>, Setup<'_>) -> T) -> T {
        let [data_volumes, vmis, openshift_quotas] = OPTIONAL_KINDS.map(|kind| self.watches.is_served(kind));
        let (installation, naming, nowhere) =
            (self.settings.installation(), self.registration.naming(), Suspension::default());
        let reviewed = self.registration.reviewed();
        let setup = Setup {
            served: Served { data_volumes, vmis, openshift_quotas },
            named: naming.staying(),
            refused: naming.refused(),
            reviewed: &reviewed,
            stands_alone: self.stands_alone,
            suspension: installation.as_ref().map_or(&nowhere, |installation| &installation.suspension),
            managed_keys,
        };
        ask(self.engine.lock().view(), setup)
    }

    pub fn counting<T>(&self, ask: impl FnOnce(Counting<'_>) -> T) -> T {
        self.with_setup(|view, setup| ask(view.counting(setup)))
    }

    /// Looks at a quota as it is in force.
    pub fn inspect<T>(&self, quota: &Quota, ask: impl FnOnce(Inspection<'_>) -> T) -> T {
        self.with_setup(|view, setup| ask(view.inspect(&view.limits.in_force(quota), setup)))
    }

    /// What defeats a quota over these namespaces, each of which comes with whether it is gated.
    pub fn findings(
        &self,
        quota: &QuotaView,
        namespaces: &[(Name, bool)],
        discovery: Option<&Discovery>,
    ) -> Vec<Finding> {
        let default_selector = self.settings.installation().is_some_and(|installation| installation.default_selector);
        let given = Circumstances {
            errors: &quota.errors,
            namespaces,
            open: &self.registration.open(),
            gating_label: default_selector.then_some(GATING_LABEL),
            keys_secret: &format!("{}/{KEYS_SECRET}", self.own_namespace),
            discovery,
        };
        self.inspect(&quota.quota, |inspection| inspection.findings(given))
    }
}
