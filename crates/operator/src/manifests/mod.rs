//! What one apply needs to start the operator, and the names of all that an installation has.
//!
//! Names and selectors are AAQ's, so that these objects apply over its own. There is no `AAQ` among them, since
//! one apply cannot hold an object and its CRD: the operator creates it.

mod inventory;
pub(crate) mod parts;
mod rules;

pub use inventory::{Installed, applied, kept, operated, webhook_configurations};
pub(crate) use rules::discovery_rules;
pub use rules::operator_rules;

use crate::manifests::parts::{binding, object, role};
use serde_json::{Value, json};
use tollgate_api::names::{self, OPERATOR, OPERATOR_CLUSTER_ROLE};
use tollgate_service::cluster::Kind;

pub const DEFAULT_NAMESPACE: &str = "aaq";

#[derive(Clone, Debug)]
pub struct Options {
    pub namespace: String,
    /// Of the operator and the controller alike.
    pub image: String,
    /// What the operator reports in the `AAQ`'s status.
    pub version: String,
    /// The operator derives the `AAQ` from a `HyperConverged` object, and creates no default one.
    pub hyperconverged: bool,
    /// Where Prometheus runs. Empty: the monitoring objects go in `namespace`.
    pub monitoring_namespace: String,
}

impl Default for Options {
    fn default() -> Self {
        let version = env!("CARGO_PKG_VERSION");
        Self {
            namespace: DEFAULT_NAMESPACE.into(),
            image: format!("tollgate:{version}"),
            version: version.into(),
            hyperconverged: false,
            monitoring_namespace: String::new(),
        }
    }
}

pub fn crds() -> Vec<Value> {
    tollgate_service::install::definitions::crds()
}

/// Everything, in the order in which to apply it: the namespace, the CRDs, and [`operator`].
pub fn install(options: &Options) -> Vec<Value> {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": options.namespace}});
    [vec![namespace], crds(), operator(options)].concat()
}

/// The operator's account, rights and Deployment.
pub fn operator(options: &Options) -> Vec<Value> {
    let (namespace, rules) = (options.namespace.as_str(), operator_rules(options.hyperconverged));
    let account = (namespace, OPERATOR);
    vec![
        object(Kind::SERVICE_ACCOUNT, namespace, OPERATOR, json!({})),
        role("", OPERATOR_CLUSTER_ROLE, rules.cluster),
        binding("", OPERATOR, OPERATOR_CLUSTER_ROLE, account),
        role(namespace, OPERATOR, rules.local),
        binding(namespace, OPERATOR, OPERATOR, account),
        deployment(options),
    ]
}

fn deployment(options: &Options) -> Value {
    let selector = json!({"name": OPERATOR, "operator.aaq.kubevirt.io": ""});
    let source = if options.hyperconverged { "--hyperconverged" } else { "--create-aaq" };
    let env = [
        ("OPERATOR_VERSION", &options.version),
        ("CONTROLLER_IMAGE", &options.image),
        ("MONITORING_NAMESPACE", &options.monitoring_namespace),
    ];
    let args = ["operator", "--namespace", &options.namespace, source];
    let mut container = parts::container(OPERATOR, &options.image, &args, &env.map(|(name, value)| (name, &**value)));
    container["resources"] = json!({"requests": {"cpu": "10m", "memory": "64Mi"}});
    let spec = json!({
        "replicas": 1,
        "selector": {"matchLabels": selector},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
        "template": parts::pod(selector, names::OPERATOR, vec![container]),
    });
    object(Kind::DEPLOYMENT, &options.namespace, OPERATOR, json!({"spec": spec}))
}
