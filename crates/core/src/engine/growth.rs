//! A running VM's CPU or memory hotplug is paid for, or refused, when KubeVirt writes it to the VMI.
//!
//! Were it left to the gate, the target that waits there would take one of KubeVirt's few migration slots.

use super::offers::Offer;
use super::{Action, Answer, Engine, Kind, Notice};
use crate::ids::ObjectRef;
use crate::ledger::{Account, Charge};
use crate::price::Verdict;
use crate::price::guest::Vmi;
use crate::price::vm::Quote;
use crate::reason::Reason;
use crate::{Uid, Usage};
use std::time::Duration;

const RESUME_EVERY: Duration = Duration::from_secs(1);

/// A VMI as an update would leave it, under its old version.
#[derive(Clone, Debug)]
pub struct Growth {
    pub id: ObjectRef,
    pub vmi: Vmi,
}

impl Engine {
    /// The account of the launcher that the VM runs in, or will, with all that it would then pay.
    pub(super) fn offer_growth(&self, Growth { id, vmi }: &Growth) -> Offer {
        let priced = || {
            let entry = self.vms.entries.get(&(id.namespace.clone(), id.uid))?;
            let known = entry.vmi.as_ref().filter(|_| self.settings.mode.prices_vms_whole())?;
            let grown =
                Vmi { as_created: known.as_created, accepted: Some(vmi.wanted(&Usage::default())), ..vmi.clone() };
            let (before, after) = (self.quotes_with(entry, Some(known)), self.quotes_with(entry, Some(&grown)));
            let first = self.pod(after.first()?.pod)?;
            let total = |quotes: &[Quote], counts: &dyn Fn(Uid) -> bool| {
                quotes.iter().filter(|quote| counts(quote.pod)).fold(Usage::default(), |total, quote| {
                    match &quote.verdict {
                        Verdict::Priced(price) => total.plus(price),
                        Verdict::Held(_) => total,
                    }
                })
            };
            let is_charged = |uid| !self.is_waiting(uid);
            let increase =
                total(&after, &|uid| is_charged(uid) || uid == first.id.uid).excess_over(&total(&before, &is_charged));
            let account = Account::Pod(first.id.name.clone());
            let paid = self.ledger.paid(&id.namespace, &account, first.id.uid)?;
            Some((account, Charge { traits: paid.traits.clone(), usage: paid.usage.plus(&increase) }))
        };
        // A launcher that has yet to come is priced at the gate.
        let (account, charge) = priced().unwrap_or((Account::Vm(id.uid), Charge::default()));
        Offer::plain(account, charge)
    }

    /// KubeVirt tries a refused growth again after up to 1,000 s, or when the VMI changes. So the VMI gets a note of
    /// what is lacking, which outlasts this leader and is removed when that fits.
    pub(super) fn defer_growth(&mut self, growth: &Growth, answer: &Answer) {
        let (Offer { account, charge, .. }, id) = (self.offer_growth(growth), &growth.id);
        let held = self.ledger.charges(&id.namespace, &account).iter();
        let lacking =
            charge.usage.excess_over(&held.fold(Usage::default(), |most, (_, held)| most.larger(&held.usage)));
        let noted = self
            .vms
            .entries
            .get(&(id.namespace.clone(), id.uid))
            .and_then(|entry| entry.vmi.as_ref()?.deferred.as_ref());
        if noted != Some(&lacking) {
            self.actions.push(Action::DeferGrowth(id.clone(), Some(lacking)));
        }
        let short = self.ledger.shortfall(&id.namespace, Some(&account), &charge, |sum| sum.committed);
        if let Some(reason) = short.filter(|_| matches!(answer, Answer::Exceeded(_))).map(Reason::Exceeded) {
            let vm = self.disks.vm_named(&(id.namespace.clone(), id.name.clone()));
            let (kind, uid) = vm.map_or((Kind::Vmi, id.uid), |vm| (Kind::Vm, vm.uid));
            let message = format!("the VM keeps its size until there is room to grow: {reason}");
            let notice = Notice::once(kind, ObjectRef { uid, ..id.clone() }, reason.code(), message);
            self.actions.push(Action::Notice(Notice { gist: reason.gist(), ..notice }));
        }
    }

    pub(super) fn resume_growths(&mut self) {
        if self.vms.deferred.is_empty() || self.term.next_resumption > self.now.steady {
            return;
        }
        self.term.next_resumption = self.now.steady + RESUME_EVERY;
        let fits = |key| {
            let entry = self.vms.entries.get(key)?;
            let launcher = self.quotes_with(entry, entry.vmi.as_ref()).first().and_then(|quote| self.pod(quote.pod));
            let traits = launcher.map(|pod| pod.traits.clone()).unwrap_or_default();
            let charge = Charge { traits, usage: entry.vmi.as_ref()?.deferred.clone()? };
            let lacks =
                self.is_gated(&key.0) && self.ledger.shortfall(&key.0, None, &charge, |sum| sum.committed).is_some();
            (!lacks).then(|| Action::DeferGrowth(entry.id.clone(), None))
        };
        let resumed: Vec<Action> = self.vms.deferred.iter().filter_map(fits).collect();
        self.actions.extend(resumed);
    }
}
