//! The range of replicas that a HorizontalPodAutoscaler keeps its target in.

use super::Plan;
use crate::check::input::{Document, Identity};
use crate::check::objects::{Maker, maker};
use crate::check::report::{BadInput, Warning};
use serde::Deserialize;
use std::collections::{HashMap, HashSet};
use tollgate_api::view::{WithSpec, decode};
use tollgate_core::Name;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    scale_target_ref: Target,
    min_replicas: Option<u32>,
    max_replicas: u32,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Target {
    kind: Name,
    name: Name,
}

#[derive(Clone, Debug)]
pub struct Autoscaler {
    pub document: Document,
    pub least: u64,
    pub most: u64,
}

pub type Autoscalers = HashMap<Maker, Autoscaler>;

pub fn is_autoscaler(id: &Identity) -> bool {
    (id.group.as_str(), id.kind.as_str()) == ("autoscaling", "HorizontalPodAutoscaler")
}

impl Autoscaler {
    /// It leaves alone a target that has been scaled to none.
    pub fn settle(&self, replicas: u64) -> u64 {
        if replicas == 0 { 0 } else { replicas.clamp(self.least, self.most) }
    }
}

/// By their targets. One of the input replaces one that a cluster has.
pub fn autoscalers(input: &[Document], stored: &[Document]) -> Result<Autoscalers, BadInput> {
    let read = |document: &Document| {
        let Spec { scale_target_ref: Target { kind, name }, min_replicas, max_replicas } =
            decode::<WithSpec<Spec>>(document.json()).map_err(|why| document.bad_field("", &why))?.spec;
        let (least, most) = (min_replicas.unwrap_or(1).into(), max_replicas.into());
        if most < least {
            return Err(document.bad("spec.maxReplicas", "must be at least minReplicas, which is 1 by default"));
        }
        Ok(((document.id.namespace.clone(), kind, name), Autoscaler { document: document.clone(), least, most }))
    };
    stored.iter().chain(input).filter(|document| is_autoscaler(&document.id)).map(read).collect()
}

/// For each of the input's whose target is nowhere.
pub fn without_target(autoscalers: &Autoscalers, plans: &[Plan<'_>]) -> Vec<Warning> {
    let known: HashSet<_> = plans.iter().take_while(|_| !autoscalers.is_empty()).map(|plan| maker(plan.id())).collect();
    let lost =
        autoscalers.iter().filter(|(target, it)| known.contains(&maker(&it.document.id)) && !known.contains(target));
    let say = |(_, kind, name): &Maker| format!("{kind}/{name} is not in the input, so its replicas are not counted");
    lost.map(|(target, it)| it.document.warn("spec.scaleTargetRef", &say(target))).collect()
}
