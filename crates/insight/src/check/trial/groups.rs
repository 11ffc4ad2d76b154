//! Groups, whose first pods start only once their last has been created, and Jobs that should be groups.

use super::{Stop, Trial};
use crate::check::plan::{Plan, Replicas};
use crate::check::report::Warning;
use std::collections::BTreeSet;
use tollgate_api::names::annotation::GROUP_SIZE;
use tollgate_core::limits::ledger::Charge;
use tollgate_core::object::workload::Owner;
use tollgate_core::text::list;
use tollgate_core::workloads::WorkloadsChange;

impl Trial<'_> {
    /// Tells the engine of the owner of a group's pods. Returns the group's size, or zero.
    pub(super) fn announce_group(&mut self, plan: &Plan<'_>, replicas: &Replicas) -> u64 {
        let Some(membership) = &replicas.facts.membership else { return 0 };
        if let Some(ownership) = &replicas.facts.ownership {
            let pods = replicas.count.try_into().unwrap_or(u32::MAX);
            let owner = Owner { pods, one_by_one: replicas.in_order, ..Owner::default() };
            self.world
                .engine_mut()
                .apply(WorkloadsChange::Owner((plan.id().namespace.clone(), ownership.owner.clone()), owner));
        }
        membership.size.valid().unwrap_or_default().into()
    }

    pub(super) fn score_groups(&mut self) {
        let engine = self.world.engine();
        for (plan, stop) in std::mem::take(&mut self.gathering) {
            match stop.pod.and_then(|uid| engine.reason(uid)) {
                Some(reason) => {
                    Stop { code: reason.code(), reason: reason.to_string(), ..stop }
                        .file_in(&mut self.scores[plan].stops);
                }
                None => self.scores[plan].pods.admitted += 1,
            }
        }
    }

    /// Here each Job's pods come before the next one's. In a cluster they come mixed.
    pub(super) fn warn_of_split_quotas(&mut self, plans: &[Plan<'_>]) {
        let engine = self.world.engine();
        let jobs = plans.iter().zip(&self.scores).filter_map(|(plan, score)| {
            let pods = plan.pods.first().filter(|pods| pods.count > 1 && pods.facts.membership.is_none())?;
            matches!(plan.id().kind.as_str(), "Job" | "CronJob").then_some((plan.id(), &pods.facts, score))
        });
        let waiting = jobs.clone().flat_map(|(.., score)| &score.stops).filter_map(|stop| engine.reason(stop.pod?));
        let short: BTreeSet<_> = waiting.filter_map(|reason| Some(reason.shortfall()?.quota.clone())).collect();
        for usage in short.iter().filter_map(|key| engine.usage(key)) {
            let rivals = jobs.clone().filter(|(id, pod, _)| {
                let charge = Charge { scopes: pod.scopes.clone(), usage: pod.plain.clone() };
                usage.namespaces.contains_key(&id.namespace) && usage.quota.counts(&charge)
            });
            let names: Vec<_> = rivals.map(|(id, ..)| &id.name).collect();
            self.warnings.extend(list(&names, ", ").filter(|_| names.len() > 1).map(|names| {
                Warning::general(format!(
                    "these Jobs could each get a part of quota {}, and none all its pods: {names}; if a Job's pods need \
                     each other, annotate its template with {GROUP_SIZE}",
                    usage.quota.key
                ))
            }));
        }
    }
}
