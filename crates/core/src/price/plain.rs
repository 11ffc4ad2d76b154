//! A plain pod's price, by the rules of native quota in Kubernetes 1.34.

use crate::{Amount, Resource, Usage};

/// A container's requests and limits, under their quota names.
#[derive(Clone, Debug, Default)]
pub struct Container {
    pub spec: Usage,
    /// What the node reports as given to it, which differs from `spec` during a resize.
    pub actual: Option<Usage>,
    /// An init container that keeps running.
    pub sidecar: bool,
}

#[derive(Clone, Debug, Default)]
pub struct PodResources {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    /// `spec.resources`. A zero here overrides the containers too, so it is no [`Usage`].
    pub pod_level: Vec<(Resource, Amount)>,
    /// `spec.overhead`, as requests.
    pub overhead: Usage,
    /// The node has refused the size in `spec` for good.
    pub resize_infeasible: bool,
}

impl PodResources {
    pub fn price(&self) -> Usage {
        let size = |container: &Container| match &container.actual {
            Some(actual) if self.resize_infeasible => actual.clone(),
            Some(actual) => container.spec.larger(actual),
            None => container.spec.clone(),
        };
        // Each ordinary init container runs alone, beside the sidecars that started before it.
        let (mut sidecars, mut peak) = (Usage::default(), Usage::default());
        for init in &self.init_containers {
            if init.sidecar {
                sidecars = sidecars.plus(&size(init));
            } else {
                peak = peak.larger(&sidecars.plus(&init.spec));
            }
        }
        let mut total =
            self.containers.iter().fold(sidecars, |sum, container| sum.plus(&size(container))).larger(&peak);

        let overriding = || self.pod_level.iter().filter(|(resource, _)| may_be_pod_level(resource));
        if overriding().next().is_some() {
            let rest = total.only(|resource| overriding().all(|(overridden, _)| overridden != resource));
            total = rest.plus(&overriding().cloned().collect());
        }

        let overhead_on_limits = [
            (Resource::CPU, Resource::CPU_LIMIT),
            (Resource::MEMORY, Resource::MEMORY_LIMIT),
            (Resource::EPHEMERAL, Resource::EPHEMERAL_LIMIT),
        ]
        .into_iter()
        .filter(|(_, limit)| !total.get(limit).is_zero())
        .map(|(request, limit)| (limit, self.overhead.get(&request)));
        let sized = total.iter().chain(self.overhead.iter()).map(|(resource, amount)| (resource.clone(), amount));
        let price: Usage = sized.chain(overhead_on_limits).chain([(Resource::PODS, Amount::ONE)]).collect();
        if price.iter().any(|(_, amount)| amount > Amount::BEYOND) {
            price.map(|_, amount| amount.bounded())
        } else {
            price
        }
    }
}

fn may_be_pod_level(resource: &Resource) -> bool {
    [Resource::CPU, Resource::MEMORY, Resource::CPU_LIMIT, Resource::MEMORY_LIMIT].contains(resource)
        || resource.is_hugepages()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cpu(cores: i64) -> Usage {
        Usage::from([(Resource::CPU, Amount::units(cores))])
    }

    fn container(cores: i64, sidecar: bool) -> Container {
        Container { spec: cpu(cores), actual: None, sidecar }
    }

    #[test]
    fn an_init_container_runs_beside_earlier_sidecars_only() {
        let init_containers = vec![container(1, true), container(5, false), container(2, true)];
        let pod = PodResources { containers: vec![container(1, false)], init_containers, ..Default::default() };
        assert_eq!(pod.price().get(&Resource::CPU), Amount::units(6));
    }

    #[test]
    fn a_shrink_counts_once_it_has_taken_effect() {
        let shrinking = Container { spec: cpu(1), actual: Some(cpu(4)), sidecar: false };
        let pod = PodResources { containers: vec![shrinking], ..Default::default() };
        assert_eq!(pod.price().get(&Resource::CPU), Amount::units(4));
    }

    #[test]
    fn overhead_is_added_only_to_limits_that_are_set() {
        let pod = PodResources { containers: vec![container(1, false)], overhead: cpu(1), ..Default::default() };
        assert_eq!(pod.price(), Usage::from([(Resource::CPU, Amount::units(2)), (Resource::PODS, Amount::ONE)]));
    }
}
