//! Says whether manifests fit their quotas.
//!
//! ```text
//! files ─▶ input ─▶ objects ─┬─▶ stage: quotas, namespaces and settings go into a World
//!                            └─▶ plan: workloads become pods and claims ─▶ trial ─▶ report
//! ```

mod input;
mod kinds;
mod objects;
mod plan;
mod present;
mod report;
mod schema;
mod stage;
mod templates;
mod tidy;
mod trial;

pub use input::Input;
pub(crate) use plan::{InstanceType, Preference, Tuning, has_state, state_draft};

pub(crate) use plan::{LimitRange, job_has_ended};
pub use present::Present;
pub use report::{
    BadInput, InputObject, Outcome, Part, Place, QuotaUse, Report, Share, Stopped, Unpriced, Warning, Workload,
};

use crate::world::World;
use input::Document;
use plan::{Defaults, Plan, Planner};
use present::Existing;
use std::collections::{HashMap, HashSet};
use tollgate_api::names::DEFAULT_NAMESPACE;
use tollgate_api::view::proofs::Proofs;
use tollgate_core::settings::Mode;
use trial::Effort;

/// Objects that are ready to be tried against their quotas.
pub struct Check {
    documents: Vec<Document>,
    warnings: Vec<Warning>,
    options: Options,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// For objects that have none.
    pub namespace: String,
    /// Tollgate's own, which is never gated.
    pub own_namespace: String,
    /// How many pods a DaemonSet has.
    pub nodes: Option<u64>,
    /// Further kinds that make no pods or claims, each written `KIND` or `KIND.GROUP`.
    pub ignored_kinds: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            namespace: "default".into(),
            own_namespace: DEFAULT_NAMESPACE.into(),
            nodes: None,
            ignored_kinds: Vec::new(),
        }
    }
}

impl Check {
    pub fn new(input: Input, options: Options) -> Result<Self, BadInput> {
        let Input { documents, mut warnings, .. } = input;
        let documents = objects::resolve(documents, &options.namespace, options.nodes.is_some(), &mut warnings)?;
        Ok(Self { documents, warnings, options })
    }

    /// Applies the objects to an empty cluster, or to a present one. With no mode, the `AAQ` says which.
    pub fn run(&self, mode: Option<Mode>, present: Option<Present>) -> Result<Report, BadInput> {
        self.tried(mode, present, Effort::Least).map(|(report, _)| report)
    }

    /// Two worlds: one with the input's quotas, and one in which no quota has kept anything out.
    pub fn worlds(mut self) -> Result<[World; 2], BadInput> {
        let mut declared = World::new(Proofs::Assumed, &self.options.own_namespace, jiff::Timestamp::now());
        stage::set(&mut declared, &self.documents, None, None, &mut Vec::new())?;
        // A ResourceQuota stays, since KubeVirt gives launchers limits under it. It refuses nothing in this trial.
        self.documents.retain(|it| kinds::role(&it.id) != Some(kinds::Role::Quota) || it.id.kind == "ResourceQuota");
        Ok([declared, self.tried(None, None, Effort::EveryPod)?.1])
    }

    fn tried(&self, mode: Option<Mode>, present: Option<Present>, effort: Effort) -> Result<(Report, World), BadInput> {
        let mut warnings = self.warnings.clone();
        let (mut world, existing) = match present {
            Some(Present { world, existing }) => (world, Some(existing)),
            None => (World::new(Proofs::Assumed, &self.options.own_namespace, jiff::Timestamp::now()), None),
        };
        warnings.extend(existing.iter().flat_map(|existing| existing.warnings.clone()));
        stage::set(&mut world, &self.documents, mode, existing.as_ref(), &mut warnings)?;
        let plans = self.plans(&world, existing.as_ref(), &mut warnings)?;
        let mut report = trial::run(&mut world, &plans, existing.as_ref(), effort, &mut warnings)?;

        let mut said = HashSet::new();
        warnings.retain(|warning| said.insert(warning.clone()));
        warnings.sort_by_key(|warning| (warning.place.is_none(), warning.place.clone()));
        report.warnings = warnings;
        Ok((report, world))
    }

    fn plans<'a>(
        &'a self,
        world: &World,
        existing: Option<&'a Existing>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Plan<'a>>, BadInput> {
        let mut defaults = Defaults::default();
        for document in existing.iter().flat_map(|existing| &existing.defaults) {
            defaults.add(document, &mut Vec::new())?;
        }
        self.documents.iter().try_for_each(|document| defaults.add(document, warnings))?;
        let autoscalers = plan::autoscalers(&self.documents, existing.map_or(&[], |it| &it.autoscalers))?;
        let disks = world.engine().volumes;
        let claims = world.objects().filter_map(|(_, uid)| disks.claim(uid));
        let mut planner = Planner {
            defaults: &defaults,
            catalog: &disks.catalog,
            rendering: disks.policy.rendering,
            sizes: claims.map(|claim| (claim.key(), claim.size)).collect::<HashMap<_, _>>(),
            nodes: self.options.nodes,
            ignored_kinds: &self.options.ignored_kinds,
            limits: world.engine().limits,
            autoscalers: &autoscalers,
            complete: existing.is_some_and(|existing| existing.complete),
            warnings,
        };
        // Claims and DataVolumes go first, since a clone may stand before its source.
        let scaled = existing.into_iter().flat_map(|existing| &existing.scaled);
        let mut order: Vec<_> = self.documents.iter().chain(scaled).enumerate().collect();
        order.sort_by_key(|(_, document)| {
            (document.id.kind != "PersistentVolumeClaim", document.id.kind != "DataVolume")
        });
        let plans = order.into_iter().map(|(index, document)| Ok((index, planner.plan(document)?)));
        let mut plans = plans.collect::<Result<Vec<_>, BadInput>>()?;
        plans.sort_by_key(|(index, _)| *index);
        let plans: Vec<_> = plans.into_iter().map(|(_, plan)| plan).collect();
        warnings.extend(plan::without_target(&autoscalers, &plans));
        Ok(plans)
    }
}
