//! Facts to feed the engine.

use tollgate_core::engine::{Action, Engine, Lift, Settings};
use tollgate_core::ids::ObjectRef;
use tollgate_core::pod::{Gate, Launcher, Pod, Role};
use tollgate_core::price::Mode;
use tollgate_core::price::guest::Guest;
use tollgate_core::promise::journal::Journal;
use tollgate_core::quota::{Limit, Order, Quota, QuotaKey};
use tollgate_core::selector::{Namespace, NamespaceSelector, Selector, Test};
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
        key: QuotaKey { namespace: Some(namespace.into()), name: name.into() },
        uid: Uid::default(),
        selector: None,
        limits: hard.iter().map(|(name, units)| Limit::new(name, Amount::units(*units))).collect(),
        scopes: Vec::new(),
        order: Order::BestEffort,
        audit: false,
    }
}

/// A cluster quota over the namespaces that have `label`.
pub fn cluster_quota(name: &str, label: &str, hard: &[(&str, i64)]) -> Quota {
    Quota {
        key: QuotaKey { namespace: None, name: name.into() },
        selector: Some(NamespaceSelector { labels: having(label), ..NamespaceSelector::default() }),
        ..quota("", name, hard)
    }
}

/// A leader that has caught up with an empty cluster.
pub fn leader() -> Engine {
    let mut engine = Engine::default();
    engine.configure(settings());
    engine.lead(Journal::default(), Time(0));
    engine.open();
    store_journal(&mut engine);
    engine
}

pub fn store_journal(engine: &mut Engine) -> Journal {
    let (revision, journal) = engine.draft_journal();
    engine.journal_stored(revision);
    journal
}

/// Steps, stores the journal, and steps again, which is what it takes for a lift to be sent.
pub fn actions(engine: &mut Engine) -> Vec<Action> {
    let mut actions = engine.step();
    store_journal(engine);
    actions.extend(engine.step());
    actions
}

pub fn lifts(actions: &[Action]) -> Vec<Lift> {
    actions
        .iter()
        .filter_map(|action| if let Action::Lift(lift) = action { Some(lift.clone()) } else { None })
        .collect()
}

pub fn launcher_of(pod: &mut Pod) -> Option<&mut Launcher> {
    if let Some(Role::Launcher(launcher)) = pod.role.as_deref_mut() { Some(launcher) } else { None }
}

/// Does to a pod what a lift does.
pub fn release(pod: &mut Pod, guest: Option<Guest>) {
    pod.gate = Gate::Open;
    if let Some(launcher) = launcher_of(pod) {
        launcher.admitted = guest;
    }
}

/// The seeds from zero up to `usual`, or to `TOLLGATE_SEEDS` for a longer search.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("TOLLGATE_SEEDS").map_or(usual, |count| count.parse().expect("TOLLGATE_SEEDS is a number"))
}
