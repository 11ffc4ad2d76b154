//! The shapes that the manifests and the operator's own objects share.

use k8s_openapi::api::apps::v1::{DeploymentStrategy, RollingUpdateDeployment};
use k8s_openapi::api::core::v1::TopologySpreadConstraint;
use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerPort, EnvVar, EnvVarSource, HTTPGetAction, ObjectFieldSelector,
    PodSecurityContext, PodSpec, Probe, ResourceRequirements, SeccompProfile, SecurityContext, ServiceAccount,
    Toleration,
};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef, Subject};
use k8s_openapi::api::scheduling::v1::PriorityClass;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement, ObjectMeta};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use std::collections::BTreeMap;
use tollgate_api::kind::Kind;
use tollgate_api::names::PRIORITY_CLASS;
use tollgate_api::names::{APP_LABEL, HTTP_PORT};

/// A service account's namespace and name.
pub type Account<'a> = (&'a str, &'a str);

pub fn map(pairs: &[(&str, &str)]) -> Option<BTreeMap<String, String>> {
    Some(pairs.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect())
}

pub fn texts<T: ToString>(items: impl IntoIterator<Item = T>) -> Option<Vec<String>> {
    Some(items.into_iter().map(|item| item.to_string()).collect())
}

pub fn selector(labels: &[(&str, &str)]) -> LabelSelector {
    LabelSelector { match_labels: map(labels), match_expressions: None }
}

pub fn test<T: ToString>(key: &str, operator: &str, values: impl IntoIterator<Item = T>) -> LabelSelectorRequirement {
    LabelSelectorRequirement { key: key.into(), operator: operator.into(), values: texts(values) }
}

/// An empty namespace means none.
pub fn named(namespace: &str, name: &str) -> ObjectMeta {
    let namespace = (!namespace.is_empty()).then(|| namespace.into());
    ObjectMeta { namespace, name: Some(name.into()), ..ObjectMeta::default() }
}

/// The same, with our label.
pub fn labelled(namespace: &str, name: &str) -> ObjectMeta {
    ObjectMeta { labels: map(&[APP_LABEL]), ..named(namespace, name) }
}

pub fn account((namespace, name): Account<'_>) -> ServiceAccount {
    ServiceAccount { metadata: labelled(namespace, name), ..ServiceAccount::default() }
}

fn grant(kind: Kind, role: &str, (namespace, name): Account<'_>) -> (RoleRef, Option<Vec<Subject>>) {
    let subject = Subject {
        kind: Kind::SERVICE_ACCOUNT.kind.into(),
        namespace: Some(namespace.into()),
        name: name.into(),
        api_group: None,
    };
    (RoleRef { api_group: kind.group.into(), kind: kind.kind.into(), name: role.into() }, Some(vec![subject]))
}

/// A Role, and the binding of the same name that gives it to an account.
pub fn role(namespace: &str, name: &str, rules: Vec<PolicyRule>, to: Account<'_>) -> (Role, RoleBinding) {
    let ((role_ref, subjects), metadata) = (grant(Kind::ROLE, name, to), labelled(namespace, name));
    (Role { metadata: metadata.clone(), rules: Some(rules) }, RoleBinding { metadata, role_ref, subjects })
}

pub fn cluster_role(
    name: &str,
    binding: &str,
    rules: Vec<PolicyRule>,
    to: Account<'_>,
) -> (ClusterRole, ClusterRoleBinding) {
    let (role_ref, subjects) = grant(Kind::CLUSTER_ROLE, name, to);
    let role = ClusterRole { metadata: labelled("", name), rules: Some(rules), aggregation_rule: None };
    (role, ClusterRoleBinding { metadata: labelled("", binding), role_ref, subjects })
}

pub fn port(name: &str, number: u16) -> ContainerPort {
    ContainerPort {
        name: Some(name.into()),
        container_port: number.into(),
        protocol: Some("TCP".into()),
        ..ContainerPort::default()
    }
}

/// CPU has no limit, since a process that is throttled holds up every gated namespace.
pub fn resources(cpu: &str, memory: &str, memory_limit: Option<&str>) -> Option<ResourceRequirements> {
    let entry = |name: &str, amount: &str| (name.into(), Quantity(amount.into()));
    let requests = Some([entry("cpu", cpu), entry("memory", memory)].into());
    Some(ResourceRequirements {
        requests,
        limits: memory_limit.map(|limit| [entry("memory", limit)].into()),
        claims: None,
    })
}

/// The highest that a class can be, apart from Kubernetes' own. So no ordinary pod can preempt ours.
pub fn priority_class() -> PriorityClass {
    let description = Some("For Tollgate's own pods, on which every gated namespace depends.".into());
    PriorityClass { metadata: labelled("", PRIORITY_CLASS), value: 1_000_000_000, description, ..Default::default() }
}

/// A preference, so that both replicas start on a cluster with one node. Each release spreads its own.
pub fn spread(labels: &[(&str, &str)]) -> TopologySpreadConstraint {
    TopologySpreadConstraint {
        topology_key: "kubernetes.io/hostname".into(),
        max_skew: 1,
        when_unsatisfiable: "ScheduleAnyway".into(),
        label_selector: Some(selector(labels)),
        match_label_keys: texts(["pod-template-hash"]),
        ..TopologySpreadConstraint::default()
    }
}

pub fn no_capabilities() -> Capabilities {
    Capabilities { drop: texts(["ALL"]), add: None }
}

fn probe(path: &str, period: i32, failures: i32) -> Option<Probe> {
    let port = IntOrString::Int(HTTP_PORT.into());
    Some(Probe {
        http_get: Some(HTTPGetAction {
            path: Some(path.into()),
            port,
            scheme: Some("HTTP".into()),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(period),
        timeout_seconds: Some(5),
        failure_threshold: Some(failures),
        ..Probe::default()
    })
}

/// A container of ours, as the `restricted` Pod Security level wants it.
pub fn container(name: &str, image: &str, args: &[&str], env: &[(&str, &str)]) -> Container {
    let field_ref = Some(ObjectFieldSelector { field_path: "status.podIP".into(), api_version: None });
    let address = EnvVar {
        name: "POD_IP".into(),
        value: None,
        value_from: Some(EnvVarSource { field_ref, ..EnvVarSource::default() }),
    };
    let env =
        env.iter().map(|(name, value)| EnvVar { name: (*name).into(), value: Some((*value).into()), value_from: None });
    Container {
        name: name.into(),
        image: Some(image.into()),
        args: texts(args),
        env: Some(env.chain([address]).collect()),
        ports: Some(vec![port("http", HTTP_PORT)]),
        readiness_probe: probe("/readyz", 2, 3),
        liveness_probe: probe("/healthz", 10, 6),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            capabilities: Some(no_capabilities()),
            read_only_root_filesystem: Some(true),
            ..SecurityContext::default()
        }),
        ..Container::default()
    }
}

/// It names no user id: the image has one, and OpenShift assigns its own.
pub fn pod(account: &str, containers: Vec<Container>) -> PodSpec {
    let seccomp_profile = Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None });
    let critical =
        Toleration { key: Some("CriticalAddonsOnly".into()), operator: Some("Exists".into()), ..Toleration::default() };
    PodSpec {
        service_account_name: Some(account.into()),
        security_context: Some(PodSecurityContext {
            run_as_non_root: Some(true),
            seccomp_profile,
            ..PodSecurityContext::default()
        }),
        node_selector: map(&[("kubernetes.io/os", "linux")]),
        tolerations: Some(vec![critical]),
        containers,
        ..PodSpec::default()
    }
}

pub fn rolling(surge: i32, unavailable: i32) -> Option<DeploymentStrategy> {
    let [max_surge, max_unavailable] = [surge, unavailable].map(|pods| Some(IntOrString::Int(pods)));
    let rolling_update = Some(RollingUpdateDeployment { max_surge, max_unavailable });
    Some(DeploymentStrategy { type_: Some("RollingUpdate".into()), rolling_update })
}
