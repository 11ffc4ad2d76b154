//! Facts to feed the engine.

use tollgate_core::engine::{Action, Answer, Call, Engine, Lift, Object, Request, Settings};
use tollgate_core::ids::ObjectRef;
use tollgate_core::pod::{Gate, Inherited, Launcher, Pod, Role};
use tollgate_core::price::Mode;
use tollgate_core::price::guest::Guest;
use tollgate_core::promise::journal::Journal;
use tollgate_core::promise::ticket::TicketKey;
use tollgate_core::quota::require::Require;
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
        require: Require::default(),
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
    engine.lead(Some(Journal::default()), Time(0));
    engine.open();
    store_journal(&mut engine);
    engine
}

pub fn store_journal(engine: &mut Engine) -> Option<Journal> {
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

/// Both webhook calls for a write that cannot wait.
pub fn ask(engine: &mut Engine, object: Object, second: Call) -> Answer {
    let first = Request { ticket: TicketKey([0, 0]), call: Call::Insist, dry_run: false, object };
    assert_eq!(engine.admit(&first).answer, Answer::Admit);
    let answer = engine.admit(&Request { call: second, ..first }).answer;
    store_journal(engine);
    answer
}

pub const CREATE: Call = Call::Create { can_wait: false, generated_name: false };

/// What a namespace's quota named `quota` counts, with what it has promised.
pub fn committed(engine: &Engine, namespace: &str) -> Usage {
    let tally = engine.tally(&QuotaKey { namespace: Some(namespace.into()), name: "quota".into() }).unwrap();
    tally.quota.limits.iter().zip(&tally.total).map(|(limit, sum)| (limit.resource.clone(), sum.committed)).collect()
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
pub fn release(pod: &mut Pod, guest: Option<Guest>, inherited: Option<Inherited>) {
    pod.gate = Gate::Open;
    pod.inherit(inherited);
    if let Some(launcher) = launcher_of(pod) {
        launcher.admitted = guest;
    }
}

pub fn land(pod: &mut Pod, lift: &Lift) {
    release(pod, lift.stamp.map(|stamp| stamp.guest), lift.inherited.as_deref().cloned());
}

/// The seeds from zero up to `usual`, or to `TOLLGATE_SEEDS` for a longer search.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("TOLLGATE_SEEDS").map_or(usual, |count| count.parse().expect("TOLLGATE_SEEDS is a number"))
}
