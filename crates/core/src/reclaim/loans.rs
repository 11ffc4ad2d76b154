//! Tells a pod that has no claim who has borrowed the room that it lacks, and why they stay.

use super::rights::{Right, Shift, is_audited};
use crate::Usage;
use crate::limits::fit::Shortfall;
use crate::limits::ledger::Ledger;
use crate::object::pod::Pod;
use crate::text::list_up_to;

const MOST_NAMED: usize = 3;

/// It names nodes, and no workload. `None` unless the quota is a node below which others are above their guarantees.
pub(crate) fn describe_loans(pod: &Pod, short: &Shortfall, ledger: &Ledger) -> Option<String> {
    let (stakes, quota) = (ledger.stakes(), ledger.id(&short.quota).filter(|_| short.quota.is_node())?);
    let root = stakes.get(quota)?.root;
    let own =
        *ledger.nodes_of(&pod.id.namespace).iter().find(|own| stakes.get(**own).is_some_and(|it| it.root == root))?;
    let path: Vec<_> = stakes.path(own).collect();
    let below = path.get(..=path.iter().position(|(id, _)| *id == quota)?)?;
    let others = below
        .iter()
        .rev()
        .flat_map(|(_, branch)| &branch.children)
        .filter(|other| path.iter().all(|(id, _)| id != *other));
    let (lack, mut evictable) = (short.lacks.first()?, false);
    let loans = others.filter_map(|other| {
        let branch = stakes.get(*other)?;
        let share = branch.share(&lack.resource)?;
        let borrowed = Some(stakes.borrowed(*other, share)).filter(|borrowed| !borrowed.is_zero())?;
        evictable |= share.sum.committed > share.sum.ordinary;
        Some(format!("{} has borrowed {}={}", branch.name, lack.name, lack.resource.show(borrowed)))
    });
    let loans = list_up_to(MOST_NAMED, loans, ", ")?;
    let usage: Usage = short.lacks.iter().take(1).map(|lack| (lack.resource.clone(), lack.requested)).collect();
    let right = Right::of(own, &usage, !pod.scopes.reclaimable, ledger, &Shift::default());
    let why = match right.and_then(|right| right.guarantor(quota, &lack.resource)) {
        _ if !evictable => "that is ordinary work, which is never evicted".into(),
        None if is_audited(own, ledger) => format!("that stays, since {} is in audit mode", stakes.get(own)?.name),
        None => format!("that stays, since this is beyond the guarantee of {}", stakes.get(own)?.name),
        Some(_) => "that stays unless evicting what is reclaimable lets this fit every quota".into(),
    };
    Some(format!("; {loans}, and {why}"))
}
