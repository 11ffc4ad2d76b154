//! A pod's claims, where it may run, and whether it looks like a worker.

use super::claim::{ClaimView, key};
use super::meta::Meta;
use crate::names::{cdi, kubevirt};
use serde::Deserialize;
use tollgate_core::object::claim::{Ephemeral, Task};
use tollgate_core::selector::{Labels, Selector, Test};
use tollgate_core::{Name, Uid};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub name: Name,
    persistent_volume_claim: Option<ClaimName>,
    ephemeral: Option<Box<EphemeralSource>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ClaimName {
    pub claim_name: Name,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EphemeralSource {
    volume_claim_template: ClaimView,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NodeAffinity {
    required_during_scheduling_ignored_during_execution: Option<NodeSelector>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeSelector {
    node_selector_terms: Option<Vec<Term>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    match_expressions: Vec<Expression>,
    match_fields: Vec<Expression>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Expression {
    key: Name,
    operator: Name,
    values: Vec<String>,
}

impl NodeAffinity {
    /// The node that a DaemonSet has made the pod for.
    pub(super) fn node(&self) -> Option<&str> {
        let terms = self.required_during_scheduling_ignored_during_execution.as_ref()?.node_selector_terms.as_ref()?;
        terms.first()?.match_fields.first()?.values.first().map(String::as_str)
    }
}

impl Volume {
    pub(super) fn claim(&self) -> Option<Name> {
        self.persistent_volume_claim.as_ref().map(|source| source.claim_name.clone())
    }

    pub(super) fn ephemeral(&self) -> Option<Ephemeral> {
        let template = &self.ephemeral.as_ref()?.volume_claim_template;
        Some(Ephemeral {
            name: self.name.clone(),
            template: template.draft(),
            scopes: template.scopes(),
            volume: Some(template.spec.volume_name.clone()).filter(|name| !name.is_empty()),
            rendered: template.wants_rendering(),
        })
    }
}

/// The sorts of node that a pod accepts. Empty if it uses a test that Tollgate does not evaluate.
pub(super) fn placement(selector: &Labels, affinity: &NodeAffinity) -> Vec<Selector> {
    let always = || selector.iter().map(|(key, value)| Some((key.clone(), Test::In(vec![value.clone()]))));
    let read = |term: &Term| {
        let tests = term
            .match_expressions
            .iter()
            .map(|test| Some((test.key.clone(), Test::parse(&test.operator, &test.values).ok()?)));
        always().chain(tests).collect::<Option<_>>().map(Selector)
    };
    match affinity
        .required_during_scheduling_ignored_during_execution
        .as_ref()
        .and_then(|required| required.node_selector_terms.as_ref())
    {
        Some(terms) => terms.iter().map(read).collect::<Option<_>>().unwrap_or_default(),
        None => read(&Term::default()).into_iter().collect(),
    }
}

/// The role comes from container and volume names, since a tenant's claim lends a worker its labels.
pub(super) fn task<'a>(meta: &Meta, volumes: &[Volume], containers: impl Iterator<Item = &'a str>) -> Option<Task> {
    let mounted = |name: &str| volumes.iter().find(|volume| volume.name == name)?.claim();
    let write = |claim| Task::Write { claim, owner: meta.owner("", "PersistentVolumeClaim").map(|owner| owner.uid) };
    if meta.owner("batch", "Job").is_some_and(|job| job.name.starts_with(kubevirt::RECOVERY_PREFIX)) {
        return mounted("backend-storage").map(|state| Task::Recover { state });
    }
    let Some(claim) = mounted("cdi-data-vol") else {
        return mounted("target")
            .filter(|_| meta.name.strip_prefix("populate-").and_then(Uid::parse_strictly).is_some())
            .map(write);
    };
    let noted = |annotation| meta.annotation(annotation).unwrap_or_default();
    Some(match containers.into_iter().find(|name| ["cdi-clone-source", "size-detection-volume"].contains(name)) {
        Some("cdi-clone-source") => Task::Send {
            source: claim,
            into: key(noted(cdi::SEND_TO)).unwrap_or_default(),
            uid: Uid::parse(meta.name.trim_end_matches("-source-pod")),
        },
        Some(_) => {
            let (data_volume, uid) = match meta.owner(cdi::GROUP, "DataVolume") {
                Some(owner) => ((meta.namespace.clone(), owner.name.clone()), owner.uid),
                None => (key(noted(cdi::MEASURED_FOR)).unwrap_or_default(), Uid::parse(noted(cdi::MEASURED_FOR_UID))),
            };
            Task::Measure { source: claim, data_volume, uid }
        }
        None => write(claim),
    })
}
