//! Prices the pods of one VM together.
//!
//! A VM costs the largest of its launchers, resource by resource. So a migration target pays only
//! what it adds, and the total stands still whichever launcher goes first. A target takes the scopes of its
//! source, and adds nothing unless the VM's owner made it larger.

use crate::object::pod::{Inherited, Launcher, Pod, Size, Standing};
use crate::object::scopes::Scopes;
use crate::object::vm::{Guest, KubeVirt, Reported, Vmi};
use crate::reason::{Reason, Verdict};
use crate::settings::Mode;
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
    /// Its migrations that are under way, or have just ended.
    pub migrations: &'a [Uid],
}

/// An unfinished launcher.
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
    /// The size that it was priced at.
    pub guest: Option<Guest>,
    /// For a target that waits, what it takes over from the source.
    pub inherited: Option<Inherited>,
}

impl Quote {
    pub fn plain(pod: &Pod, verdict: Verdict) -> Self {
        Self { pod: pod.id.uid, verdict, guest: None, inherited: None }
    }
}

/// What the VM's running launcher is paid for.
struct Source<'a> {
    scopes: &'a Scopes,
    guest: Option<Guest>,
    size: Size,
    standing: Standing,
}

/// What admitted pods already pay. Pods in different scopes may be in different quotas, and share nothing.
#[derive(Default)]
struct Paid<'a>(BTreeMap<&'a Scopes, Usage>);

impl<'a> Paid<'a> {
    fn excess(&self, scopes: &Scopes, price: &Usage) -> Usage {
        self.0.get(scopes).map_or_else(|| price.clone(), |paid| price.excess_over(paid))
    }

    fn raise(&mut self, scopes: &'a Scopes, price: &Usage) {
        let paid = self.0.entry(scopes).or_default();
        *paid = paid.larger(price);
    }
}

/// A launcher with no limit may use all that its guest can, so that or its request counts as its limit.
fn with_limits(price: Usage, compute: &Usage, guest: Guest) -> Usage {
    let pairs =
        [(Resource::CPU, Resource::CPU_LIMIT, guest.cpu), (Resource::MEMORY, Resource::MEMORY_LIMIT, guest.memory)];
    let unlimited = pairs.into_iter().filter(|(_, limit, _)| compute.get(limit).is_zero());
    price.larger(&unlimited.map(|(request, limit, guest)| (limit, price.get(&request).max(guest))).collect())
}

impl Vm<'_> {
    pub fn quote(&self, members: &[Member<'_>]) -> Vec<Quote> {
        let launchers = members.iter().filter_map(|member| Some((*member, member.pod.launcher()?)));
        if self.mode.prices_vms_whole() {
            return self.together(launchers.collect());
        }
        let alone = |(Member { pod, admitted }, launcher): (Member<'_>, &Launcher)| {
            // The size is recorded at release, for a later change of mode.
            let guest = self.guest(pod, launcher, false);
            let verdict = match self.presence {
                Presence::Unseen if !admitted => Verdict::Held(Reason::VmiUnseen),
                _ => Verdict::Priced(self.as_vm(launcher, &Size::real(pod, launcher), guest.unwrap_or_default())),
            };
            Quote { guest, ..Quote::plain(pod, verdict) }
        };
        launchers.map(alone).collect()
    }

    /// Whether the migration that a launcher's label names is known from elsewhere to be this VM's.
    pub fn is_migrated_by(&self, launcher: &Launcher) -> bool {
        let in_status = self.vmi.and_then(|vmi| vmi.migration);
        launcher.migration.is_some_and(|named| self.migrations.contains(&named) || in_status == Some(named))
    }

    fn together(&self, mut launchers: Vec<(Member<'_>, &Launcher)>) -> Vec<Quote> {
        let node = self.vmi.and_then(|vmi| vmi.node.as_ref());
        // The source comes first: the newest admitted launcher on the VMI's node, genuine ones preferred.
        launchers.sort_by_cached_key(|(member, launcher)| {
            let elsewhere = node.is_some() && launcher.node.as_ref() != node;
            let genuine = (launcher.standing, self.is_plausible(member.pod, launcher, false));
            (!member.admitted, elsewhere, Reverse(genuine), Reverse((member.pod.created, member.pod.id.uid)))
        });
        let running = launchers.first().filter(|(member, _)| member.admitted);
        let running = running.map(|(member, launcher)| self.source(member.pod, launcher));

        let mut paid = Paid::default();
        // A launcher that Tollgate did not see created may be the second of a migration, but never a third.
        // A VMI's creator can write its status, so for this only a migration object will do.
        let is_of_a_migration =
            |launcher: &Launcher| launcher.migration.is_some_and(|uid| self.migrations.contains(&uid));
        let mut benefit_of_doubt = launchers.iter().any(|(_, launcher)| is_of_a_migration(launcher));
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
            // A launcher that is no migration target will displace an unproven source, which then pays for itself.
            let shares = member.admitted
                || self.is_migrated_by(launcher)
                || running.as_ref().is_some_and(|it| it.standing >= Standing::Resized);
            let own = self.guest(pod, launcher, source).or(running.as_ref().and_then(|running| running.guest));
            let (scopes, guest, size) = match &running {
                Some(running) if source => (running.scopes, running.guest, running.size.clone()),
                Some(running)
                    if !member.admitted
                        && shares
                        && launcher.standing == Standing::Proven
                        && running.standing != Standing::Lost =>
                {
                    let (guest, size) = self.target(own, Size::real(pod, launcher), running);
                    (running.scopes, guest, size)
                }
                _ if member.admitted => (&pod.scopes, own, Size::of(pod, launcher)),
                _ => (&pod.scopes, own, Size::real(pod, launcher)),
            };
            let is_no_vm = guest.is_none() && (launcher.standing == Standing::Unproven || launcher.stranger.is_some());
            let verdict = match self.presence {
                Presence::Unseen if !member.admitted && running.is_none() => Verdict::Held(Reason::VmiUnseen),
                Presence::Malformed(why) if !member.admitted && running.is_none() => {
                    Verdict::Held(Reason::VmiMalformed(why.clone()))
                }
                _ if is_no_vm => Verdict::Priced(pod.plain.clone()),
                presence => {
                    let as_vm = self.as_vm(launcher, &size, guest.unwrap_or_else(|| Guest::filling(&pod.plain)));
                    let pays_both = *presence != Presence::Live || (source && !genuine);
                    let price = if pays_both { as_vm.larger(&size.whole) } else { as_vm };
                    let due = if shares { paid.excess(scopes, &price) } else { price.clone() };
                    if member.admitted && genuine {
                        paid.raise(scopes, &price);
                    } else if source {
                        // An impostor's own size must not pay for a real launcher.
                        paid.raise(scopes, &self.as_vm(launcher, &size, guest.unwrap_or_default()));
                    }
                    Verdict::Priced(if genuine { due } else { due.larger(&pod.plain) })
                }
            };
            // The engine has given a target that waits its source's scopes already, so those always count as inherited.
            let differs = *scopes != pod.scopes || size != Size::real(pod, launcher) || launcher.inherited.is_some();
            let inherited = (!member.admitted && differs).then(|| Inherited { scopes: scopes.clone(), size });
            quotes.push(Quote { pod: pod.id.uid, verdict, guest, inherited });
        }
        quotes
    }

    /// A growth that Tollgate has accepted is paid for before any launcher has room for it.
    fn source<'p>(&self, pod: &'p Pod, launcher: &Launcher) -> Source<'p> {
        let (mut guest, mut size) = (self.guest(pod, launcher, true), Size::of(pod, launcher));
        if let Some((vmi, running)) = self.vmi.zip(guest)
            && let Some(accepted) = vmi.accepted
        {
            let (from, wanted) = (launcher.admitted.unwrap_or(running), vmi.wanted(&pod.plain));
            let (cpu, memory) = (accepted.cpu.min(wanted.cpu), accepted.memory.min(wanted.memory));
            let to = from.at_least(Guest { cpu, memory, overhead: None });
            if !to.within(from) || !size.holds(vmi) {
                let (grown, added) = size.grown(vmi, from, to);
                let overhead = running.overhead.map(|overhead| overhead + added);
                (guest, size) = (Some(Guest { overhead, ..running.at_least(to) }), grown);
            }
        }
        Source { scopes: &pod.scopes, guest, size, standing: launcher.standing }
    }

    /// The guest and the size that a waiting target is priced at.
    fn target(&self, guest: Option<Guest>, real: Size, source: &Source<'_>) -> (Option<Guest>, Size) {
        let is_paid = |guest: &Guest| {
            source.guest.is_some_and(|paid| guest.within(paid))
                && self.vmi.is_none_or(|vmi| source.size.is_for_same_guest(&real, vmi))
        };
        let Some(guest) = guest.filter(is_paid) else { return (guest, real) };
        let size = real.capped_at(&source.size, source.standing >= Standing::Resized);
        let is_capped = size.compute.get(&Resource::MEMORY) < real.compute.get(&Resource::MEMORY);
        let overhead = source.guest.filter(|_| is_capped).map_or(guest.overhead, |paid| paid.overhead);
        (Some(Guest { overhead, ..guest }), size)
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

    fn as_vm(&self, launcher: &Launcher, size: &Size, guest: Guest) -> Usage {
        let reserved =
            self.vmi.map(|vmi| size.reserved(&launcher.support, vmi, guest, self.kubevirt)).unwrap_or_default();
        let (cpu, memory) =
            (guest.cpu.max(reserved.get(&Resource::CPU)), guest.memory.max(reserved.get(&Resource::MEMORY)));
        let price = match self.mode {
            Mode::VmiPodUsage | Mode::IgnoreVmiCalculator => {
                return with_limits(size.whole.clone(), &size.compute, guest);
            }
            Mode::DedicatedVirtualResources => Usage::from([
                (Resource::VM_CPU, cpu),
                (Resource::VM_MEMORY, memory),
                (Resource::VM_INSTANCES, Amount::ONE),
            ]),
            Mode::VirtualResources => Usage::from([
                (Resource::PODS, Amount::ONE),
                (Resource::CPU, cpu),
                (Resource::CPU_LIMIT, cpu),
                (Resource::MEMORY, memory),
                (Resource::MEMORY_LIMIT, memory),
            ]),
            Mode::GuestEffectiveResources => {
                let overhead = guest.overhead.unwrap_or_default();
                let overhead = Usage::from([(Resource::MEMORY, overhead), (Resource::MEMORY_LIMIT, overhead)]);
                with_limits(size.compute.excess_over(&overhead).larger(&reserved), &size.compute, guest)
            }
        };
        price.larger(&size.whole.only(Resource::is_device)).larger(&reserved.only(|name| !name.is_compute()))
    }
}
