//! Pods. A field that is added here must also be added to [`crate::protobuf`].

use super::devices::{self, PodClaim};
use super::meta::Meta;
use super::volumes::{NodeAffinity, Volume};
use super::{Numbers, Requirements, charged, nullable, ties, volumes};
use crate::names::{GATE, RECLAIMABLE, annotation, kubevirt};
use crate::proof;
use crate::proof::fingerprint;
use crate::proof::{Keyring, Signed};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tollgate_core::error::FieldError;
use tollgate_core::ids::Family;
use tollgate_core::object::claim::{PodVolumes, Task, Worker};
use tollgate_core::object::pod::{Gate, Launcher, Life, Pod, Role, Standing, Tenure, Unstated};
use tollgate_core::object::scopes::Scopes;
use tollgate_core::policy::edits::PodField;
use tollgate_core::price::plain;
use tollgate_core::price::plain::PodResources;
use tollgate_core::selector::Labels;
use tollgate_core::{Amount, Name, Resource, Time, Uid, Usage};

/// How long before its creation a pod may have got the gate: what a write may take, and some skew between clocks.
const MARKED_WITHIN: std::time::Duration = std::time::Duration::from_secs(60);

/// How the names begin of the containers that KubeVirt runs beside `compute`.
const SUPPORT_CONTAINERS: [&str; 6] =
    ["guest-console-log", "volume", "virtiofs-", "hook-sidecar-", "container-disk-binary", "kernel-boot"];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodView {
    pub metadata: Meta,
    pub spec: Spec,
    status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(deserialize_with = "nullable")]
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    resources: Option<Requirements>,
    overhead: Numbers,
    pub scheduling_gates: Vec<Named>,
    pub volumes: Vec<Volume>,
    node_selector: Labels,
    pub node_name: Name,
    priority: i32,
    priority_class_name: Name,
    pub active_deadline_seconds: Option<i64>,
    pub termination_grace_period_seconds: Option<i64>,
    affinity: Affinity,
    #[serde(deserialize_with = "nullable")]
    resource_claims: Vec<PodClaim>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Named {
    pub name: Name,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: Name,
    image: Name,
    command: Vec<Name>,
    args: Vec<Name>,
    resources: Requirements,
    restart_policy: Name,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
    pod_affinity: Terms,
    pod_anti_affinity: Terms,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Terms {
    required_during_scheduling_ignored_during_execution: Vec<Term>,
    preferred_during_scheduling_ignored_during_execution: Vec<WeightedTerm>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WeightedTerm {
    pod_affinity_term: Term,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    namespaces: Vec<IgnoredAny>,
    namespace_selector: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: Name,
    qos_class: Name,
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
    resource_claim_statuses: Vec<PodClaim>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: Name,
    reason: Name,
    observed_generation: Option<i64>,
    last_transition_time: Option<jiff::Timestamp>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: Name,
    resources: Option<Requirements>,
    allocated_resources: Numbers,
}

/// What a pod's labels, owner and volumes say that it is. Anyone can write those.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClaimedRole {
    Worker(Task),
    Launcher { vmi: Uid },
    Attachment { launcher: Uid },
}

impl ClaimedRole {
    pub fn is_recovery(&self) -> bool {
        matches!(self, Self::Worker(Task::Recover { .. }))
    }
}

/// Kubernetes takes a limit of zero for no limit.
fn states(requirements: &Requirements, resource: &Resource) -> bool {
    requirements
        .entries()
        .any(|(stated, amount)| stated == *resource && (amount > Amount::ZERO || !resource.is_limit()))
}

impl Terms {
    fn cross_namespaces(&self) -> bool {
        let preferred =
            self.preferred_during_scheduling_ignored_during_execution.iter().map(|term| &term.pod_affinity_term);
        let mut terms = self.required_during_scheduling_ignored_during_execution.iter().chain(preferred);
        terms.any(|term| !term.namespaces.is_empty() || term.namespace_selector.is_some())
    }
}

impl PodView {
    /// Drops what the API server will drop before it stores a new pod.
    pub fn clear_as_on_create(&mut self, now: jiff::Timestamp) {
        self.status = Status::default();
        self.metadata.clear_as_on_create(now);
    }

    /// Forgets that the node refused an earlier size, which says nothing about a new one.
    pub fn assume_feasible(&mut self) {
        self.status.conditions.clear();
    }

    pub fn gate(&self) -> Gate {
        match &self.spec.scheduling_gates[..] {
            gates if gates.iter().all(|gate| gate.name != GATE) => Gate::Open,
            [_] => Gate::Ours,
            _ => Gate::OursAndOthers,
        }
    }

    pub fn claimed_role(&self) -> Option<ClaimedRole> {
        let containers = self.spec.containers.iter().map(|container| container.name.as_str());
        self.kubevirt_claimed_role()
            .or_else(|| volumes::task(&self.metadata, &self.spec.volumes, containers).map(ClaimedRole::Worker))
    }

    fn kubevirt_claimed_role(&self) -> Option<ClaimedRole> {
        match self.metadata.label(kubevirt::ROLE_LABEL)? {
            kubevirt::LAUNCHER => Some(ClaimedRole::Launcher { vmi: self.vmi()? }),
            kubevirt::ATTACHMENT => Some(ClaimedRole::Attachment { launcher: self.metadata.owner("", "Pod")?.uid }),
            _ => None,
        }
    }

    fn vmi(&self) -> Option<Uid> {
        self.metadata.owner("kubevirt.io", "VirtualMachineInstance").map(|owner| owner.uid)
    }

    fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.spec.init_containers.iter().chain(&self.spec.containers)
    }

    /// The fields that a price can rest on and that an update of this subresource changes, our own marks first.
    pub fn changes_to(&self, new: &Self, subresource: &str) -> Vec<PodField> {
        let (was, is) = (&self.metadata, &new.metadata);
        let annotation = |key| was.annotation(key) != is.annotation(key);
        let marks = annotation::POD_MARKS.map(|key| (PodField::Mark(key), annotation(key)));
        let labels = kubevirt::PRICED_LABELS.map(|key| (PodField::Label(key), was.label(key) != is.label(key)));
        let annotations = annotation::PRICED.map(|key| (PodField::Annotation(key), annotation(key)));
        let has_deadline = |pod: &Self| pod.spec.active_deadline_seconds.is_some();
        let others = [
            (PodField::Reclaimable, was.label(RECLAIMABLE) != is.label(RECLAIMABLE)),
            (PodField::Owners, was.owner_references != is.owner_references),
            (PodField::Images, self.images().ne(new.images())),
            (PodField::Resources, subresource == "resize"),
            (PodField::EphemeralContainers, subresource == "ephemeralcontainers"),
            (PodField::Deadline, has_deadline(self) != has_deadline(new)),
        ];
        let all = marks.into_iter().chain(labels).chain(annotations).chain(others);
        all.filter_map(|(field, changed)| changed.then_some(field)).collect()
    }

    /// Each container's name, then its image.
    fn images(&self) -> impl Iterator<Item = &str> {
        self.all_containers().flat_map(|container| [container.name.as_str(), container.image.as_str()])
    }

    /// The containers that do not state this amount, unless the pod states it for all of them.
    pub fn omitting<'a>(&'a self, resource: &'a Resource) -> impl Iterator<Item = &'a str> {
        let for_all = self.spec.resources.as_ref().is_some_and(|resources| states(resources, resource));
        let omitting =
            self.all_containers().filter(move |container| !for_all && !states(&container.resources, resource));
        omitting.map(|container| container.name.as_str())
    }

    /// What a value that is sealed before the pod has a uid is tied to.
    pub fn path(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    /// What the stamp of a launcher that takes no gate is tied to. No later pod has both its name and its VMI's uid.
    pub fn origin(&self) -> String {
        format!("{}/{}", self.path(), self.vmi().unwrap_or_default())
    }

    /// Whether its label says that it may be evicted. A pod that only serves another never may.
    fn asks_to_be_reclaimable(&self) -> bool {
        self.metadata.label(RECLAIMABLE) == Some("true")
            && self.claimed_role().is_none_or(|role| matches!(role, ClaimedRole::Launcher { .. }))
    }

    /// The value of [`annotation::BORN_RECLAIMABLE`] for a pod that is being created, and may have no name yet.
    pub fn birthmark(&self, keys: &Keyring) -> Option<String> {
        self.asks_to_be_reclaimable().then(|| keys.sign(self.birth()))
    }

    /// It rests on nothing that can be edited unguarded, or a borrower could make itself ordinary.
    fn birth(&self) -> [&str; 2] {
        ["reclaimable", &self.metadata.namespace]
    }

    fn time(&self, key: &str) -> Option<Time> {
        self.metadata.annotation(key)?.parse().ok().map(|at: jiff::Timestamp| Time(at.as_millisecond()))
    }

    fn with_subject<T>(&self, claimed_role: &ClaimedRole, with: impl FnOnce(&Signed<'_>) -> T) -> T {
        let (role, owner) = match claimed_role {
            ClaimedRole::Launcher { vmi } => ("launcher", vmi.to_string()),
            ClaimedRole::Attachment { launcher } => ("attachment", launcher.to_string()),
            ClaimedRole::Worker(Task::Write { claim, owner }) => {
                ("writer", format!("{claim} {}", owner.unwrap_or_default()))
            }
            ClaimedRole::Worker(Task::Send { source, into: (namespace, name), uid }) => {
                ("sender", format!("{source} {namespace}/{name} {uid}"))
            }
            ClaimedRole::Worker(Task::Measure { source, data_volume: (namespace, name), uid }) => {
                ("measurer", format!("{source} {namespace}/{name} {uid}"))
            }
            ClaimedRole::Worker(Task::Recover { state }) => ("recovery", state.to_string()),
        };
        let meta = &self.metadata;
        let overhead = meta.annotation(kubevirt::OVERHEAD_ANNOTATION).unwrap_or_default();
        let mut fields = vec![meta.namespace.as_str(), meta.name.as_str(), role, &owner, overhead];
        fields.extend(self.images());
        for container in self.all_containers() {
            fields.push(&container.name);
            fields.extend(container.command.iter().chain(&container.args).map(Name::as_str));
        }
        with(&Signed { fields, size: &self.resources(&Status::default()).price() })
    }

    /// The proof for a pod that a trusted identity is creating. The pod must have its name.
    pub fn prove(&self, claimed_role: &ClaimedRole, keys: &Keyring, now: Time) -> String {
        self.with_subject(claimed_role, |signed| keys.prove(signed, now))
    }

    fn container(container: &Container, statuses: &[ContainerStatus]) -> plain::Container {
        let status = statuses.iter().find(|status| status.name == container.name);
        let actual = status.and_then(|status| {
            let allocated = charged(&status.allocated_resources, Resource::requested).collect();
            Some(status.resources.as_ref()?.usage().larger(&allocated))
        });
        plain::Container { spec: container.resources.usage(), actual, sidecar: container.restart_policy == "Always" }
    }

    fn resources(&self, status: &Status) -> PodResources {
        let read = |containers: &[Container], statuses: &[ContainerStatus]| {
            containers.iter().map(|container| Self::container(container, statuses)).collect()
        };
        // A refusal of an earlier size must not hide a later one that the node has yet to look at.
        let infeasible = |condition: &Condition| {
            (condition.r#type == "PodResizePending" && condition.reason == "Infeasible")
                && condition.observed_generation.is_none_or(|seen| seen >= self.metadata.generation)
        };
        PodResources {
            containers: read(&self.spec.containers, &status.container_statuses),
            init_containers: read(&self.spec.init_containers, &status.init_container_statuses),
            pod_level: self.spec.resources.iter().flat_map(Requirements::entries).collect(),
            overhead: charged(&self.spec.overhead, Resource::requested).collect(),
            resize_infeasible: status.conditions.iter().any(infeasible),
        }
    }

    fn scopes(&self, keys: &Keyring) -> Scopes {
        let asks = |requirements: &Requirements| {
            let mut entries = requirements.requests.iter().chain(&requirements.limits);
            entries.any(|(name, number)| (name == "cpu" || name == "memory") && number.0 > Amount::ZERO)
        };
        let (spec, birthmark) = (&self.spec, self.metadata.annotation(annotation::BORN_RECLAIMABLE));
        Scopes {
            reclaimable: self.metadata.label(RECLAIMABLE) == Some("true")
                && birthmark.is_some_and(|it| keys.accepts(self.birth(), it)),
            claim: false,
            object: false,
            other_classes: Box::default(),
            terminating: spec.active_deadline_seconds.is_some_and(|seconds| seconds >= 0),
            best_effort: match self.status.qos_class.as_str() {
                "" => !self.all_containers().map(|container| &container.resources).chain(&spec.resources).any(asks),
                class => class == "BestEffort",
            },
            cross_namespace_affinity: spec.affinity.pod_affinity.cross_namespaces()
                || spec.affinity.pod_anti_affinity.cross_namespaces(),
            class: Some(spec.priority_class_name.clone()).filter(|name| !name.is_empty()),
        }
    }

    fn life(&self) -> Life {
        let meta = &self.metadata;
        match (self.status.phase.as_str(), meta.deletion_timestamp) {
            ("Succeeded" | "Failed", _) => Life::Finished,
            (_, None) => Life::Active,
            // The API server has added the grace period to it already.
            (_, Some(at)) => Life::Leaving(Time(at.as_millisecond())),
        }
    }

    /// The condition's own time is that of the pod's creation if it had a gate, since it was never anything but false.
    fn unschedulable(&self) -> Option<Time> {
        let is_it = |condition: &&Condition| condition.r#type == "PodScheduled" && condition.reason == "Unschedulable";
        let condition = self.status.conditions.iter().find(is_it).filter(|_| self.spec.node_name.is_empty())?;
        let since = condition.last_transition_time.max(self.metadata.creation_timestamp);
        since.map(|since| Time(since.as_millisecond())).max(self.time(annotation::RELEASED_AT))
    }

    fn role(&self, keys: &Keyring) -> Option<Role> {
        let meta = &self.metadata;
        let (claimed_role, mark) = (self.claimed_role(), meta.annotation(annotation::PROOF));
        // The stamp is written as the pod is let in, so one on a gated pod is not ours.
        let stamp = meta.annotation(annotation::GUEST).filter(|_| self.gate() == Gate::Open);
        let open =
            |text| keys.open_stamp(text, self.origin()).filter(|it| it.1).or_else(|| keys.open_stamp(text, meta.uid));
        let (stamp, is_sealed) = stamp.and_then(open).unzip();
        let check =
            |claimed_role, proof| self.with_subject(claimed_role, |signed| keys.check(proof, signed, meta.created()));
        // `Some` if Tollgate saw it created. A VM's template can hold the mark `none` too, and KubeVirt copies it.
        let creator = meta.annotation(annotation::CREATOR).filter(|_| mark == Some(proof::NONE));
        let creator: Option<Option<Name>> = creator.and_then(|text| keys.open(annotation::CREATOR, &self.path(), text));
        let standing = match (&claimed_role, mark) {
            (Some(claimed_role @ ClaimedRole::Worker(task)), _) if stamp.is_none() => {
                // A worker's size is bounded on its own account.
                let proven = mark.is_some_and(|proof| check(claimed_role, proof) >= Standing::Resized);
                let waived = meta.annotations.contains_key(annotation::WAIVED);
                return Some(Role::Worker(Worker { task: task.clone(), proven, waived }));
            }
            (Some(claimed_role @ ClaimedRole::Attachment { launcher }), _) if mark != Some(proof::NONE) => {
                let proven = mark.is_some_and(|proof| check(claimed_role, proof) == Standing::Proven);
                return Some(Role::Attachment { launcher: *launcher, proven });
            }
            (Some(claimed_role @ ClaimedRole::Launcher { .. }), Some(proof)) if proof != proof::NONE => {
                check(claimed_role, proof)
            }
            (Some(ClaimedRole::Launcher { .. }), None) if stamp.is_none_or(|stamp| !stamp.proven) => Standing::Unproven,
            (Some(ClaimedRole::Launcher { .. }), Some(_)) if creator != Some(None) => Standing::Lost,
            _ if stamp.is_some() => Standing::Lost,
            _ => return None,
        };
        let compute = self.spec.containers.iter().find(|container| container.name == "compute").map(|compute| {
            let containers = vec![Self::container(compute, &self.status.container_statuses)];
            PodResources { containers, ..PodResources::default() }.price()
        });
        let is_support =
            |container: &&Container| SUPPORT_CONTAINERS.iter().any(|start| container.name.starts_with(start));
        let lasting = self.spec.init_containers.iter().filter(|container| container.restart_policy == "Always");
        let support = lasting.chain(&self.spec.containers).filter(is_support);
        let inherited = meta.annotation(annotation::INHERITED).filter(|_| self.gate() == Gate::Open);
        let overhead = meta.annotation(kubevirt::OVERHEAD_ANNOTATION).and_then(|bytes| bytes.parse::<Amount>().ok());
        Some(Role::Launcher(Launcher {
            vmi: self.vmi().unwrap_or(meta.uid),
            standing,
            node: Some(self.spec.node_name.clone()).filter(|name| !name.is_empty()),
            migration: meta.label(kubevirt::MIGRATION_LABEL).map(Uid::parse),
            compute,
            // With its key lost it is still a floor. Such a launcher pays its plain price too, so a forged one gains nothing.
            admitted: stamp.filter(|_| is_sealed == Some(true) || standing == Standing::Lost).map(|stamp| stamp.guest),
            reported_overhead: overhead.filter(|bytes| *bytes >= Amount::ZERO),
            support: support.flat_map(|container| container.resources.entries()).collect(),
            stranger: creator.flatten(),
            inherited: inherited.and_then(|text| keys.open_inherited(text, meta.uid)).map(Box::new),
        }))
    }

    fn volumes(&self) -> Option<PodVolumes> {
        let (meta, spec) = (&self.metadata, &self.spec);
        let claims: Vec<_> = spec.volumes.iter().filter_map(Volume::claim).collect();
        let ephemeral: Vec<_> = spec.volumes.iter().filter_map(Volume::ephemeral).collect();
        (!claims.is_empty() || !ephemeral.is_empty()).then(|| PodVolumes {
            claims,
            ephemeral,
            scheduled: !spec.node_name.is_empty(),
            shut_down: meta.is_deleting() && meta.deletion_grace_period_seconds == Some(0),
            placement: volumes::placement(&spec.node_selector, &spec.affinity.node_affinity),
        })
    }

    pub fn facts(&self, keys: &Keyring) -> Pod {
        let (meta, role) = (&self.metadata, self.role(keys));
        let inherited = if let Some(Role::Launcher(launcher)) = &role { launcher.inherited.as_ref() } else { None };
        let arrival: Option<i64> = meta.annotation(annotation::QUEUED_AT).and_then(|at| at.parse().ok());
        // The webhook leaves this mark off a pod that it has not gated itself. With no webhook, a restored pod has its old one.
        let is_marked = arrival.is_some_and(|at| meta.created().since(Time(at / 1000)) < MARKED_WITHIN);
        let (ownership, membership) = ties::read(meta, self.spec.affinity.node_affinity.node());
        let only_serves = matches!(role, Some(Role::Worker(_) | Role::Attachment { .. }));
        let gates = self.spec.scheduling_gates.iter().map(|gate| &gate.name);
        let scopes = inherited.map_or_else(|| self.scopes(keys), |inherited| inherited.scopes.clone());
        let (asked, made) = (&self.spec.resource_claims, &self.status.resource_claim_statuses);
        let tenure =
            || Tenure { released: self.time(annotation::RELEASED_AT), reclaimed: self.time(annotation::RECLAIMED_AT) };
        Pod {
            id: meta.id(),
            family: Family(fingerprint([meta.name_or_prefix()])[0]),
            created: meta.created(),
            arrival: arrival.unwrap_or(i64::MAX),
            brought_gate: self.gate() != Gate::Open && !is_marked,
            priority: self.spec.priority,
            tenure: scopes.reclaimable.then(|| Box::new(tenure())),
            scopes,
            plain: self.resources(&self.status).price(),
            unstated: Unstated::of(|resource| self.omitting(resource).next().is_some()),
            gate: self.gate(),
            other_gates: gates.filter(|name| *name != GATE).cloned().collect(),
            life: self.life(),
            succeeded: self.status.phase == "Succeeded" && !meta.is_deleting(),
            unschedulable: self.unschedulable(),
            ownership,
            membership: membership.filter(|_| !only_serves).map(Box::new),
            role: role.map(Box::new),
            volumes: self.volumes().map(Box::new),
            devices: devices::of_pod(meta, asked, made).map(Box::new),
            calculation: None,
        }
    }
}

/// A stored pod's facts. One that cannot be read whole is still counted, and held if it is at the gate.
/// Fails only if not even its metadata can be read.
pub fn read(json: &str, keys: &Keyring) -> Result<Pod, FieldError> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Outline {
        metadata: Meta,
        spec: Gates,
        status: Phase,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Gates {
        scheduling_gates: Vec<Named>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Phase {
        phase: Name,
    }

    super::decode::<PodView>(json).map(|view| view.facts(keys)).or_else(|why| {
        let Outline { metadata, spec, status } = super::decode(json)?;
        let spec = Spec { scheduling_gates: spec.scheduling_gates, ..Spec::default() };
        let view = PodView { metadata, spec, status: Status { phase: status.phase, ..Status::default() } };
        let plain = Usage::from([(Resource::PODS, Amount::ONE)]);
        Ok(Pod { plain, role: Some(Box::new(Role::Malformed(why.to_string()))), ..view.facts(keys) })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_malformed_pod_is_counted_and_names_its_field() {
        let pod = json!({
            "metadata": {"name": "odd"},
            "spec": {"schedulingGates": [{"name": GATE}], "containers": [{"resources": {"requests": {"cpu": "lots"}}}]},
        });
        let pod = read(&pod.to_string(), &Keyring::default()).unwrap();
        assert_eq!((pod.gate, pod.plain.get(&Resource::PODS)), (Gate::Ours, Amount::ONE));
        let Some(Role::Malformed(why)) = pod.role.as_deref() else { panic!("{pod:?}") };
        assert!(why.starts_with("spec.containers[0].resources.requests.cpu: \"lots\" is not a quantity"), "{why}");
    }

    #[test]
    fn a_grace_period_counts_once() {
        let meta = json!({"deletionTimestamp": "1970-01-01T00:01:40Z", "deletionGracePeriodSeconds": 30});
        let pod = read(&json!({"metadata": meta}).to_string(), &Keyring::default()).unwrap();
        assert!(!pod.is_over(Time(100_000)) && pod.is_over(Time(100_001)));
    }

    #[test]
    fn time_at_the_gate_is_not_time_without_a_node() {
        let unfit =
            json!({"type": "PodScheduled", "reason": "Unschedulable", "lastTransitionTime": "1970-01-01T00:00:05Z"});
        let meta = json!({"annotations": {annotation::RELEASED_AT: "1970-01-01T00:01:00Z"}});
        let pod = json!({"metadata": meta, "status": {"conditions": [unfit]}});
        assert_eq!(read(&pod.to_string(), &Keyring::default()).unwrap().unschedulable, Some(Time(60_000)));
    }

    #[test]
    fn an_outdated_refusal_does_not_hide_a_resize() {
        let cpu_at = |generation: i64| {
            let pod = json!({
                "metadata": {"generation": generation},
                "spec": {"containers": [{"name": "a", "resources": {"requests": {"cpu": "4"}}}]},
                "status": {
                    "conditions": [{"type": "PodResizePending", "reason": "Infeasible", "observedGeneration": 2}],
                    "containerStatuses": [{"name": "a", "resources": {"requests": {"cpu": "1"}}}],
                },
            });
            read(&pod.to_string(), &Keyring::default()).unwrap().plain.get(&Resource::CPU)
        };
        assert_eq!((cpu_at(2), cpu_at(3)), (Amount::ONE, Amount::units(4)));
    }
}
