//! What a group and kept room cost the engine, with no API server.
//!
//! `cargo bench --bench groups [-- PODS [ROUNDS]]` prints a Markdown table.

mod support;

use std::time::Duration;
use support::{TABLE_HEAD, row, size_and_rounds, summary, timed};
use tollgate_api::view::quota::QuotaView;
use tollgate_core::action::Action;
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_core::object::pod::{Gate, Life, Pod};
use tollgate_core::object::workload::{GroupSize, Membership, Owner, WorkloadName};
use tollgate_core::schedule::journal::Journal;
use tollgate_core::selector::{Namespace, Selector};
use tollgate_core::settings::Settings;
use tollgate_core::workloads::WorkloadsChange;
use tollgate_core::{Amount, Resource, Time, Uid, Version};

const HANDOVERS: usize = 200;

fn pod(serial: usize, cpus: usize, gate: Gate) -> Pod {
    let (name, uid) = (format!("pod-{serial}").into(), Uid::from_bits(serial as u128));
    let id = ObjectRef { namespace: "team".into(), name, uid, version: Version(1) };
    let plain = [(Resource::CPU, cpus), (Resource::MEMORY, cpus << 30), (Resource::PODS, 1)];
    let plain = plain.map(|(resource, units)| (resource, Amount::units(units as i64))).into();
    Pod { id, arrival: serial as i64, plain, gate, ..Pod::default() }
}

fn of_job(pod: Pod) -> Pod {
    Pod { ownership: Some(WorkloadName::parse("job/train").into()), ..pod }
}

/// A leader with a quota of so many CPUs, which pod 0 fills, and with these pods waiting.
fn leader(cpus: usize, waiting: impl Iterator<Item = Pod>) -> Engine {
    let mut engine = Engine::default();
    engine.apply(Settings { gating: Some(Selector::default()), ..Settings::default() });
    engine.apply(Namespace { name: "team".into(), ..Namespace::default() });
    let quota = serde_json::json!({"metadata": {"name": "q", "namespace": "team"}, "spec": {"hard": {"cpu": cpus}}});
    engine.apply(QuotaView::read(QuotaKind::Namespace, &quota.to_string()).unwrap().quota);
    let job = Owner { pods: u32::MAX, ..Owner::default() };
    engine.apply(WorkloadsChange::Owner(("team".into(), WorkloadName::parse("job/train")), job));
    [pod(0, cpus, Gate::Open)].into_iter().chain(waiting).for_each(|pod| engine.apply(pod));
    engine.lead(Some(Journal::default()), Time(0));
    engine.open();
    while engine.step().contains(&Action::StepAgain) {}
    engine
}

/// Milliseconds from the delete that makes room until all the pods are charged.
fn release_all(count: usize, as_group: bool) -> f64 {
    let membership = Membership { group: WorkloadName::parse("job/train"), size: GroupSize::Of(count as u32) };
    let member = |serial| Pod {
        membership: as_group.then(|| Box::new(membership.clone())),
        ..of_job(pod(serial, 1, Gate::Ours))
    };
    let (mut engine, mut time) = (leader(count, (1..=count).map(member)), Duration::ZERO);
    timed(&mut time, || {
        engine.apply(Event::PodDeleted(Uid::from_bits(0)));
        while engine.view().is_waiting(Uid::from_bits(count as u128)) {
            engine.step();
        }
    });
    assert!(engine.view().all_pods().all(|pod| !engine.view().is_waiting(pod.id.uid)), "every pod is released");
    time.as_secs_f64() * 1e3
}

/// Microseconds from one pod's success until the next in line is charged.
fn hand_over(backlog: usize, own: fn(Pod) -> Pod) -> f64 {
    let waiting = (1..=backlog + HANDOVERS).map(|serial| own(pod(serial, 1, Gate::Ours)));
    let (mut engine, mut time) = (leader(1, waiting), Duration::ZERO);
    for serial in 0..HANDOVERS {
        let running = own(pod(serial, 1, Gate::Open));
        let at = |version| ObjectRef { version: Version(version), ..running.id.clone() };
        engine.apply(Pod { id: at(2), ..running.clone() });
        let ended = Pod { id: at(3), life: Life::Finished, succeeded: true, ..running.clone() };
        timed(&mut time, || {
            engine.apply(ended);
            engine.step();
        });
        assert!(!engine.view().is_waiting(Uid::from_bits(serial as u128 + 1)), "the next pod is released");
    }
    time.as_secs_f64() * 1e6 / HANDOVERS as f64
}

fn main() {
    let (count, rounds) = size_and_rounds(1000);
    let measure = |run: &dyn Fn() -> f64| summary((0..rounds).map(|_| run()));
    println!("{TABLE_HEAD}");
    let ((whole, shown), (singly, _)) = (measure(&|| release_all(count, true)), measure(&|| release_all(count, false)));
    let shown = format!("{shown}, which is {:.2} times as long as for single pods", whole / singly);
    row(&format!("Deciding on a group of {count}, ms"), &shown, whole, 10.0, "");
    let ((owned, shown), (bare, _)) = (measure(&|| hand_over(count, of_job)), measure(&|| hand_over(count, |pod| pod)));
    let shown = format!("{shown}, which is {:.2} times as long as with no owner", owned / bare);
    row("From the end of a Job's pod to the next release, µs", &shown, owned, 100.0, "");
}
