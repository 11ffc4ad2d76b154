//! Has KubeVirt try a refused CPU or memory hotplug again once it fits.
//!
//! A growth is paid for, or refused, when KubeVirt writes it to the VMI. Were it left to the gate, the target that waits
//! there would take one of KubeVirt's few migration slots. KubeVirt tries a refused one again after up to 1,000 s, or when
//! the VMI changes. So the VMI gets a note of what is lacking, which outlasts this leader and is removed when that fits.

use crate::Usage;
use crate::action::{Action, ActionKind, Notice};
use crate::admission::request::Answer;
use crate::ids::ObjectRef;
use crate::limits::ledger::Charge;
use crate::object::vm::Growth;
use crate::price::offer::Offer;
use crate::reason::Reason;
use crate::view::View;

pub(super) fn defer(growth: &Growth, answer: &Answer, view: &View<'_>, actions: &mut Vec<Action>) {
    let (Offer { account, charge, .. }, id) = (view.prices.offer_growth(growth), &growth.id);
    let held = view.ledger.charges(&id.namespace, &account).iter();
    let lacking = charge.usage.excess_over(&held.fold(Usage::default(), |most, (_, held)| most.larger(&held.usage)));
    let noted = view.prices.vms.entry(&id.namespace, id.uid).and_then(|entry| entry.vmi.as_ref()?.deferred.as_ref());
    if noted != Some(&lacking) {
        actions.push(Action::DeferGrowth(id.clone(), Some(lacking)));
    }
    let short = view.ledger.shortfall(&id.namespace, Some(&account), &charge);
    if let Some(reason) = short.filter(|_| matches!(answer, Answer::Exceeded(_))).map(Reason::Exceeded) {
        let vm = view.volumes.vm_named(&(id.namespace.clone(), id.name.clone()));
        let (kind, uid) = vm.map_or((ActionKind::Vmi, id.uid), |vm| (ActionKind::Vm, vm.uid));
        let message = format!("the VM keeps its size until there is room to grow: {reason}");
        let notice = Notice::once(kind, ObjectRef { uid, ..id.clone() }, reason.code(), message);
        actions.push(Action::Notice(Notice { gist: reason.gist(), ..notice }));
    }
}

pub(super) fn resume(view: &View<'_>, actions: &mut Vec<Action>) {
    actions.extend(view.prices.vms.deferred().filter_map(|entry| {
        let scopes = view.prices.own().first_launcher(entry).map(|pod| pod.scopes.clone()).unwrap_or_default();
        let (namespace, charge) =
            (&entry.id.namespace, Charge { scopes, usage: entry.vmi.as_ref()?.deferred.clone()? });
        let lacks = view.limits.is_gated(namespace) && view.ledger.shortfall(namespace, None, &charge).is_some();
        (!lacks).then(|| Action::DeferGrowth(entry.id.clone(), None))
    }));
}
