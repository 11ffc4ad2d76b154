//! The names of everything that an installation has, apart from its namespace, the CRDs and the `AAQ`.

use tollgate_api::kind::Kind;
use tollgate_api::names;
use tollgate_api::names::VIEWER_ROLE;
use tollgate_api::names::{CONTROLLER, MONITORING_ROLE, OPERATOR, PROTECTION_ROLE, RECLAIM_ROLE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Installed {
    pub kind: Kind,
    pub name: &'static str,
    /// It is in Tollgate's namespace, and not cluster-scoped.
    pub namespaced: bool,
}

impl Installed {
    pub fn path(&self, namespace: &str) -> String {
        self.kind.path(if self.namespaced { namespace } else { "" }, self.name)
    }
}

const fn local(kind: Kind, name: &'static str) -> Installed {
    Installed { kind, name, namespaced: true }
}

const fn global(kind: Kind, name: &'static str) -> Installed {
    Installed { kind, name, namespaced: false }
}

pub fn webhook_configurations() -> [Installed; 3] {
    [
        global(Kind::MUTATING, names::MUTATING_WEBHOOKS),
        global(Kind::VALIDATING, names::VALIDATING_WEBHOOKS),
        global(Kind::MUTATING, names::RENDER_WEBHOOKS),
    ]
}

/// What is made for an `AAQ` and goes with it, in the order in which to remove it, after the webhooks.
/// The ServiceMonitor and PrometheusRule go too; they are named `tollgate`, and may be in another namespace.
pub fn operated() -> Vec<Installed> {
    vec![
        local(Kind::DEPLOYMENT, CONTROLLER),
        local(Kind::DISRUPTION_BUDGET, CONTROLLER),
        local(Kind::SERVICE, names::SERVICE),
        global(Kind::CLUSTER_ROLE_BINDING, RECLAIM_ROLE),
        global(Kind::CLUSTER_ROLE, RECLAIM_ROLE),
        global(Kind::CLUSTER_ROLE_BINDING, PROTECTION_ROLE),
        global(Kind::CLUSTER_ROLE, PROTECTION_ROLE),
        global(Kind::CLUSTER_ROLE_BINDING, CONTROLLER),
        global(Kind::CLUSTER_ROLE, CONTROLLER),
        global(Kind::CLUSTER_ROLE, VIEWER_ROLE),
        global(Kind::FLOW_SCHEMA, names::FLOW_SCHEMA),
        local(Kind::ROLE_BINDING, MONITORING_ROLE),
        local(Kind::ROLE, MONITORING_ROLE),
        local(Kind::ROLE_BINDING, CONTROLLER),
        local(Kind::ROLE, CONTROLLER),
        local(Kind::SERVICE_ACCOUNT, CONTROLLER),
        local(Kind::SECRET, names::CA_SECRET),
        local(Kind::SECRET, names::LEAF_SECRET),
        local(Kind::CONFIG_MAP, names::BUNDLE_CONFIG_MAP),
        local(Kind::CONFIG_MAP, names::NAMED_CONFIG_MAP),
        local(Kind::LEASE, names::LEASE),
    ]
}

/// What outlives an `AAQ`. With the keys, the proofs on running VMs count under the next one.
pub fn kept() -> Vec<Installed> {
    vec![
        local(Kind::SECRET, names::KEYS_SECRET),
        local(Kind::CONFIG_MAP, names::OPERATOR_RECORD),
        local(Kind::LEASE, names::OPERATOR_LEASE),
    ]
}

/// What the manifests hold, in the order in which to remove it.
pub fn applied() -> Vec<Installed> {
    vec![
        local(Kind::DEPLOYMENT, OPERATOR),
        global(Kind::CLUSTER_ROLE_BINDING, names::COUNTING_ROLE),
        global(Kind::CLUSTER_ROLE, names::COUNTING_ROLE),
        local(Kind::ROLE_BINDING, OPERATOR),
        local(Kind::ROLE, OPERATOR),
        global(Kind::CLUSTER_ROLE_BINDING, OPERATOR),
        global(Kind::CLUSTER_ROLE, names::OPERATOR_CLUSTER_ROLE),
        local(Kind::SERVICE_ACCOUNT, OPERATOR),
        global(Kind::PRIORITY_CLASS, names::PRIORITY_CLASS),
    ]
}
