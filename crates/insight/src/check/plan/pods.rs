//! Makes a pod of a template, with the defaults and the refusals of the API server's admission.

use super::limit_ranges::{CONTAINER, POD, fill};
use super::{Plan, Planner, Refusal, Replicas, limit_ranges};
use crate::check::report::BadInput;
use crate::check::tidy::{items, part, set, text};
use serde::Deserialize;
use serde_json::{Map, Value};
use tollgate_api::proof::Keyring;
use tollgate_api::view::pod::PodView;
use tollgate_api::view::{Number, Numbers, Requirements};
use tollgate_core::amount::resource::is_extended;
use tollgate_core::object::pod::Pod;
use tollgate_core::{Name, Resource, Usage};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    resources: Option<Requirements>,
    runtime_class_name: Name,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: Name,
    resources: Requirements,
    restart_policy: Name,
}

fn as_json(numbers: &Numbers) -> Value {
    let entries = numbers.iter().map(|(name, number)| (name.to_string(), number.0.to_string().into()));
    Value::Object(entries.collect::<Map<_, _>>())
}

fn round(resources: &mut Requirements) {
    let numbers = resources.requests.values_mut().chain(resources.limits.values_mut());
    numbers.for_each(|number| number.0 = number.0.in_whole_millis());
}

impl Spec {
    /// The requests and limits of each container by name, the init containers last.
    pub fn by_container(&self) -> Vec<(Name, Usage)> {
        let all = self.containers.iter().chain(&self.init_containers);
        all.map(|container| (container.name.clone(), container.resources.usage())).collect()
    }

    fn all(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }

    /// What its containers need at their peak.
    fn total(&self, side: fn(&Requirements) -> &Numbers) -> Numbers {
        let add = |mut sum: Numbers, container: &Container| {
            side(&container.resources).iter().for_each(|(name, more)| sum.entry(name.clone()).or_default().0 += more.0);
            sum
        };
        let (mut sidecars, mut peaks) = (Numbers::new(), Vec::new());
        for init in &self.init_containers {
            let during = add(sidecars.clone(), init);
            if init.restart_policy == "Always" { sidecars = during } else { peaks.extend(during) }
        }
        let mut total = self.containers.iter().fold(sidecars, add);
        for (name, Number(peak)) in peaks {
            let most = total.entry(name).or_default();
            most.0 = most.0.max(peak);
        }
        total
    }

    /// A request that is left out is the limit.
    fn take_requests_from_limits(&mut self) {
        for container in self.init_containers.iter_mut().chain(&mut self.containers) {
            round(&mut container.resources);
            fill(&mut container.resources.requests, &container.resources.limits);
        }
        if let Some(mut own) = self.resources.take() {
            round(&mut own);
            if !own.limits.is_empty() {
                let mut summed = self.total(|resources| &resources.requests);
                summed.retain(|name, _| name == "cpu" || name == "memory");
                fill(&mut own.requests, &summed);
                fill(&mut own.requests, &own.limits);
            }
            self.resources = Some(own);
        }
    }

    /// As a LimitRange sees it.
    fn as_a_whole(&self) -> Requirements {
        let mut whole = self.resources.clone().unwrap_or_default();
        fill(&mut whole.requests, &self.total(|resources| &resources.requests));
        fill(&mut whole.limits, &self.total(|resources| &resources.limits));
        whole
    }

    fn unstated(&self) -> Vec<Resource> {
        if self.resources.as_ref().is_some_and(|own| own.entries().next().is_some()) {
            return Vec::new();
        }
        let is_stated = |resource: &Resource| {
            self.all().all(|container| container.resources.entries().any(|(stated, _)| stated == *resource))
        };
        let wanted = [Resource::CPU_LIMIT, Resource::MEMORY_LIMIT, Resource::CPU, Resource::MEMORY];
        wanted.into_iter().filter(|resource| !is_stated(resource)).collect()
    }
}

impl Container {
    fn fault(&self) -> Option<String> {
        let Requirements { requests, limits } = &self.resources;
        let fault = requests.iter().find_map(|(name, Number(request))| {
            let (limit, show) = (limits.get(name).map(|limit| limit.0), |amount| Resource::named(name).show(amount));
            if (is_extended(name) || name.starts_with("hugepages-")) && limit != Some(*request) {
                return Some(format!("needs a limit on {name} that equals its request"));
            }
            let limit = limit.filter(|limit| limit < request)?;
            Some(format!("requests {} of {name}, which is more than its limit of {}", show(*request), show(limit)))
        });
        fault.map(|fault| format!("container {:?} {fault}", self.name))
    }
}

impl Planner<'_> {
    /// One pod of the spec that stands at `path`.
    pub(super) fn replicas(&mut self, plan: &mut Plan<'_>, path: &str, mut json: Value) -> Result<Replicas, BadInput> {
        let document = plan.document;
        let mut spec: Spec = part(document, path, &json)?;
        if spec.containers.is_empty() {
            return Err(document.bad(&format!("{path}.containers"), "a pod needs at least one container"));
        }
        let ranges = self.defaults.limit_ranges(&document.id.namespace);
        let mut as_written = spec.all().map(|container| container.resources.clone()).collect::<Vec<_>>().into_iter();
        spec.take_requests_from_limits();
        for (key, containers) in [("initContainers", &mut spec.init_containers), ("containers", &mut spec.containers)] {
            let written = json.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten();
            for (container, written) in containers.iter_mut().zip(written) {
                ranges.clone().for_each(|range| range.apply(&mut container.resources));
                let Requirements { requests, limits } = &container.resources;
                let before = as_written.next().unwrap_or_default();
                for (side, now, before) in [("requests", requests, before.requests), ("limits", limits, before.limits)]
                {
                    if *now != before {
                        set(written, &["resources", side], as_json(now));
                    }
                }
            }
        }
        if let Some(own) = &spec.resources {
            set(&mut json, &["resources", "requests"], as_json(&own.requests));
            set(&mut json, &["resources", "limits"], as_json(&own.limits));
        }
        let invalid = spec.all().find_map(Container::fault).map(|why| Refusal::new("Invalid", why));
        let breach = |range: &limit_ranges::LimitRange| {
            let mut breaches = spec.all().filter_map(|container| range.breach(CONTAINER, &container.resources));
            breaches.next().or_else(|| range.breach(POD, &spec.as_a_whole()))
        };
        let mut refusal =
            invalid.or_else(|| ranges.clone().find_map(breach).map(|why| Refusal::new("LimitRange", why)));

        match (&spec.runtime_class_name, self.defaults.runtime_overheads.get(&spec.runtime_class_name)) {
            (_, Some(overhead)) => set(&mut json, &["overhead"], as_json(overhead)),
            (name, None) if name.is_empty() || !json["overhead"].is_null() => {}
            (name, None) => plan.unpriced.push(format!("RuntimeClass {name:?}, which may add overhead, is unknown")),
        }
        let mut view = PodView::default();
        view.spec = part(document, path, &json)?;
        let mut facts = Pod { role: None, ..view.facts(&Keyring::default()) };
        match self.defaults.priority(facts.scopes.class.as_ref()) {
            Some(found) => (facts.scopes.class, facts.priority) = found,
            None if self.complete => {
                let class = facts.scopes.class.clone().unwrap_or_default();
                refusal = Some(Refusal::new("Invalid", format!("PriorityClass {class:?} does not exist")));
            }
            None => {}
        }

        let mut ephemeral = Vec::new();
        for (index, volume) in items(&json["volumes"]).iter().enumerate() {
            if let Some(template) = volume["ephemeral"].get("volumeClaimTemplate") {
                let path = format!("{path}.volumes[{index}].ephemeral.volumeClaimTemplate");
                ephemeral.extend(self.new_claim(plan, text(&volume["name"]), &path, template)?);
            }
        }
        let bound = !view.spec.node_name.is_empty();
        Ok(Replicas {
            facts,
            containers: spec.by_container(),
            count: 1,
            bound,
            ephemeral,
            unstated: spec.unstated(),
            refusal,
            ..Replicas::default()
        })
    }
}
