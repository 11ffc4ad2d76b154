//! Facts to feed the engine.

use std::collections::BTreeSet;
use tollgate_core::Name;
use tollgate_core::action::UngateOutcome;
use tollgate_core::action::{Action, Outcome, Ungating};
use tollgate_core::admission::request::{Answer, Call, Object, Request};
use tollgate_core::engine::Engine;
use tollgate_core::ids::{ObjectRef, TicketKey};
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::followed::{Followed, Sight};
use tollgate_core::limits::quota::{Limit, Order, Quota, QuotaKey, QuotaKind, Require};
use tollgate_core::object::pod::{Gate, Inherited, Launcher, Pod, Role};
use tollgate_core::object::vm::Guest;
use tollgate_core::policy::counting::{Served, Setup};
use tollgate_core::policy::naming::Named;
use tollgate_core::schedule::journal::Journal;
use tollgate_core::selector::{Namespace, NamespaceSelector, Selector, Test};
use tollgate_core::settings::{Mode, Settings, Suspension};
use tollgate_core::{Amount, Now, Resource, Time, Uid, Usage, Version};

pub const GATED: &str = "gated";
pub const MODES: [Mode; 5] = [
    Mode::DedicatedVirtualResources,
    Mode::VirtualResources,
    Mode::VmiPodUsage,
    Mode::GuestEffectiveResources,
    Mode::IgnoreVmiCalculator,
];

pub fn uid(serial: u64) -> Uid {
    Uid::from_bits(serial.into())
}

pub fn at(millis: i64) -> Now {
    Now { steady: Time(millis), wall: Time(millis) }
}

/// An object that has not been stored.
pub fn id(namespace: &str, name: &str, serial: u64) -> ObjectRef {
    ObjectRef { namespace: namespace.into(), name: name.into(), uid: uid(serial), version: Version(0) }
}

pub fn usage(amounts: &[(&str, i64)]) -> Usage {
    amounts.iter().map(|(name, units)| (Resource::named(name), Amount::units(*units))).collect()
}

pub fn having(label: &str) -> Selector {
    Selector(vec![(label.into(), Test::Exists)])
}

pub fn settings() -> Settings {
    Settings { gating: Some(having(GATED)), cluster_quotas: true, ..Settings::default() }
}

pub fn namespace(name: &str, labels: &[&str]) -> Namespace {
    let labels = labels.iter().map(|label| ((*label).into(), "".into())).collect();
    Namespace { name: name.into(), labels, ..Namespace::default() }
}

pub fn quota(namespace: &str, name: &str, hard: &[(&str, i64)]) -> Quota {
    Quota {
        key: QuotaKey { kind: QuotaKind::Namespace, namespace: Some(namespace.into()), name: name.into() },
        uid: Uid::default(),
        selector: None,
        limits: hard.iter().map(|(name, units)| Limit::new(name, Amount::units(*units))).collect(),
        scopes: Vec::new(),
        order: Order::BestEffort,
        audit: false,
        require: Require::default(),
    }
}

/// A cluster quota over the namespaces that have `label`.
pub fn cluster_quota(name: &str, label: &str, hard: &[(&str, i64)]) -> Quota {
    Quota {
        key: QuotaKey { kind: QuotaKind::Cluster, namespace: None, name: name.into() },
        selector: Some(NamespaceSelector { labels: having(label), ..NamespaceSelector::default() }),
        ..quota("", name, hard)
    }
}

/// A leader that has caught up with an empty cluster.
pub fn leader() -> Engine {
    let mut engine = Engine::default();
    engine.apply(settings());
    Followed::DEVICES.into_iter().for_each(|kind| engine.apply(LimitsChange::Sight(kind, Some(Sight::Current))));
    engine.lead(Some(Journal::default()), Time(0));
    engine.open();
    store_journal(&mut engine);
    engine
}

pub fn store_journal(engine: &mut Engine) -> Option<Journal> {
    let (revision, journal) = engine.draft_journal();
    engine.report(Outcome::JournalStored(revision));
    journal
}

/// Steps, stores the journal, and steps again, which is what it takes for a lift to be sent.
pub fn actions(engine: &mut Engine) -> Vec<Action> {
    let mut actions = engine.step();
    store_journal(engine);
    actions.extend(engine.step());
    actions
}

/// Both webhook calls for a write that cannot wait.
pub fn ask(engine: &mut Engine, object: Object, second: Call) -> Answer {
    let first = Request { ticket: TicketKey([0, 0]), call: Call::Insist, dry_run: false, object };
    assert_eq!(engine.admit(&first).answer, Answer::Admit);
    let answer = engine.admit(&Request { call: second, ..first }).answer;
    store_journal(engine);
    answer
}

pub const CREATE: Call = Call::Create { can_wait: false, generated_name: false };

/// What a namespace's quota named `quota` counts, with what it has reserved.
pub fn committed(engine: &Engine, namespace: &str) -> Usage {
    let usage = engine
        .view()
        .usage(&QuotaKey { kind: QuotaKind::Namespace, namespace: Some(namespace.into()), name: "quota".into() })
        .unwrap();
    usage.quota.limits.iter().zip(&usage.total).map(|(limit, sum)| (limit.resource.clone(), sum.committed)).collect()
}

pub fn ungatings(actions: &[Action]) -> Vec<Ungating> {
    actions
        .iter()
        .filter_map(|action| if let Action::Ungate(ungate) = action { Some(ungate.clone()) } else { None })
        .collect()
}

/// Answers every ungating as landed until no more come, and returns them with all other actions.
pub fn land_all(engine: &mut Engine) -> Vec<Action> {
    let mut all = Vec::new();
    loop {
        let next = actions(engine);
        let sent = ungatings(&next);
        all.extend(next);
        if sent.is_empty() {
            return all;
        }
        sent.into_iter().for_each(|ungate| engine.report(Outcome::Ungated(ungate.pod, UngateOutcome::Landed)));
    }
}

pub fn launcher_of(pod: &mut Pod) -> Option<&mut Launcher> {
    if let Some(Role::Launcher(launcher)) = pod.role.as_deref_mut() { Some(launcher) } else { None }
}

/// Does to a pod what a lift does.
pub fn release(pod: &mut Pod, guest: Option<Guest>, inherited: Option<Inherited>) {
    pod.gate = Gate::Open;
    pod.inherit(inherited);
    if let Some(launcher) = launcher_of(pod) {
        launcher.admitted = guest;
    }
}

pub fn land(pod: &mut Pod, ungate: &Ungating) {
    release(pod, ungate.stamp.map(|stamp| stamp.guest), ungate.inherited.as_deref().cloned());
}

/// The seeds from zero up to `usual`, or to `TOLLGATE_SEEDS` for a longer search.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("TOLLGATE_SEEDS").map_or(usual, |count| count.parse().expect("TOLLGATE_SEEDS is a number"))
}

/// A stand-alone installation beside KubeVirt and CDI, off OpenShift.
pub fn setup<'a>(named: &'a Named, suspension: &'a Suspension) -> Setup<'a> {
    let managed_keys = |key: &QuotaKey| {
        let kind = key.kind.native().unwrap();
        ["managed", "next"].map(|name| QuotaKey { kind, name: name.into(), ..key.clone() })
    };
    let served = Served { data_volumes: true, vmis: true, openshift_quotas: false };
    static NONE: BTreeSet<Name> = BTreeSet::new();
    static UNREVIEWED: BTreeSet<Followed> = BTreeSet::new();
    Setup { served, named, refused: &NONE, reviewed: &UNREVIEWED, stands_alone: true, suspension, managed_keys }
}
