//! Checks the parts of the `AAQ` that go into the controller's pods, so that a mistake is refused where it is made.

use crate::crd::aaq::{AaqSpec, Placement};
use crate::names;
use crate::view::selector;
use k8s_openapi::api::core::v1::{
    Affinity, Container, NodeSelectorTerm, PodAffinityTerm, Toleration, WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use tollgate_core::Name;
use tollgate_core::error::FieldError;
use tollgate_core::selector::{is_label_value, is_namespace as is_dns_label, is_qualified_name};

const MAX_SIDECARS: usize = 16;

type Checked = Result<(), FieldError>;

fn require(holds: bool, path: &str, field: &str, problem: &str) -> Checked {
    if holds { Ok(()) } else { Err(FieldError::new(format!("{path}.{field}"), problem)) }
}

fn each<T>(items: &Option<Vec<T>>, path: &str, field: &str, check: impl Fn(&T, &str) -> Checked) -> Checked {
    items.iter().flatten().enumerate().try_for_each(|(index, item)| check(item, &format!("{path}.{field}[{index}]")))
}

/// `workload` places nothing, so it is left alone.
pub fn check_placement(spec: &AaqSpec) -> Checked {
    let class = spec.priority_class.as_deref().unwrap_or_default();
    let is_name = class.len() <= 253 && class.split('.').all(is_dns_label);
    require(class.is_empty() || is_name, "spec", "priorityClass", "must be the name of a PriorityClass")?;
    let Some(Placement { node_selector, affinity, tolerations }) = &spec.infra else { return Ok(()) };
    for (key, value) in node_selector.iter().flatten() {
        let problem = format!("{key:.80?}: {value:.80?} is not a valid label");
        require(is_qualified_name(key) && is_label_value(value), "spec.infra", "nodeSelector", &problem)?;
    }
    each(tolerations, "spec.infra", "tolerations", toleration)?;
    affinity.as_ref().map_or(Ok(()), |written| self::affinity(written, "spec.infra.affinity"))
}

fn toleration(toleration: &Toleration, path: &str) -> Checked {
    let Toleration { key, operator, value, effect, toleration_seconds } = toleration;
    let [key, operator, value, effect] = [key, operator, value, effect].map(|text| text.as_deref().unwrap_or_default());
    require(["", "Equal", "Exists", "Lt", "Gt"].contains(&operator), path, "operator", "must be Equal or Exists")?;
    require(key.is_empty() || is_qualified_name(key), path, "key", "must be a valid label key")?;
    require(!key.is_empty() || operator == "Exists", path, "operator", "must be Exists when there is no key")?;
    require(value.is_empty() || operator != "Exists", path, "value", "must be empty when the operator is Exists")?;
    require(is_label_value(value), path, "value", "must be a valid label value")?;
    let known = ["", "NoSchedule", "PreferNoSchedule", "NoExecute"].contains(&effect);
    require(known, path, "effect", "must be NoSchedule, PreferNoSchedule or NoExecute")?;
    let timed = toleration_seconds.is_none() || effect == "NoExecute";
    require(timed, path, "effect", "must be NoExecute when tolerationSeconds is set")
}

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

fn affinity(affinity: &Affinity, path: &str) -> Checked {
    if let Some(nodes) = &affinity.node_affinity {
        let path = &format!("{path}.nodeAffinity");
        if let Some(required) = &nodes.required_during_scheduling_ignored_during_execution {
            let (terms, field) = (required.node_selector_terms.clone(), &format!("{REQUIRED}.nodeSelectorTerms"));
            require(!terms.is_empty(), path, field, "must have at least one term")?;
            each(&Some(terms), path, field, node_term)?;
        }
        each(&nodes.preferred_during_scheduling_ignored_during_execution, path, PREFERRED, |term, path| {
            weight(term.weight, path)?;
            node_term(&term.preference, &format!("{path}.preference"))
        })?;
    }
    if let Some(pods) = &affinity.pod_affinity {
        let required = &pods.required_during_scheduling_ignored_during_execution;
        pod_terms(
            required,
            &pods.preferred_during_scheduling_ignored_during_execution,
            &format!("{path}.podAffinity"),
        )?;
    }
    if let Some(pods) = &affinity.pod_anti_affinity {
        let (required, path) =
            (&pods.required_during_scheduling_ignored_during_execution, format!("{path}.podAntiAffinity"));
        pod_terms(required, &pods.preferred_during_scheduling_ignored_during_execution, &path)?;
    }
    Ok(())
}

fn weight(weight: i32, path: &str) -> Checked {
    require((1..=100).contains(&weight), path, "weight", "must be from 1 to 100")
}

fn node_term(term: &NodeSelectorTerm, path: &str) -> Checked {
    each(&term.match_expressions, path, "matchExpressions", |test, path| {
        require(is_qualified_name(&test.key), path, "key", "must be a valid label key")?;
        let count = test.values.as_ref().map_or(0, Vec::len);
        match test.operator.as_str() {
            "In" | "NotIn" => require(count > 0, path, "values", "must not be empty for this operator"),
            "Exists" | "DoesNotExist" => require(count == 0, path, "values", "must be empty for this operator"),
            "Gt" | "Lt" => require(count == 1, path, "values", "must have one value for this operator"),
            _ => require(false, path, "operator", "must be In, NotIn, Exists, DoesNotExist, Gt or Lt"),
        }
    })
}

fn pod_terms(
    required: &Option<Vec<PodAffinityTerm>>,
    preferred: &Option<Vec<WeightedPodAffinityTerm>>,
    path: &str,
) -> Checked {
    let check = |term: &PodAffinityTerm, path: &str| {
        let read = |written: &Option<LabelSelector>, field: &str| {
            written.iter().try_for_each(|written| selector::read(written, &format!("{path}.{field}")).map(drop))
        };
        require(is_qualified_name(&term.topology_key), path, "topologyKey", "must be a valid label key")?;
        read(&term.label_selector, "labelSelector")?;
        read(&term.namespace_selector, "namespaceSelector")
    };
    each(required, path, REQUIRED, check)?;
    each(preferred, path, PREFERRED, |term, path| {
        weight(term.weight, path)?;
        check(&term.pod_affinity_term, &format!("{path}.podAffinityTerm"))
    })
}

pub fn sidecar_names(sidecars: &[Container]) -> Result<Vec<Name>, FieldError> {
    let most = format!("may have at most {MAX_SIDECARS} containers");
    require(sidecars.len() <= MAX_SIDECARS, "spec.configuration", "sidecarEvaluators", &most)?;
    let mut seen = Vec::new();
    for (index, sidecar) in sidecars.iter().enumerate() {
        let (path, name) = (&format!("spec.configuration.sidecarEvaluators[{index}]"), Name::from(&sidecar.name));
        require(is_dns_label(&name), path, "name", "must be up to 63 lower-case letters, digits and inner dashes")?;
        require(name != names::CONTROLLER && !seen.contains(&name), path, "name", "is taken by another container")?;
        let image = sidecar.image.as_deref().unwrap_or_default();
        require(!image.is_empty() && !image.contains(char::is_whitespace), path, "image", "must name an image")?;
        let pull = sidecar.image_pull_policy.as_deref().unwrap_or_default();
        let known = ["", "Always", "IfNotPresent", "Never"].contains(&pull);
        require(known, path, "imagePullPolicy", "must be Always, IfNotPresent or Never")?;
        each(&sidecar.ports, path, "ports", |port, path| {
            let number = u16::try_from(port.container_port).unwrap_or_default();
            let free = ![0, names::WEBHOOK_PORT, names::HTTP_PORT].contains(&number);
            require(free, path, "containerPort", "must be a port other than the controller's 8443 and 8080")
        })?;
        each(&sidecar.volume_mounts, path, "volumeMounts", |mount, path| {
            require(mount.name == names::SOCKETS_VOLUME, path, "name", "must be sockets-dir, the pod's only volume")
        })?;
        seen.push(name);
    }
    Ok(seen)
}
