//! Prices the pods of one VM together.
//!
//! A VM costs the largest of its launchers, resource by resource. So a migration target pays only
//! what it adds, and the total stands still whichever launcher goes first.

use super::guest::{Guest, Reported, Vmi};
use super::overhead::KubeVirt;
use super::{Mode, Verdict};
use crate::pod::{Launcher, Pod, Role, Standing};
use crate::quota::scope::Traits;
use crate::reason::Reason;
use crate::{Amount, Resource, Uid, Usage};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// What is known of a VM's VMI.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Presence {
    /// The watch may yet deliver it.
    #[default]
    Unseen,
    Live,
    Gone,
    Malformed(String),
}

/// The facts about one VM that its price depends on.
#[derive(Clone, Copy)]
pub struct Vm<'a> {
    pub mode: Mode,
    pub kubevirt: Option<&'a KubeVirt>,
    pub presence: &'a Presence,
    /// The last version that could be read.
    pub vmi: Option<&'a Vmi>,
    /// Figures that the VMI was created with, which count for nothing while they stay.
    pub doubted: Reported,
    /// A migration is under way, or has just ended.
    pub migrating: bool,
}

/// An unfinished launcher or attachment pod.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub pod: &'a Pod,
    /// It is past the gate, or on its way.
    pub admitted: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quote {
    pub pod: Uid,
    pub verdict: Verdict,
    /// For a launcher, the size that it was priced at.
    pub guest: Option<Guest>,
}

/// What admitted pods already pay. Pods in different scopes may be in different quotas, and share nothing.
#[derive(Default)]
struct Paid<'a>(BTreeMap<&'a Traits, Usage>);

impl<'a> Paid<'a> {
    fn excess(&self, pod: &Pod, price: &Usage) -> Usage {
        self.0.get(&pod.traits).map_or_else(|| price.clone(), |paid| price.excess_over(paid))
    }

    fn raise(&mut self, pod: &'a Pod, price: &Usage) {
        let paid = self.0.entry(&pod.traits).or_default();
        *paid = paid.larger(price);
    }
}

impl Vm<'_> {
    pub fn quote(&self, members: &[Member<'_>]) -> Vec<Quote> {
        if self.mode == Mode::IgnoreVmiCalculator {
            let plain = |member: &Member<'_>| Quote {
                pod: member.pod.id.uid,
                verdict: Verdict::Priced(member.pod.plain.clone()),
                // Still recorded at release, for a later change of mode.
                guest: member.pod.launcher().and_then(|launcher| self.guest(member.pod, launcher, false)),
            };
            return members.iter().map(plain).collect();
        }
        let mut quotes = self.launchers(members);
        quotes.extend(attachments(members));
        quotes
    }

    fn launchers(&self, members: &[Member<'_>]) -> Vec<Quote> {
        let mut launchers: Vec<_> =
            members.iter().filter_map(|member| Some((*member, member.pod.launcher()?))).collect();
        let node = self.vmi.and_then(|vmi| vmi.node.as_ref());
        // The source comes first: the newest admitted launcher on the VMI's node, genuine ones preferred.
        launchers.sort_by_cached_key(|(member, launcher)| {
            let elsewhere = node.is_some() && launcher.node.as_ref() != node;
            let genuine = (launcher.standing, self.is_plausible(member.pod, launcher, false));
            (!member.admitted, elsewhere, Reverse(genuine), Reverse((member.pod.created, member.pod.id.uid)))
        });
        let running = launchers.first().filter(|(member, _)| member.admitted);
        let sibling = running.and_then(|(member, launcher)| self.guest(member.pod, launcher, true));

        let source_is_proven = running.is_some_and(|(_, launcher)| launcher.standing >= Standing::Resized);

        let mut paid = Paid::default();
        // A launcher that Tollgate did not see created may be the second of a migration, but never a third.
        let mut benefit_of_doubt = self.migrating;
        let mut quotes = Vec::new();
        for (place, (member, launcher)) in launchers.iter().enumerate() {
            let pod = member.pod;
            let (leads, source) = (place == 0, place == 0 && member.admitted);
            let genuine = match launcher.standing {
                Standing::Proven => true,
                Standing::Unproven | Standing::Resized => {
                    self.is_plausible(pod, launcher, source) && (leads || std::mem::take(&mut benefit_of_doubt))
                }
                Standing::Lost => false,
            };
            let guest = self.guest(pod, launcher, source).or(sibling);
            let verdict = match self.presence {
                Presence::Unseen if !member.admitted && running.is_none() => Verdict::Held(Reason::VmiUnseen),
                Presence::Malformed(why) if !member.admitted && running.is_none() => {
                    Verdict::Held(Reason::VmiMalformed(why.clone()))
                }
                _ if guest.is_none() && launcher.standing == Standing::Unproven => Verdict::Priced(pod.plain.clone()),
                presence => {
                    let mut price = self.as_vm(pod, launcher, guest.unwrap_or_else(|| Guest::filling(&pod.plain)));
                    if *presence != Presence::Live || (source && !genuine) {
                        price = price.larger(&pod.plain);
                    }
                    // A launcher that is no migration target will displace an unproven source, which then pays for itself.
                    let displaces = !member.admitted && launcher.migration.is_none() && !source_is_proven;
                    let due = if displaces { price.clone() } else { paid.excess(pod, &price) };
                    if member.admitted && (genuine || source) {
                        // An impostor's own size must not pay for a real launcher.
                        paid.raise(
                            pod,
                            &if genuine { price } else { self.as_vm(pod, launcher, guest.unwrap_or_default()) },
                        );
                    }
                    Verdict::Priced(if genuine { due } else { due.larger(&pod.plain) })
                }
            };
            quotes.push(Quote { pod: pod.id.uid, verdict, guest });
        }
        quotes
    }

    fn is_plausible(&self, pod: &Pod, launcher: &Launcher, source: bool) -> bool {
        let fits = |(vmi, guest): (&Vmi, Guest)| vmi.could_launch(guest, &pod.plain, self.kubevirt);
        launcher.compute.is_some() && self.vmi.zip(self.guest(pod, launcher, source)).is_some_and(fits)
    }

    /// The size that a launcher holds. It never falls below the one that it was released at.
    fn guest(&self, pod: &Pod, launcher: &Launcher, source: bool) -> Option<Guest> {
        let Some(vmi) = self.vmi else {
            // A lost launcher's stamp may be forged, so it can only raise the size.
            let floor = if launcher.standing == Standing::Lost { Guest::filling(&pod.plain) } else { Guest::default() };
            return launcher.admitted.map(|admitted| admitted.at_least(floor));
        };
        let proven = launcher.standing == Standing::Proven;
        let believed = |figure: Option<Amount>, doubted| figure.filter(|_| figure != doubted);
        // After a restart nothing tells what a VMI once said, so a figure must then also fit the launcher.
        let fits = |overhead: &Amount| *overhead <= vmi.headroom(&pod.plain);
        let annotated = launcher.reported_overhead.filter(|_| proven && !vmi.sets_overhead_annotation);
        let overhead = (annotated.filter(|overhead| vmi.as_created || fits(overhead)))
            .or(believed(vmi.status.overhead, self.doubted.overhead).filter(fits))
            .or_else(|| self.kubevirt.map(|kubevirt| kubevirt.overhead(vmi)));
        let wanted = Guest { overhead, ..vmi.wanted(&pod.plain) };
        // During a hotplug `spec` has grown already, and only `status` tells what the source runs.
        let running = Guest {
            cpu: believed(vmi.status.cpu, self.doubted.cpu).unwrap_or(wanted.cpu),
            memory: believed(vmi.status.memory, self.doubted.memory).unwrap_or(wanted.memory),
            overhead,
        };
        let unstamped = || match source {
            true if vmi.could_launch(running, &pod.plain, self.kubevirt) => running,
            true => running.at_least(wanted),
            false => wanted,
        };
        Some(match launcher.admitted {
            Some(admitted) if launcher.standing == Standing::Lost => admitted.at_least(unstamped()),
            Some(admitted) if source => admitted.at_least(running),
            Some(admitted) if proven => Guest { overhead: admitted.overhead.or(overhead), ..admitted },
            Some(admitted) => admitted.at_least(wanted),
            None => unstamped(),
        })
    }

    fn as_vm(&self, pod: &Pod, launcher: &Launcher, guest: Guest) -> Usage {
        let price = match self.mode {
            Mode::VmiPodUsage | Mode::IgnoreVmiCalculator => return pod.plain.clone(),
            Mode::DedicatedVirtualResources => Usage::from([
                (Resource::VM_CPU, guest.cpu),
                (Resource::VM_MEMORY, guest.memory),
                (Resource::VM_INSTANCES, Amount::ONE),
            ]),
            Mode::VirtualResources => Usage::from([
                (Resource::PODS, Amount::ONE),
                (Resource::CPU, guest.cpu),
                (Resource::CPU_LIMIT, guest.cpu),
                (Resource::MEMORY, guest.memory),
                (Resource::MEMORY_LIMIT, guest.memory),
            ]),
            Mode::GuestEffectiveResources => {
                let overhead = guest.overhead.unwrap_or_default();
                let overhead = Usage::from([(Resource::MEMORY, overhead), (Resource::MEMORY_LIMIT, overhead)]);
                launcher.compute.as_ref().unwrap_or(&pod.plain).excess_over(&overhead)
            }
        };
        price.larger(&pod.plain.only(Resource::is_device))
    }
}

/// Each launcher has attachment pods of its own. The VM pays for the costliest such set.
fn attachments(members: &[Member<'_>]) -> Vec<Quote> {
    let mut pods: Vec<_> = (members.iter())
        .filter_map(|member| match member.pod.role.as_deref() {
            Some(Role::Attachment { launcher, proven }) => Some((*member, *launcher, *proven)),
            _ => None,
        })
        .collect();
    pods.sort_by_key(|(member, _, proven)| (!member.admitted, *proven, member.pod.created, member.pod.id.uid));

    let mut paid = Paid::default();
    let mut sets: BTreeMap<(Uid, &Traits), Usage> = BTreeMap::new();
    let mut quotes = Vec::new();
    for (Member { pod, admitted }, launcher, proven) in pods {
        let set = sets.entry((launcher, &pod.traits)).or_default();
        let grown = set.plus(&pod.plain);
        let due = if proven { paid.excess(pod, &grown) } else { pod.plain.clone() };
        if admitted {
            paid.raise(pod, &grown);
            *set = grown;
        }
        quotes.push(Quote { pod: pod.id.uid, verdict: Verdict::Priced(due), guest: None });
    }
    quotes
}
