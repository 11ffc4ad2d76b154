//! Random trees and histories, against a slow model that shares no arithmetic with the engine.

use super::*;
use crate::support::seeds;
use fastrand::Rng;
use tollgate_core::Resource;

const RESOURCES: [&str; 2] = ["cpu", "memory"];

struct Team {
    name: String,
    parent: Option<usize>,
    hard: [Option<i64>; 2],
    guaranteed: [i64; 2],
}

struct Model(Vec<Team>);

fn takes(pod: &Pod, resource: usize) -> i64 {
    pod.plain.get(&Resource::named(RESOURCES[resource])).ceil()
}

impl Model {
    fn random(rng: &mut Rng) -> Self {
        let pool = [rng.i64(4..16), rng.i64(4..16)];
        let root = Team { name: "t0".into(), parent: None, hard: pool.map(Some), guaranteed: [0; 2] };
        let (mut teams, mut left) = (vec![root], vec![pool]);
        for index in 1..rng.usize(3..8) {
            let parent = if rng.bool() { 0 } else { rng.usize(..index) };
            let guaranteed = left[parent].map(|left| rng.i64(0..=left));
            (0..2).for_each(|resource| left[parent][resource] -= guaranteed[resource]);
            left.push(guaranteed);
            let hard = guaranteed.map(|least| (rng.u8(..4) == 0).then(|| least + rng.i64(0..4)));
            teams.push(Team { name: format!("t{index}"), parent: Some(parent), hard, guaranteed });
        }
        Self(teams)
    }

    fn campus(&self, rng: &mut Rng) -> Campus {
        let mut campus = Campus::new([]);
        let listed = |amounts: [Option<i64>; 2]| {
            limits(&Vec::from_iter(RESOURCES.into_iter().zip(amounts).filter_map(|(name, units)| Some((name, units?)))))
        };
        let mut order = Vec::from_iter(0..self.0.len());
        rng.shuffle(&mut order);
        for (index, team) in order.into_iter().map(|index| (index, &self.0[index])) {
            let labels = Vec::from_iter(self.path(index).map(|above| self.0[above].name.as_str()).chain([GATED]));
            campus.apply(namespace(&team.name, &labels));
            let mut node = node(&team.name, "", 0);
            node.parent = team.parent.map(|parent| self.0[parent].name.as_str().into());
            (node.quota.limits, node.guaranteed) = (listed(team.hard), listed(team.guaranteed.map(Some)));
            campus.set(Node { weight: rng.u32(1..4), ..node });
        }
        campus
    }

    fn path(&self, team: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(team), |team| self.0[*team].parent)
    }

    fn team_of(&self, pod: &Pod) -> usize {
        self.0.iter().position(|team| team.name == pod.id.namespace).unwrap()
    }

    fn used(&self, pods: &[&Pod], team: usize, resource: usize) -> i64 {
        let below = pods.iter().filter(|pod| self.path(self.team_of(pod)).any(|above| above == team));
        below.map(|pod| takes(pod, resource)).sum()
    }

    fn stake(&self, pods: &[&Pod], team: usize, resource: usize) -> i64 {
        let children = (0..self.0.len()).filter(|child| self.0[*child].parent == Some(team));
        let own = pods.iter().filter(|pod| self.team_of(pod) == team && !pod.scopes.reclaimable);
        let parts = children.map(|child| self.stake(pods, child, resource)).chain(own.map(|pod| takes(pod, resource)));
        parts.sum::<i64>().max(self.0[team].guaranteed[resource])
    }

    fn allows(&self, pods: &[&Pod]) -> bool {
        let is_within = |team: usize, resource: usize| {
            let most = self.used(pods, team, resource).max(self.stake(pods, team, resource));
            self.0[team].hard[resource].is_none_or(|hard| most <= hard)
        };
        (0..self.0.len()).all(|team| is_within(team, 0) && is_within(team, 1))
    }

    /// Whether the last of these is within its team's guarantee.
    fn guarantees(&self, pods: &[&Pod]) -> bool {
        let (pod, team) = pods.last().map(|pod| (pod, self.team_of(pod))).unwrap();
        let measure = if pod.scopes.reclaimable { Self::used } else { Self::stake };
        let is_within = |resource| measure(self, pods, team, resource) <= self.0[team].guaranteed[resource];
        // Ordinary work is never evicted, so a child's stays even where it is beyond the child's guarantee.
        (0..2).all(|resource| takes(pod, resource) == 0 || is_within(resource))
            && (0..2).all(|resource| {
                takes(pod, resource) == 0 || self.stake(pods, team, resource) <= self.0[team].guaranteed[resource]
            })
    }
}

fn running(campus: &Campus) -> Vec<&Pod> {
    campus.pods.values().filter(|pod| pod.gate == Gate::Open).collect()
}

/// Goes on until all is still, with controllers that make each victim again. Returns how many it has judged.
fn settle(model: &Model, campus: &mut Campus) -> Result<usize, String> {
    let mut judged = 0;
    for _ in 0..40 {
        campus.notices.clear();
        campus.releases();
        campus.releases();
        let (now, victims) = (running(campus), campus.leaving());
        if !model.allows(&now) {
            return Err("a limit is passed".into());
        }
        if victims.is_empty() {
            let is_wronged = |pod: &&Pod| {
                let with = [&now[..], &[*pod]].concat();
                model.allows(&with) || model.guarantees(&with)
            };
            let wronged = campus.pods.values().filter(|pod| pod.gate != Gate::Open).find(is_wronged);
            return wronged
                .map_or(Ok(judged), |pod| Err(format!("{} waits: {}", pod.id.name, campus.why(&pod.id.name))));
        }
        let told = campus.notices.iter().filter(|it| it.code == "TakingRoomBack" && it.message.contains("eviction of"));
        let mut claimants = Vec::from_iter(told.map(|notice| &campus.pods[notice.object.name.as_str()]));
        claimants.dedup_by_key(|pod| pod.id.uid);
        if let [claimant] = claimants[..] {
            let staying = Vec::from_iter(now.iter().copied().filter(|pod| pod.life == Life::Active).chain([claimant]));
            if !model.allows(&staying) {
                return Err(format!("{victims:?} make too little room for {}", claimant.id.name));
            }
            if let Some(name) =
                victims.iter().find(|name| model.allows(&[&staying[..], &[&campus.pods[*name]]].concat()))
            {
                return Err(format!("{name} could have stayed beside {}", claimant.id.name));
            }
            judged += victims.len();
        }
        for name in victims {
            let old = campus.pods[&name].clone();
            campus.delete(&name);
            campus.create(&format!("{name}x"), Pod { plain: old.plain, priority: old.priority, ..reclaimable(0) });
        }
    }
    Err("the evictions never end".into())
}

#[test]
fn limits_hold_guarantees_are_reached_and_no_victim_could_have_stayed() {
    let mut judged = 0;
    for seed in seeds(300) {
        let mut rng = Rng::with_seed(seed);
        let model = Model::random(&mut rng);
        let mut campus = model.campus(&mut rng);
        for step in 0..25 {
            match (rng.u8(..12), rng.choice(campus.pods.keys()).cloned()) {
                (0..3, Some(name)) => campus.delete(&name),
                (3, _) => campus.fail_over(),
                _ => {
                    let plain = usage(&[("cpu", rng.i64(1..5)), ("memory", rng.i64(0..4) * (seed % 2) as i64)]);
                    let kind = if rng.u8(..3) == 0 { ordinary(0) } else { reclaimable(0) };
                    let name = format!("t{}-{step}", rng.usize(..model.0.len()));
                    campus.create(&name, Pod { plain, priority: rng.i32(0..2), ..kind });
                }
            }
            judged += settle(&model, &mut campus).unwrap_or_else(|fault| {
                let teams = Vec::from_iter(model.0.iter().map(|it| (&it.name, it.parent, it.hard, it.guaranteed)));
                let pod = |it: &Pod| (it.id.name.clone(), it.scopes.reclaimable, takes(it, 0), takes(it, 1), it.life);
                let pods = Vec::from_iter(running(&campus).into_iter().map(pod));
                let all = Vec::from_iter(campus.pods.values().filter(|it| it.gate != Gate::Open).map(pod));
                panic!("seed {seed}, step {step}: {fault}\n{teams:?}\nrunning {pods:?}\nwaiting {all:?}")
            });
        }
    }
    assert!(judged > 100, "only {judged} evictions were judged");
}
