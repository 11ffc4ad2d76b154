//! From our quotas to native ones, so that no team is unlimited once Tollgate has gone.

use super::usage::Used;
use super::{Comparison, Conversion, Manifest, Source};
use std::collections::BTreeMap;
use tollgate_api::crd::listed;
use tollgate_api::crd::quota::QuotaSpec;
use tollgate_api::view::meta::Meta;
use tollgate_api::view::quota::StoredQuota;
use tollgate_core::limits::quota::{Limit, Order, Quota, QuotaKey, QuotaKind};
use tollgate_core::settings::Mode;
use tollgate_core::{Amount, Name, Resource, Usage};

const VMIS: &str = "count/virtualmachineinstances.kubevirt.io";

/// Native quota charges a VM as the pod that it runs in, so what VMs may have is added to what pods may.
/// Where pods had no limit, that is what they and the launchers take today.
fn native_limits(quota: &Quota, used: &Used, mode: Mode) -> Vec<Limit> {
    let mut limits = Vec::from_iter(quota.limits.iter().filter(|limit| !limit.resource.is_vm()).cloned());
    for (own, requests, others) in [
        (Resource::VM_CPU, Some(Resource::CPU.as_str()), [Resource::CPU, Resource::CPU_LIMIT]),
        (Resource::VM_MEMORY, Some(Resource::MEMORY.as_str()), [Resource::MEMORY, Resource::MEMORY_LIMIT]),
        // A scope matches only pods.
        (Resource::VM_INSTANCES, quota.scopes.is_empty().then_some(VMIS), [Resource::PODS, Resource::PODS]),
    ] {
        let Some(hard) = quota.hard(&own).filter(|_| mode == Mode::DedicatedVirtualResources) else { continue };
        limits.iter_mut().filter(|limit| others.contains(&limit.resource)).for_each(|limit| limit.hard += hard);
        let besides = |name| used.native.get(&Resource::named(name)).excess_over(used.ours.get(&own));
        let unlimited = requests.filter(|name| !quota.names(&Resource::named(name)));
        limits.extend(unlimited.map(|name| Limit::new(name, hard + besides(name))));
    }
    limits
}

/// What a namespace uses and an equal part of what is free, so that the parts add up to no more than the limit.
fn part_of(limit: &Limit, own: &Usage, all: &Usage, index: usize, parts: usize) -> Limit {
    let (own, all) = (own.get(&limit.resource), all.get(&limit.resource));
    let step = match &limit.resource {
        bytes if bytes.is_bytes() => Amount::mebibytes(1),
        cpu if [Resource::CPU, Resource::CPU_LIMIT].contains(cpu) => Amount::millis(1),
        _ => Amount::ONE,
    };
    let whole = |amount: Amount| amount - amount.remainder(step);
    let free = limit.hard.excess_over(all);
    // The first few get one step more, so that nothing is rounded away.
    let each = whole(free.part(parts));
    let gets_more = step.times(index as i64 + 1) <= free - each.times(parts as i64);
    let hard = if all > limit.hard { whole(limit.hard.scaled(own, all)) } else { own + each };
    Limit { hard: if gets_more { hard + step } else { hard }, ..limit.clone() }
}

pub fn leave(source: Source<'_>) -> Conversion {
    let (mut all, world) = (Conversion::default(), source.declared);
    let engine = world.engine();
    for (key, usage) in engine.ledger.keys().filter_map(|key| Some((key, engine.usage(key)?))) {
        let (Some(quota), stored) = (engine.limits.as_written(key), world.published().quotas.get(key)) else {
            continue;
        };
        let namespaces = Vec::from_iter(usage.namespaces.keys());
        if key.namespace.is_none() && world.part().is_some() {
            all.warnings.push(format!("quota {key} covers other namespaces too, and is converted only with -A"));
        } else if !quota.limits.is_empty() && !key.namespace.as_ref().is_some_and(|name| world.is_stand_in(name)) {
            all.revert(source, quota, stored, &namespaces);
        }
    }
    if engine.limits.grants().all().next().is_some() {
        all.differs("Grants end: the limits are those that the quotas state.");
    }
    if !all.manifests.is_empty() {
        all.step(
            "Save the manifests as native.yaml, and apply them. They hold at once, beside Tollgate's.",
            ["kubectl apply -f native.yaml".into()],
        );
        all.step(
            "Remove Tollgate. The pods that wait then start, since native quota counts them already.",
            ["tollgate uninstall".into()],
        );
    }
    all
}

impl Conversion {
    fn revert(&mut self, source: Source<'_>, quota: &Quota, stored: Option<&StoredQuota>, namespaces: &[&Name]) {
        let (key, mode) = (&quota.key, source.declared.engine().limits.settings().mode);
        let used = Used::of(source.running, quota, namespaces.iter().copied());
        let limits = native_limits(quota, &used, mode);
        self.differs("A pod that does not fit is refused, and none waits.");
        self.differs("A VM costs its launcher pod, with its overhead, and twice that while it migrates. An import needs room for its helper claims.");
        self.differs("A pod must state each request and limit of CPU and memory that its quota names.");
        if mode == Mode::DedicatedVirtualResources && quota.limits.iter().any(|limit| limit.resource.is_vm()) {
            self.differs("The /vmi limits are added to those for pods, which then hold for both. Where pods had no limit, they are added to what pods and overhead take today.");
        }
        if quota.order == Order::Strict {
            self.differs("There is no queue, and so no order.");
        }
        if quota.audit {
            self.warnings.push(format!("quota {key} only audits, but native quota would enforce it"));
        }
        for Limit { resource, hard, .. } in
            limits.iter().filter(|it| it.resource.meter() != tollgate_core::amount::resource::Meter::Object)
        {
            let [native, ours] = [&used.native, &used.ours].map(|usage| Some(usage.get(resource)));
            if native > Some(*hard) {
                self.warnings.push(format!(
                    "quota {key} would be overdrawn at once in {resource}, and refuse new pods; raise that limit"
                ));
            }
            self.usage.push(Comparison { quota: key.clone(), resource: resource.clone(), native, ours, hard: *hard });
        }
        let (blank, view) = (Meta::default(), stored.map(|stored| &stored.view));
        let mut add = |key: QuotaKey, limits: &[Limit]| {
            let spec =
                QuotaSpec { hard: Some(listed(limits)), ..view.map(|view| view.spec.clone()).unwrap_or_default() };
            self.manifests.push(Manifest::new(
                &key,
                view.map_or(&blank, |view| &view.meta),
                spec,
                view.and_then(|it| it.selector.clone()),
            ));
        };
        let within = |namespace: &Name, name: String| QuotaKey::new(QuotaKind::Native, namespace, &name);
        match (key.kind, &key.namespace) {
            (QuotaKind::Namespace, Some(own)) => add(within(own, key.name.to_string()), &limits),
            (_, Some(own)) => add(within(own, format!("shq-{}-each", key.name)), &limits),
            (QuotaKind::Cluster, _) if source.is_openshift.unwrap_or(namespaces.is_empty()) => {
                add(QuotaKey { kind: QuotaKind::OpenShift, ..key.clone() }, &limits);
            }
            _ if namespaces.is_empty() => {
                self.warnings.push(format!("quota {key} is left out: it covers no namespace"))
            }
            (kind, _) => {
                let of = |name: &Name| {
                    let published = stored
                        .into_iter()
                        .flat_map(|it| it.status.namespaces.iter().flatten())
                        .find(|it| it.namespace == *name);
                    let counted = limits
                        .iter()
                        .filter_map(|limit| Some((limit.resource.clone(), published?.status.used_of(&limit.name)?)));
                    let counted = Usage::from(BTreeMap::from_iter(counted)).only(|it| it.counted_kind().is_some());
                    Used::of(source.running, quota, [name]).native.plus(&counted)
                };
                let each = Vec::from_iter(namespaces.iter().map(|name| of(name)));
                let all = each.iter().fold(Usage::default(), |all, own| all.plus(own));
                for (index, (name, own)) in namespaces.iter().zip(&each).enumerate() {
                    let parts =
                        Vec::from_iter(limits.iter().map(|limit| part_of(limit, own, &all, index, namespaces.len())));
                    let none =
                        parts.iter().zip(&limits).filter(|(part, whole)| part.hard.is_zero() && !whole.hard.is_zero());
                    self.warnings.extend(
                        none.map(|(part, _)| format!("namespace {name} gets none of quota {key}'s {}", part.name)),
                    );
                    add(
                        within(
                            name,
                            format!("{}-{}", if kind == QuotaKind::Cluster { "acrq" } else { "shq" }, key.name),
                        ),
                        &parts,
                    );
                }
                self.differs("Kubernetes has no quota across namespaces. Each gets what it uses today and an equal part of the rest, nothing is guaranteed or lent, and a new namespace gets no quota.");
            }
        }
    }
}
