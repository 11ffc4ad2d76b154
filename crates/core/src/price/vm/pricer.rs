//! Prices a pod by what it is: a VM's launcher together with the others, and any other pod alone.

use super::index::{Entry, Vms};
use super::launchers::{Member, Presence, Quote, Vm};
use crate::limits::ledger::Account;
use crate::object::pod::{Gate, Pod, Role, Standing};
use crate::object::vm::{Growth, Guest, Vmi};
use crate::price::pods::Pods;
use crate::reason::{Reason, Verdict};
use crate::settings::Mode;
use crate::{Name, Time, Uid, Usage};

#[derive(Clone, Copy)]
pub(crate) struct PodPricer<'a> {
    pub vms: &'a Vms,
    pub pods: &'a Pods,
    pub mode: Mode,
    pub wall: Time,
}

impl<'a> PodPricer<'a> {
    fn with_vm<T>(self, entry: &Entry, vmi: Option<&Vmi>, ask: impl FnOnce(Vm<'_>) -> T) -> T {
        let named = (entry.id.namespace.clone(), entry.id.name.clone());
        ask(Vm {
            mode: self.mode,
            kubevirt: self.vms.kubevirt.as_ref(),
            presence: &entry.presence,
            vmi,
            doubted: entry.doubted,
            migrations: &self.vms.migrations_of(&named).collect::<Vec<_>>(),
        })
    }

    fn members(self, entry: &'a Entry) -> impl Iterator<Item = Member<'a>> {
        let pods = entry.pods.iter().filter_map(move |uid| self.pods.get(*uid));
        let unfinished = pods.filter(move |pod| !pod.is_over(self.wall));
        unfinished.map(move |pod| Member { pod, admitted: self.pods.is_admitted(pod) })
    }

    fn quotes_for(self, entry: &Entry, members: &[Member<'_>]) -> Vec<Quote> {
        self.with_vm(entry, entry.vmi.as_ref(), |vm| vm.quote(members))
    }

    /// What a VM's unfinished launchers would cost if this were its VMI. The one that it runs in comes first.
    fn quotes_with(self, entry: &'a Entry, vmi: Option<&Vmi>) -> Vec<Quote> {
        self.with_vm(entry, vmi, |vm| vm.quote(&self.members(entry).collect::<Vec<_>>()))
    }

    /// One for each of a VM's pods.
    pub fn quotes(self, entry: &'a Entry) -> Vec<Quote> {
        let quotes = self.quotes_with(entry, entry.vmi.as_ref());
        let unquoted = entry.pods.iter().filter(|uid| quotes.iter().all(|quote| quote.pod != **uid));
        let rest = unquoted.filter_map(|uid| self.pods.get(*uid)).map(|pod| Quote::plain(pod, self.alone(pod)));
        let rest: Vec<Quote> = rest.collect();
        quotes.into_iter().chain(rest).collect()
    }

    pub fn alone(self, pod: &Pod) -> Verdict {
        match pod.role.as_deref() {
            Some(Role::Malformed(why)) if !self.pods.is_admitted(pod) => Verdict::Held(Reason::Malformed(why.clone())),
            Some(Role::Launcher(_)) => self.stray(pod),
            _ if self.is_free_attachment(pod) => Verdict::Priced(Usage::default()),
            _ => Verdict::Priced(pod.plain.clone()),
        }
    }

    /// KubeVirt alone decides how large and how many they are, and they serve a VM that has paid.
    pub fn is_free_attachment(self, pod: &Pod) -> bool {
        pod.is_attachment() && self.mode.prices_vms_whole()
    }

    /// A launcher that its VM has no place for pays the larger of its two prices, by its own size.
    fn stray(self, pod: &Pod) -> Verdict {
        let mut pod = pod.clone();
        pod.launcher_mut().into_iter().for_each(|launcher| launcher.standing = Standing::Lost);
        let quote = self.quotes_for(&Entry::gone(), &[Member { pod: &pod, admitted: true }]).pop();
        quote.map_or_else(|| Verdict::Priced(pod.plain.clone()), |quote| quote.verdict)
    }

    /// What a pod would cost if it were let in, or if the pod of its uid were changed to it.
    pub fn quote(self, pod: &Pod) -> Verdict {
        let known = self.pods.record(pod.id.uid);
        let vmi = known.and_then(|record| record.vm).or_else(|| Some(pod.launcher()?.vmi));
        let Some(vmi) = vmi else { return self.alone(pod) };
        let unseen = Entry::default();
        let entry = self.vms.entry(&pod.id.namespace, vmi).unwrap_or(&unseen);
        let (mut pod, mut members) = (pod.clone(), Vec::new());
        // A new pod is priced alone: what it would share might be gone before it arrives.
        if let Some(record) = known {
            pod.remember(&record.pod);
            members.extend(self.members(entry).filter(|member| member.pod.id.uid != pod.id.uid));
        }
        members.push(Member { pod: &pod, admitted: known.is_some() });
        let own = self.quotes_for(entry, &members).into_iter().find(|quote| quote.pod == pod.id.uid);
        own.map_or_else(|| self.alone(&pod), |quote| quote.verdict)
    }

    /// The guest that a new launcher holds, if that is all there is to note on it. It is then priced alone, or adds nothing
    /// to the one launcher that its VM has, which is returned too.
    pub fn newcomer(self, entry: &'a Entry, pod: &Pod) -> Option<(Guest, Option<&'a Pod>)> {
        let mut pod = pod.clone();
        pod.launcher_mut()?.admitted = None;
        let other = self.members(entry).filter(|_| self.mode.prices_vms_whole()).collect::<Vec<_>>();
        let source = match other[..] {
            [] => None,
            [Member { pod, .. }] if pod.gate == Gate::Open && pod.launcher()?.standing >= Standing::Resized => {
                Some(pod)
            }
            _ => return None,
        };
        let quote = self.quotes_for(entry, &[&other[..], &[Member { pod: &pod, admitted: false }]].concat()).pop()?;
        let adds_nothing = quote.verdict == Verdict::Priced(Usage::default()) && quote.inherited.is_none();
        (entry.presence == Presence::Live && (source.is_none() || adds_nothing)).then_some((quote.guest?, source))
    }

    /// Whether KubeVirt made this pod for a migration: the target launcher, or an attachment pod of it.
    pub fn is_migration_target(self, pod: &Pod) -> bool {
        let target = match pod.role.as_deref() {
            Some(Role::Attachment { launcher, proven: true }) => self.pods.get(*launcher),
            _ => Some(pod),
        };
        let is_target = |target: &Pod| {
            let launcher = target.launcher().filter(|launcher| launcher.standing >= Standing::Resized)?;
            let entry = self.vms.entry(&pod.id.namespace, launcher.vmi)?;
            let is_source =
                |other: &Pod| other.id.uid != target.id.uid && other.launcher().is_some_and(|it| it.stranger.is_none());
            let has_source = self.members(entry).any(|other| other.admitted && is_source(other.pod));
            Some(has_source && self.with_vm(entry, entry.vmi.as_ref(), |vm| vm.is_migrated_by(launcher)))
        };
        target.and_then(is_target).unwrap_or(false)
    }

    /// The launcher that a VM runs in, or will.
    pub fn first_launcher(self, entry: &'a Entry) -> Option<&'a Pod> {
        self.pods.get(self.quotes_with(entry, entry.vmi.as_ref()).first()?.pod)
    }

    /// That launcher, and what a growth adds to the VM's price. `None` if it has none yet: it is then priced at the gate.
    pub fn growth(self, Growth { id, vmi }: &Growth) -> Option<(&'a Pod, Usage)> {
        let entry = self.vms.entry(&id.namespace, id.uid)?;
        let known = entry.vmi.as_ref().filter(|_| self.mode.prices_vms_whole())?;
        let grown = Vmi { as_created: known.as_created, accepted: Some(vmi.wanted(&Usage::default())), ..vmi.clone() };
        let (before, after) = (self.quotes_with(entry, Some(known)), self.quotes_with(entry, Some(&grown)));
        let first = self.pods.get(after.first()?.pod)?;
        let total = |quotes: &[Quote], counts: &dyn Fn(Uid) -> bool| {
            quotes.iter().filter(|quote| counts(quote.pod)).fold(Usage::default(), |total, quote| {
                match &quote.verdict {
                    Verdict::Priced(price) => total.plus(price),
                    Verdict::Held(_) => total,
                }
            })
        };
        let is_charged = |uid| !self.pods.is_waiting(uid);
        let grown = total(&after, &|uid| is_charged(uid) || uid == first.id.uid);
        Some((first, grown.excess_over(&total(&before, &is_charged))))
    }

    /// The unfinished launchers here that pay both prices, since they have lost their proof or a stranger created them.
    pub fn lost_launchers(self, namespace: &Name) -> impl Iterator<Item = &'a Pod> + use<'a> {
        let is_of_a_vmi = move |pod: &&Pod| {
            pod.launcher().is_some_and(|launcher| launcher.stranger.is_none() || self.vms.name_of(pod).is_some())
        };
        self.vms.lost_in(namespace).filter_map(move |uid| self.pods.get(uid)).filter(is_of_a_vmi)
    }

    /// Where a pod is counted under `count/pods`. A VM is one object, whatever launchers it has.
    pub fn count_account(self, pod: &Pod) -> Account {
        match pod.launcher() {
            Some(launcher) if self.mode.prices_vms_whole() && launcher.stranger.is_none() => Account::Vm(launcher.vmi),
            Some(_) => Account::Vm(pod.id.uid),
            None => Account::Pod(pod.id.name.clone()),
        }
    }
}
