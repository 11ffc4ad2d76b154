//! Creates what the plans hold, one by one, and lets the engine decide.
//!
//! `kubectl apply` has made every object before a controller has made its first pod. So claims go first, then other
//! objects with their claims, and then the pods, each in the order of the input.

mod autoscalers;
mod counters;
mod groups;
mod pods;
mod running;
mod summary;

use super::plan::{NewClaim, Plan, Refusal};
use super::present::Existing;
use super::report::{BadInput, Outcome, Part, Report, Share, Warning};
use crate::world::World;
use counters::{Counters, Item};
use std::collections::{HashMap, HashSet};
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::fit::Shortfall;
use tollgate_core::limits::ledger::{Account, Charge};
use tollgate_core::object::claim::{Claim, Key};
use tollgate_core::reason::RECLAIMED;
use tollgate_core::text::list;
use tollgate_core::{Name, Uid, Usage, Version};

/// Later than any version that a cluster has.
const FIRST_VERSION: u64 = 1 << 62;
const EXCEEDED: &str = "QuotaExceeded";

/// Why some of an object's pods or claims are kept out.
struct Stop {
    part: Part,
    count: u64,
    outcome: Outcome,
    code: &'static str,
    reason: String,
    /// The first of them, if it stands at the gate.
    pod: Option<Uid>,
}

/// How one object has fared.
#[derive(Default)]
struct Score {
    pods: Share,
    claims: Share,
    stops: Vec<Stop>,
    audited: Vec<Stop>,
    /// One of its claims is left to a default storage class that is not known.
    classless: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effort {
    /// A replica that no quota charges stands for all the others.
    Least,
    /// Every pod is made, and the API server refuses none for a quota.
    EveryPod,
}

struct Trial<'a> {
    world: &'a mut World,
    effort: Effort,
    counters: Counters,
    /// The world holds a cluster's objects, so a claim that it lacks does not exist.
    live: bool,
    /// It has all of a cluster's storage classes.
    complete: bool,
    scores: Vec<Score>,
    /// The plan behind each pod and claim.
    origins: HashMap<Uid, usize>,
    refused_claims: HashSet<Key>,
    /// The VMs that have a claim for their state, whose name is generated.
    stateful: HashSet<Key>,
    /// Each pod that waited while its group might still have got more members, with its plan.
    gathering: Vec<(usize, Stop)>,
    serial: u64,
    warnings: &'a mut Vec<Warning>,
}

impl Stop {
    fn refused(part: Part, Refusal { code, reason }: Refusal) -> Self {
        Self { part, count: 1, outcome: Outcome::Refused, code, reason, pod: None }
    }

    fn file_in(self, stops: &mut Vec<Self>) {
        match stops.iter_mut().find(|stop| (stop.part, stop.outcome, stop.code) == (self.part, self.outcome, self.code))
        {
            Some(same) => same.count += self.count,
            None => stops.push(self),
        }
    }
}

fn exceeded(short: &Shortfall) -> Refusal {
    Refusal { code: EXCEEDED, reason: short.to_string() }
}

pub(super) fn run(
    world: &mut World,
    plans: &[Plan<'_>],
    existing: Option<&Existing>,
    effort: Effort,
    warnings: &mut Vec<Warning>,
) -> Result<Report, BadInput> {
    let adopt = |plan| existing.map(|existing| running::adopt(world, plan, existing)).unwrap_or_default();
    let running: Vec<_> = plans.iter().map(adopt).collect();
    // What waits already is ahead in line.
    world.release();
    let claims = world.objects().filter_map(|(_, uid)| world.engine().volumes.claim(uid));
    let mut trial = Trial {
        counters: if effort == Effort::Least { Counters::new(world, existing, warnings) } else { Counters::default() },
        stateful: claims.filter_map(|claim| Some((claim.id.namespace.clone(), claim.state_for.clone()?))).collect(),
        world,
        effort,
        live: existing.is_some(),
        complete: existing.is_some_and(|existing| existing.complete),
        scores: plans.iter().map(|_| Score::default()).collect(),
        origins: HashMap::new(),
        refused_claims: HashSet::new(),
        gathering: Vec::new(),
        serial: 0,
        warnings,
    };
    // A claim as it is written, or was read from a cluster, says more than a template for it.
    let (claims, others): (Vec<_>, Vec<_>) =
        plans.iter().enumerate().partition(|(_, plan)| plan.id().kind == "PersistentVolumeClaim");
    for (index, plan) in claims.into_iter().chain(others) {
        trial.create(
            index,
            plan,
            existing.and_then(|existing| existing.counted.get(plan.id())).unwrap_or(&plan.counts),
        );
    }
    for (index, (plan, running)) in plans.iter().zip(running).enumerate() {
        trial.start(index, plan, running)?;
    }
    trial.score_groups();
    trial.score_evictions();
    trial.warn_of_split_quotas(plans);
    trial.warn_of_autoscalers(plans);
    Ok(trial.report(plans))
}

impl Trial<'_> {
    fn new_id(&mut self, plan: usize, namespace: &Name, name: Name) -> ObjectRef {
        self.serial += 1;
        let (uid, version) = (Uid::from_bits(self.serial.into()), Version(FIRST_VERSION + 2 * self.serial));
        self.origins.insert(uid, plan);
        ObjectRef { namespace: namespace.clone(), name, uid, version }
    }

    /// A pod of the input that has had to make way for another waits again.
    fn score_evictions(&mut self) {
        let (own, others): (Vec<_>, Vec<_>) =
            self.world.evicted().iter().partition(|pod| self.origins.contains_key(&pod.uid));
        for plan in own.iter().filter_map(|pod| self.origins.get(&pod.uid)) {
            let reason = "it is reclaimable, and other work of the input takes its room back".into();
            let (score, part, outcome) = (&mut self.scores[*plan], Part::Pod, Outcome::Waits);
            score.pods.admitted = score.pods.admitted.saturating_sub(1);
            Stop { part, count: 1, outcome, code: RECLAIMED, reason, pod: None }.file_in(&mut score.stops);
        }
        let others = list(others.iter().map(|pod| format!("{}/{}", pod.namespace, pod.name)), ", ");
        self.warnings
            .extend(others.map(|pods| Warning::general(format!("these reclaimable pods would be evicted: {pods}"))));
    }

    /// Has the API server count something, unless it would refuse it.
    fn count(&mut self, plan: usize, part: Part, item: Item<'_>) -> Result<(), Refusal> {
        if let Some(short) = self.counters.shortfall(item, false) {
            return Err(exceeded(&short));
        }
        if let Some(short) = self.counters.shortfall(item, true) {
            Stop::refused(part, exceeded(&short)).file_in(&mut self.scores[plan].audited);
        }
        self.counters.charge(item);
        Ok(())
    }

    /// The object itself, and the claims that it makes at once.
    fn create(&mut self, index: usize, plan: &Plan<'_>, counts: &Usage) {
        let item = Item { namespace: &plan.id().namespace, scopes: None, usage: counts };
        let outcome = self.count(index, Part::Object, item);
        self.scores[index].claims.wanted = plan.claims.len() as u64;
        if let Err(refusal) = outcome {
            self.refused_claims.extend(plan.claims.iter().map(|claim| claim.facts.key()));
            return self.scores[index].stops.push(Stop::refused(Part::Object, refusal));
        }
        let may_grow = plan.id().kind == "PersistentVolumeClaim";
        for claim in &plan.claims {
            let mut facts = claim.facts.clone();
            if plan.document.generated && may_grow {
                facts.id.name = format!("{}~{index}", facts.id.name).into();
            }
            match self.claim(index, claim, facts, may_grow) {
                Ok(()) => self.scores[index].claims.admitted += 1,
                Err(refusal) => Stop::refused(Part::Claim, refusal).file_in(&mut self.scores[index].stops),
            }
        }
    }

    /// Makes a claim unless it exists. A claim cannot wait.
    fn claim(&mut self, plan: usize, new: &NewClaim, mut claim: Claim, may_grow: bool) -> Result<(), Refusal> {
        let (key, engine) = (claim.key(), self.world.engine());
        let state = claim.state_for.clone().map(|vm| (key.0.clone(), vm));
        let before = engine.volumes.claim_named(&key).cloned();
        match &before {
            Some(before) if may_grow && claim.size > before.size => {
                claim = Claim { size: claim.size, ..before.clone() }
            }
            Some(before) => {
                self.origins.entry(before.id.uid).or_insert(plan);
                return Ok(());
            }
            None if state.as_ref().is_some_and(|vm| self.stateful.contains(vm)) => return Ok(()),
            None => claim.created = engine.now.wall,
        }
        let charge = Charge { scopes: claim.scopes.clone(), usage: claim.price() };
        let short = engine.ledger.shortfall(&key.0, Some(&Account::Claim(key.1.clone())), &charge);
        let added = charge.usage.excess_over(&before.as_ref().map(Claim::price).unwrap_or_default());
        let outcome = match new.refusal.clone().or(short.as_ref().map(exceeded)) {
            Some(refusal) => Err(refusal),
            None => {
                self.count(plan, Part::Claim, Item { namespace: &key.0, scopes: Some(&charge.scopes), usage: &added })
            }
        };
        if let Err(Refusal { code, reason }) = outcome {
            let reason = format!("claim {:?}: {reason}", key.1);
            self.refused_claims.insert(key);
            return Err(Refusal { code, reason });
        }
        self.scores[plan].classless |=
            before.is_none() && !self.complete && claim.class.is_none() && claim.volume.is_none();
        let id = self.new_id(plan, &key.0, key.1.clone());
        claim.id = ObjectRef { uid: before.map_or(id.uid, |before| before.id.uid), ..id };
        self.stateful.extend(state);
        self.world.engine_mut().apply(claim);
        Ok(())
    }
}
