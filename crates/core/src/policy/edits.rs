//! Who may change what a price rests on. A discount is earned when an object is created, so it must not be possible to
//! turn the object into something else afterwards.

use crate::limits::Limits;
use crate::limits::require::Omission;
use crate::object::claim::Claim;
use crate::object::pod::{Gate, Life, Pod, RECLAIMABLE};
use std::fmt;

/// Who makes an edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Editor {
    /// The trusted controller that makes such objects.
    Maker,
    /// It removes an owner reference when the owner is deleted and its dependents are to stay.
    GarbageCollector,
    Other,
}

/// A part of a pod that a price can rest on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodField {
    /// An annotation that only Tollgate writes.
    Mark(&'static str),
    Label(&'static str),
    Annotation(&'static str),
    Owners,
    Images,
    Resources,
    EphemeralContainers,
    /// Setting it would move the pod out of a quota's scope.
    Deadline,
    /// The label that lets it borrow, and be evicted.
    Reclaimable,
}

impl fmt::Display for PodField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mark(key) | Self::Annotation(key) => write!(f, "annotation {key}"),
            Self::Label(key) => write!(f, "label {key}"),
            Self::Owners => f.write_str("owner references"),
            Self::Images => f.write_str("images"),
            Self::Resources => f.write_str("resources"),
            Self::EphemeralContainers => f.write_str("ephemeral containers"),
            Self::Reclaimable => write!(f, "label {RECLAIMABLE}"),
            Self::Deadline => f.write_str("activeDeadlineSeconds"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ForbiddenEdit {
    #[error(
        "only Tollgate may lift the scheduling gate {}; the pod's events say why it waits",
        crate::object::pod::GATE
    )]
    Gate,
    #[error("this pod's price rests on its {0}, which only the controller that made it may change")]
    Pod(PodField),
    #[error(
        "this claim's price rests on its proof, owner and labels, which only the controller that made it may change"
    )]
    Claim,
    #[error(
        "the label {RECLAIMABLE} counts only as a pod is created, and cannot be added, changed or removed; change the template"
    )]
    Reclaimable,
}

/// `changed` lists the fields that differ between `old` and `new`.
pub fn check_pod(old: &Pod, new: &Pod, changed: &[PodField], editor: Editor) -> Result<(), ForbiddenEdit> {
    if old.gate != Gate::Open && new.gate == Gate::Open {
        return Err(ForbiddenEdit::Gate);
    }
    if changed.contains(&PodField::Reclaimable) {
        return Err(ForbiddenEdit::Reclaimable);
    }
    let is_discounted = |pod: &Pod| pod.worker().map_or(pod.role.is_some(), |worker| worker.proven);
    let is_sealed = |field: &&PodField| match (field, editor) {
        (_, Editor::Maker) | (PodField::Owners, Editor::GarbageCollector) => false,
        (PodField::Mark(_), _) => true,
        _ => is_discounted(old) || is_discounted(new),
    };
    changed.iter().find(is_sealed).map_or(Ok(()), |field| Err(ForbiddenEdit::Pod(*field)))
}

pub fn check_claim(old: &Claim, new: &Claim, proof_changed: bool, editor: Editor) -> Result<(), ForbiddenEdit> {
    let loses_discount = old.helper.as_ref().is_some_and(|helper| helper.proven)
        && (old.helper != new.helper || old.controller != new.controller);
    match editor {
        Editor::Maker => Ok(()),
        _ if proof_changed => Err(ForbiddenEdit::Claim),
        Editor::Other if loses_discount => Err(ForbiddenEdit::Claim),
        _ => Ok(()),
    }
}

/// Whether an update needs room. A pod at the gate is priced when it is released.
/// `recalculated` says that a sidecar calculator may charge more for it at any new size.
pub fn needs_room(old: &Pod, new: &Pod, recalculated: bool) -> bool {
    let may_cost_more = recalculated || new.scopes != old.scopes || !new.plain.within(&old.plain);
    old.gate == Gate::Open && old.life != Life::Finished && may_cost_more
}

/// What an update newly leaves out. A resize can set a limit to zero, and a deadline can move the pod under another quota.
pub fn new_omission(old: &Pod, new: &Pod, limits: &Limits) -> Option<Omission> {
    let old = limits.omission(old);
    limits
        .omission(new)
        .filter(|new| old.is_none_or(|old| old.quota != new.quota || old.limits.len() < new.limits.len()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::claim::{Helper, Serves};
    use crate::object::pod::{Launcher, Role};

    const EDITORS: [Editor; 3] = [Editor::Maker, Editor::GarbageCollector, Editor::Other];

    fn launcher() -> Pod {
        Pod { role: Some(Box::new(Role::Launcher(Launcher::default()))), ..Pod::default() }
    }

    #[test]
    fn nobody_else_may_remove_the_gate() {
        let (gated, open) = (Pod { gate: Gate::Ours, ..Pod::default() }, Pod::default());
        assert_eq!(EDITORS.map(|editor| check_pod(&gated, &open, &[], editor)), [Err(ForbiddenEdit::Gate); 3]);
    }

    #[test]
    fn a_field_is_sealed_if_a_discount_rests_on_it_before_or_after() {
        let (plain, launcher) = (&Pod::default(), &launcher());
        for (old, new, field, allowed) in [
            (plain, plain, PodField::Images, [true; 3]),
            (plain, plain, PodField::Mark("proof"), [true, false, false]),
            (launcher, plain, PodField::Label("role"), [true, false, false]),
            (plain, launcher, PodField::Label("role"), [true, false, false]),
            (launcher, launcher, PodField::Owners, [true, true, false]),
        ] {
            assert_eq!(EDITORS.map(|editor| check_pod(old, new, &[field], editor).is_ok()), allowed, "{field}");
        }
    }

    #[test]
    fn a_helper_claim_may_be_orphaned_but_not_repurposed() {
        let helper =
            Claim { helper: Some(Helper { serves: Serves::State("vm".into()), proven: true }), ..Claim::default() };
        let allowed = |proof_changed| {
            EDITORS.map(|editor| check_claim(&helper, &Claim::default(), proof_changed, editor).is_ok())
        };
        assert_eq!((allowed(false), allowed(true)), ([true, true, false], [true, false, false]));
    }
}
