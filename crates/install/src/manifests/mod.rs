//! What one apply needs to start the operator.
//!
//! Names and selectors are AAQ's, so that these objects apply over its own. There is no `AAQ` among them, since
//! one apply cannot hold an object and its CRD: the operator creates it.

mod rules;

pub use rules::operator_rules;

use crate::{definitions, shapes};
use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use k8s_openapi::api::core::v1::PodSpec;
use k8s_openapi::api::core::v1::{Container, Namespace, PodTemplateSpec};
use k8s_openapi::api::rbac::v1::{AggregationRule, ClusterRole, ClusterRoleBinding};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};
use tollgate_api::names::PRIORITY_CLASS;
use tollgate_api::names::{APP_LABEL, CONTROLLER, COUNTING_ROLE, DEFAULT_NAMESPACE, OPERATOR, OPERATOR_CLUSTER_ROLE};
use tollgate_core::policy::following::COUNTING_LABEL;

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
    definitions::crds().iter().map(|crd| json!(crd)).collect()
}

/// Everything, in the order in which to apply it: the namespace, the CRDs, and [`operator`].
pub fn install(options: &Options) -> Vec<Value> {
    let namespace = Namespace { metadata: shapes::named("", &options.namespace), ..Namespace::default() };
    [vec![json!(namespace)], crds(), operator(options)].concat()
}

/// The operator's account, rights, priority and Deployment.
pub fn operator(options: &Options) -> Vec<Value> {
    let (account, rules) = ((options.namespace.as_str(), OPERATOR), operator_rules(options.hyperconverged));
    let (cluster_role, cluster_binding) = shapes::cluster_role(OPERATOR_CLUSTER_ROLE, OPERATOR, rules.cluster, account);
    let (role, binding) = shapes::role(&options.namespace, OPERATOR, rules.local, account);
    let (counting, counting_binding) = counting_role(&options.namespace);
    vec![
        json!(shapes::account(account)),
        json!(cluster_role),
        json!(cluster_binding),
        json!(role),
        json!(binding),
        json!(counting),
        json!(counting_binding),
        json!(shapes::priority_class()),
        json!(deployment(options)),
    ]
}

/// Making an aggregated role takes every right, so the operator cannot.
fn counting_role(namespace: &str) -> (ClusterRole, ClusterRoleBinding) {
    let (role, binding) = shapes::cluster_role(COUNTING_ROLE, COUNTING_ROLE, Vec::new(), (namespace, CONTROLLER));
    let cluster_role_selectors = Some(vec![shapes::selector(&[(COUNTING_LABEL, "true")])]);
    (ClusterRole { rules: None, aggregation_rule: Some(AggregationRule { cluster_role_selectors }), ..role }, binding)
}

fn deployment(options: &Options) -> Deployment {
    let labels = [("name", OPERATOR), ("operator.aaq.kubevirt.io", ""), APP_LABEL];
    let source = if options.hyperconverged { "--hyperconverged" } else { "--create-aaq" };
    let env = [
        ("OPERATOR_VERSION", &options.version),
        ("CONTROLLER_IMAGE", &options.image),
        ("MONITORING_NAMESPACE", &options.monitoring_namespace),
    ];
    let args = ["operator", "--namespace", &options.namespace, source];
    let container = shapes::container(OPERATOR, &options.image, &args, &env.map(|(name, value)| (name, &**value)));
    let pod = PodSpec {
        priority_class_name: Some(PRIORITY_CLASS.into()),
        topology_spread_constraints: Some(vec![shapes::spread(&labels[..2])]),
        ..shapes::pod(OPERATOR, vec![Container { resources: shapes::resources("10m", "64Mi", None), ..container }])
    };
    let template = PodTemplateSpec {
        metadata: Some(ObjectMeta { labels: shapes::map(&labels), ..ObjectMeta::default() }),
        spec: Some(pod),
    };
    let (selector, strategy) = (shapes::selector(&labels[..2]), shapes::rolling(0, 1));
    let spec = DeploymentSpec { replicas: Some(2), selector, strategy, template, ..DeploymentSpec::default() };
    Deployment { metadata: shapes::labelled(&options.namespace, OPERATOR), spec: Some(spec), status: None }
}
