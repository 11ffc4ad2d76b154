//! What a leader does besides giving room away: it explains, marks, and has statuses and finalizers looked at.
//!
//! All of this exists only while the replica leads, and begins anew with each term.

mod claims;
mod growth;
mod owners;
mod waits;

use crate::action::{Action, ActionKind, Awaited, CatchUp, Notice};
use crate::admission::request::{Answer, Call, Object, Request, RetryCause};
use crate::limits::ledger::QuotaId;
use crate::limits::quota::QuotaKey;
use crate::object::pod::Pod;
use crate::object::workload::{GroupSize, Membership};
use crate::price::outbox::News;
use crate::price::vm::index::Entry;
use crate::price::vm::launchers::Presence;
use crate::reason::{GroupWait, Reason, SIZES_DIFFER, Unpriced};
use crate::view::View;
use crate::{Name, Time, Uid};
use claims::ClaimNotices;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;
use waits::Waits;

const RESUME_GROWTH_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub(crate) struct Notices {
    waits: Waits,
    claims: ClaimNotices,
    /// Quotas whose status may be out of date.
    statuses: BTreeSet<QuotaKey>,
    /// The VMIs that the watch is catching up on.
    sought: HashSet<Uid>,
    /// For each running pod that has been told that the calculators fail on it, since when they did.
    failing: HashMap<Uid, Time>,
    next_resumption: Time,
    actions: Vec<Action>,
}

impl Notices {
    /// Starts with what came about before this term.
    pub fn new(view: &View<'_>) -> Self {
        let mut notices = Self::default();
        notices.actions.extend(view.prices.vms.all().filter_map(malformed_vmi));
        view.all_pods().filter(|pod| pod.role.is_some()).for_each(|pod| notices.waits.note(pod.id.uid, view));
        notices.review_all_claims(view);
        notices
    }

    pub fn review_all_claims(&mut self, view: &View<'_>) {
        view.limits.namespaces().for_each(|namespace| self.claims.review_all_in(&namespace.name, view));
    }

    pub fn review_claims_in(&mut self, namespace: &Name, view: &View<'_>) {
        self.claims.review_all_in(namespace, view);
    }

    pub fn forget_claim(&mut self, uid: Uid) {
        self.claims.forget_claim(uid);
    }

    pub fn review_quotas<'a>(&mut self, keys: impl IntoIterator<Item = &'a QuotaKey>) {
        self.statuses.extend(keys.into_iter().filter(|key| !key.is_default()).cloned());
    }

    pub fn review_quotas_in(&mut self, namespace: &str, view: &View<'_>) {
        self.review_quotas(view.limits.quotas_over(namespace).map(|quota| &quota.key));
    }

    pub fn usage_changed(&mut self, id: QuotaId, view: &View<'_>) {
        self.review_quotas(view.ledger.usage(id).map(|usage| &usage.quota.key));
        self.waits.usage_changed(id, view);
    }

    pub fn hear(&mut self, news: News, view: &View<'_>) {
        match news {
            News::Priced(pod, paid) => {
                self.waits.note(pod.uid, view);
                if paid.is_none() {
                    self.failing.remove(&pod.uid);
                }
            }
            News::Regrouped(pod) => self.waits.note(pod, view),
            News::Unschedulable(namespace) => {
                view.ledger.quotas_in(&namespace).for_each(|(id, _)| self.waits.usage_changed(id, view));
            }
            News::OddSize(pod, other) => self.actions.extend(view.pod(pod).and_then(|pod| odd_size(pod, other))),
            News::ClaimUse(key) => self.claims.use_changed(&key, view, &mut self.actions),
            News::Judged(dependent) => self.claims.judged(dependent, view, &mut self.actions),
            News::Unproven(namespace) => self.review_quotas_in(&namespace, view),
            News::VmiMalformed(namespace, vmi) => {
                self.actions.extend(view.prices.vms.entry(&namespace, vmi).and_then(malformed_vmi));
            }
            News::VmiMissing(namespace, vmi) => {
                let catch_up = CatchUp {
                    awaited: Awaited::Vmi(vmi),
                    kind: ActionKind::Vmi,
                    followed: Vec::new(),
                    namespace,
                    names: Vec::new(),
                };
                self.actions.extend(self.sought.insert(vmi).then_some(Action::CatchUp(catch_up)));
            }
            News::CalculationFailed(pod, why, since) => {
                if self.failing.insert(pod.uid, since) != Some(since) {
                    let reason = Reason::Unpriced(Unpriced::Failed(why));
                    let notice = Notice::once(ActionKind::Pod, pod, reason.code(), reason.to_string());
                    self.actions.push(Action::Notice(Notice { gist: reason.gist(), ..notice }));
                }
            }
        }
    }

    pub fn caught_up_on(&mut self, vmi: Uid) {
        self.sought.remove(&vmi);
    }

    pub fn answered(&mut self, request: &Request, answer: &Answer, view: &View<'_>) {
        if let (Object::Vmi(grown), Call::Update) = (&request.object, request.call)
            && !matches!(answer, Answer::Admit | Answer::Retry(RetryCause::NoTicket))
            && !request.dry_run
        {
            growth::defer(grown, answer, view, &mut self.actions);
        }
    }

    pub fn step(&mut self, view: &View<'_>) -> Vec<Action> {
        self.claims.step(view, &mut self.actions);
        if view.scheduler.is_spending() {
            if self.next_resumption <= view.now.steady && view.prices.vms.deferred().next().is_some() {
                self.next_resumption = view.now.steady + RESUME_GROWTH_EVERY;
                growth::resume(view, &mut self.actions);
            }
            self.waits.explain_some(view, &mut self.actions);
        }
        self.actions.extend(std::mem::take(&mut self.statuses).into_iter().map(Action::UpdateStatus));
        std::mem::take(&mut self.actions)
    }
}

fn malformed_vmi(entry: &Entry) -> Option<Action> {
    let Presence::Malformed(why) = &entry.presence else { return None };
    let message =
        format!("Tollgate cannot read this VirtualMachineInstance, so it does not start a launcher for it: {why}");
    Some(Action::Notice(Notice::once(ActionKind::Vmi, entry.id.clone(), "MalformedVMI", message)))
}

fn odd_size(pod: &Pod, other: Option<u32>) -> Option<Action> {
    let Membership { group, size } = pod.membership.as_deref()?;
    let (code, message) = match size {
        GroupSize::Of(size) => {
            let (least, most) = (other?.min(*size), other?.max(*size));
            (SIZES_DIFFER, format!("the pods of its group state sizes from {least} to {most}; the largest counts"))
        }
        GroupSize::Invalid(written) => {
            let reason = Reason::Group { name: group.clone(), size: 0, wait: GroupWait::InvalidSize(written.clone()) };
            (reason.code(), reason.to_string())
        }
    };
    Some(Action::Notice(Notice::once(ActionKind::Pod, pod.id.clone(), code, message)))
}
