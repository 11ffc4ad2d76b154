//! Searches the line for workloads that may take room back, and makes their claims.

use super::rights::{Right, Shift};
use super::victims::{Candidate, Candidates, Deficit, Loss};
use super::{Claim, Reclaims, Scene};
use crate::action::{Action, ActionKind, Notice};
use crate::limits::fit::are_reclaimable;
use crate::limits::ledger::{Account, Charge, Ledger};
use crate::object::pod::{Life, Pod};
use crate::reason::{RECLAIMED, Reason};
use crate::text::list;
use crate::{Amount, Name, Time, Uid, Usage};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// A search ends once it has looked at so many entries and candidates, so that it never delays a webhook for long.
const VISITS_PER_SEARCH: usize = 30_000;
const PAUSE: Duration = Duration::from_millis(50);
const PAUSE_PER_VISIT: Duration = Duration::from_micros(5);

struct Search {
    shift: Shift,
    /// Found only once somebody has a right to them.
    candidates: Option<Candidates>,
    /// The last wish that could not be met. Siblings are mostly alike.
    refused: Option<(Name, Vec<Charge>)>,
}

/// What a workload lacks once the claims before it are met, unless no eviction could make that good.
fn deficits(
    namespace: &str,
    wish: (&[Charge], &[Charge]),
    rights: &[Right],
    ledger: &Ledger,
    shift: &Shift,
) -> Option<Vec<Deficit>> {
    let mut deficits = Vec::new();
    for (quota, short) in ledger.shortfalls_of_all(namespace, wish, |quota, resource| shift.get(quota, resource)) {
        for lack in short.lacks {
            let (resource, amount) = (lack.resource, lack.used + lack.requested - lack.hard);
            let own = rights.iter().filter_map(|right| ledger.stakes().get(right.own_node()?)?.share(&resource));
            let has_own = own.map(|share| share.own.committed - share.own.ordinary).any(|own| own > Amount::ZERO);
            let is_promised = rights.iter().any(|right| right.is_promised(quota, &resource, ledger.stakes()));
            let entitles = |right: &Right| match is_promised {
                true => right.guarantor(quota, &resource).is_some(),
                false => right.guaranteed().next().is_some() && resource.is_lendable(),
            };
            if !lack.promised.is_zero() || !(has_own || rights.iter().any(entitles)) {
                return None;
            }
            deficits.push(Deficit { quota, resource, amount, is_promised });
        }
    }
    // A namespace's own quota gives no right to evict.
    let is_in_tree = |deficit: &Deficit| rights.iter().any(|right| right.is_under(deficit.quota));
    (deficits.is_empty() || deficits.iter().any(is_in_tree)).then_some(deficits)
}

/// What each charge needs besides the room that is kept.
fn parts(namespace: &str, wish: &[Charge], kept: &[Charge], ledger: &Ledger) -> Vec<(Charge, Usage)> {
    let kept = kept.iter().fold(Usage::default(), |sum, it| sum.plus(&it.usage));
    let part = |charge: &Charge| {
        let Charge { scopes, usage } = ledger.limited_part(namespace, charge);
        (Charge { scopes, usage: usage.excess_over(&kept) }, Usage::default())
    };
    wish.iter().map(part).collect()
}

/// Who needs what, and by which right. It names no workload, since another tenant reads it too.
fn need(deficits: &[Deficit], rights: &[Right], ledger: &Ledger) -> String {
    let mut lacking: BTreeMap<_, Amount> = BTreeMap::new();
    for Deficit { resource, amount, .. } in deficits {
        lacking.entry(resource).and_modify(|most| *most = (*most).max(*amount)).or_insert(*amount);
    }
    let lacking = list(lacking.iter().map(|(resource, amount)| format!("{resource}={}", resource.show(*amount))), ",");
    let guarantor = deficits.iter().find_map(|it| {
        rights.iter().find_map(|right| {
            right.guarantor(it.quota, if it.is_promised { &it.resource } else { right.guaranteed().next()? })
        })
    });
    let name = |node| ledger.stakes().get(node).map_or("", |branch| branch.name.as_str());
    let ground = match (guarantor, rights.iter().find_map(Right::own_node)) {
        (Some(node), _) => format!("within the guarantee of {}", name(node)),
        (None, own) => format!("as ordinary work of {}", own.map_or("", name)),
    };
    format!("needs {} more, {ground}", lacking.unwrap_or_default())
}

fn words(need: &str, victims: &[&Candidate], due: Option<Time>, ledger: &Ledger) -> String {
    let nodes = victims.iter().flat_map(|victim| ledger.nodes_of(&victim.namespace));
    let nodes: BTreeSet<_> = nodes.filter_map(|node| Some(&ledger.stakes().get(*node)?.name)).collect();
    let (nodes, count) = (list(nodes, ", ").unwrap_or_default(), victims.iter().map(|it| it.pods.len()).sum::<usize>());
    let pods = format!("{count} reclaimable pod{} of {nodes}", if count == 1 { "" } else { "s" });
    match due {
        _ if count == 0 => "it starts once the room that is being taken back for it is free".into(),
        Some(due) => {
            format!("it {need}; {pods} will be evicted at {}, after the minimum run", jiff::Timestamp::from(due))
        }
        None => format!("it {need}, and starts after the eviction of {pods}"),
    }
}

impl Reclaims {
    /// Makes the former claims anew and then, if it is to look at `all`, those of the others in line.
    pub(super) fn search(&mut self, all: bool, scene: &mut Scene<'_>, actions: &mut Vec<Action>) {
        let mut search = Search { shift: self.shift(scene), candidates: None, refused: None };
        for entry in std::mem::take(&mut self.former) {
            self.consider(entry, true, &mut search, scene, actions);
        }
        if all {
            let from = self.resume.take();
            let has_any = !scene.pods.started.is_empty() || scene.workloads.reclaimable_keeps().next().is_some();
            let mut line: Vec<_> = scene.scheduler.in_trees().filter(|rank| has_any && Some(*rank) >= from).collect();
            line.sort_unstable();
            let mut visits = 0;
            for (count, rank) in line.into_iter().enumerate() {
                if visits > VISITS_PER_SEARCH {
                    self.resume = Some(rank);
                    break;
                }
                self.consider(rank.uid(), false, &mut search, scene, actions);
                visits = 3 * count + search.candidates.as_ref().map_or(0, |candidates| candidates.visits);
            }
            self.next_search = scene.now.steady + PAUSE + PAUSE_PER_VISIT * u32::try_from(visits).unwrap_or(u32::MAX);
            self.unsearched = from.is_some() || self.resume.is_some();
            let unneeded = scene.pods.marked.iter().filter(|pod| self.resume.is_none() && !self.is_victim(**pod));
            let running = unneeded.filter_map(|pod| scene.pods.get(*pod)).filter(|pod| pod.life == Life::Active);
            actions.extend(running.map(|pod| Action::Spare(pod.id.clone())));
        }
    }

    fn shift(&self, scene: &Scene<'_>) -> Shift {
        let (mut shift, ledger) = (Shift::default(), scene.limits.ledger());
        for claim in self.claims.values() {
            claim.lacking().for_each(|charge| shift.add(&claim.namespace, &charge, 1, ledger));
        }
        for Pod { id, .. } in self.victims.keys().filter_map(|pod| scene.pods.get(*pod)) {
            let paid = ledger.paid(&id.namespace, &Account::Pod(id.name.clone()), id.uid);
            paid.into_iter().for_each(|charge| shift.add(&id.namespace, charge, -1, ledger));
        }
        // A victim's devices come free a moment after it has gone.
        scene.devices.idle().for_each(|(namespace, charge)| shift.add(namespace, charge, -1, ledger));
        let mut by_namespace: BTreeMap<&Name, Vec<Uid>> = BTreeMap::new();
        for Pod { id, .. } in self.victims.keys().filter_map(|pod| scene.pods.get(*pod)) {
            by_namespace.entry(&id.namespace).or_default().push(id.uid);
        }
        for (namespace, pods) in by_namespace {
            scene.devices.freed_by(namespace, &pods, ledger).iter().for_each(|it| shift.add(namespace, it, -1, ledger));
        }
        shift
    }

    /// One that fits takes its ordinary turn, unless it has had a claim.
    fn consider(
        &mut self,
        entry: Uid,
        had_claim: bool,
        search: &mut Search,
        scene: &mut Scene<'_>,
        actions: &mut Vec<Action>,
    ) -> Option<()> {
        let (pod, ledger) =
            (scene.pods.get(entry).filter(|_| !self.claims.contains_key(&entry))?, scene.limits.ledger());
        let (namespace, [wish, kept]) = (&pod.id.namespace, scene.wish(entry)?);
        if search.refused.as_ref().is_some_and(|refused| (&refused.0, &refused.1) == (namespace, &wish))
            && kept.is_empty()
        {
            return None;
        }
        search.refused = Some((namespace.clone(), wish.clone())).filter(|_| kept.is_empty());
        let parts = parts(namespace, &wish, &kept, ledger);
        let usage = parts.iter().fold(Usage::default(), |sum, (part, _)| sum.plus(&part.usage));
        let right = |node: &_| Right::of(*node, &usage, !are_reclaimable(&wish), ledger, &search.shift);
        let rights: Vec<_> = ledger.nodes_of(namespace).iter().filter_map(right).collect();
        let fits = ledger.shortfall_of_all(namespace, &wish, &kept).is_none();
        if rights.is_empty() || (fits && !had_claim) {
            return None;
        }
        let deficits =
            if fits { Vec::new() } else { deficits(namespace, (&wish, &kept), &rights, ledger, &search.shift)? };
        // What other claims' victims leave over goes by the same right as a victim of its own.
        if deficits.is_empty() && !fits {
            self::deficits(namespace, (&wish, &kept), &rights, ledger, &Shift::default())?;
        }
        let candidates = search.candidates.get_or_insert_with(|| Candidates::find(scene, |pod| self.is_victim(pod)));
        let victims = candidates.take(&deficits, &rights, ledger, &mut search.shift)?;
        search.refused = None;

        let due = victims.iter().filter(|it| it.loss == Loss::YoungWork).map(|it| it.ripe).max();
        let need = need(&deficits, &rights, ledger);
        let words = words(&need, &victims, due, ledger);
        let pods: Vec<Uid> = victims.iter().flat_map(|it| it.pods.iter().copied()).collect();
        if due.is_none() {
            let begun =
                pods.iter().filter(|victim| self.evictions.begin(**victim, scene)).filter_map(|it| scene.pods.get(*it));
            let told: Vec<_> = begun.filter(|victim| victim.life == Life::Active).collect();
            actions.extend(tell(pod, &told, (&need, &words), scene).map(Action::Notice));
        }
        for victim in victims {
            let Some(keep) = victim.keep else { continue };
            scene.workloads.forfeit(keep, scene.limits.ledger_mut());
            victim.charges.iter().for_each(|it| search.shift.add(&victim.namespace, it, 1, scene.limits.ledger()));
        }
        self.victims.extend(pods.iter().map(|victim| (*victim, entry)));
        let mut claim = Claim { namespace: namespace.clone(), wish, parts, victims: pods, due, words };
        claim.gather(entry, scene.limits.ledger_mut());
        claim.lacking().for_each(|charge| search.shift.add(namespace, &charge, 1, scene.limits.ledger()));
        self.whole.extend(claim.is_whole().then_some(entry));
        self.claims.insert(entry, claim);
        if !had_claim {
            scene.scheduler.want_journal();
        }
        scene.workloads.regrouped(entry, scene.pods);
        Some(())
    }
}

/// The events on both sides of an eviction. They stay, though the claimant may start before they are written.
fn tell(
    claimant: &Pod,
    victims: &[&Pod],
    (need, words): (&str, &str),
    scene: &Scene<'_>,
) -> impl Iterator<Item = Notice> + use<> {
    let reason = Reason::TakingBack(words.into());
    let own = victims.first().map(|_| Notice::once(ActionKind::Pod, claimant.id.clone(), reason.code(), words.into()));
    let mut notices = Vec::from_iter(own);
    for victim in victims {
        let is_neighbour = victim.id.namespace == claimant.id.namespace;
        let who = if is_neighbour { format!("pod {}", claimant.id.name) } else { "a workload".into() };
        let why = format!("its room is taken back, since {who} {need}");
        let owner = scene.workloads.owner_object(victim);
        notices.extend(owner.map(|(kind, owner)| {
            Notice::once(kind, owner, RECLAIMED, format!("pod {} is evicted: {why}", victim.id.name))
        }));
        notices.push(Notice::once(ActionKind::Pod, victim.id.clone(), RECLAIMED, why));
    }
    notices.into_iter()
}
