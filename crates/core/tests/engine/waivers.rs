//! Workers and helper claims, in orders of events that a cluster seldom gives.

use crate::support::{GATED, actions, id, leader, namespace, quota, store_journal, uid, ungatings, usage};
use tollgate_core::action::Outcome;
use tollgate_core::admission::request::{Answer, Call, Object, Request, RetryCause};
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::ids::TicketKey;
use tollgate_core::object::claim::{Claim, Controller, Helper, Machine, PodVolumes, Serves, Task, Worker};
use tollgate_core::object::pod::{Calculation, Gate, Pod, Role};
use tollgate_core::object::scopes::Scopes;
use tollgate_core::price::calculators::Calculators;
use tollgate_core::volumes::checks::Fault;
use tollgate_core::volumes::index::VolumesChange;
use tollgate_core::volumes::settings::Policy;
use tollgate_core::{Amount, Time, Version};

fn claim(name: &str, serial: u64) -> Claim {
    Claim {
        id: id("a", name, serial),
        size: Amount::units(10),
        scopes: Scopes { claim: true, ..Scopes::default() },
        ..Claim::default()
    }
}

fn mounting(claim: &str, serial: u64) -> Pod {
    let volumes = PodVolumes { claims: vec![claim.into()], ..PodVolumes::default() };
    Pod {
        id: id("a", &format!("pod-{serial}"), serial),
        plain: usage(&[("pods", 1)]),
        volumes: Some(Box::new(volumes)),
        ..Pod::default()
    }
}

fn worker(claim: &str, serial: u64) -> Pod {
    let worker = Worker { task: Task::Write { claim: claim.into(), owner: None }, proven: true, waived: false };
    Pod { role: Some(Box::new(Role::Worker(worker))), ..mounting(claim, serial) }
}

/// A full quota, and a VM with the disks `one` and `two`.
fn with_disks(mut engine: Engine) -> Engine {
    engine.apply(namespace("a", &[GATED]));
    engine.apply(quota("a", "quota", &[("pods", 0)]));
    engine.apply(claim("one", 1));
    engine.apply(claim("two", 2));
    set_vm(&mut engine, &["one", "two"]);
    engine
}

fn set_vm(engine: &mut Engine, disks: &[&str]) {
    let claims = disks.iter().map(|disk| (*disk).into()).collect();
    engine.apply(VolumesChange::Machine(
        uid(9),
        Some(Machine { key: ("a".into(), "vm".into()), claims, ..Machine::default() }),
    ));
}

fn ask(engine: &mut Engine, call: Call, pod: &Pod) -> Answer {
    engine.admit(&Request { ticket: TicketKey([0, 0]), call, dry_run: false, object: Object::Pod(pod.clone()) }).answer
}

fn create(engine: &mut Engine, pod: &Pod) -> Answer {
    crate::support::ask(engine, Object::Pod(pod.clone()), crate::support::CREATE)
}

#[test]
fn a_reserved_worker_keeps_its_slot_from_a_rival() {
    let mut engine = with_disks(leader());
    assert_eq!(create(&mut engine, &worker("one", 10)), Answer::Admit);
    assert!(matches!(create(&mut engine, &worker("one", 11)), Answer::Exceeded(_)));
}

#[test]
fn a_successor_waives_nothing_while_a_reserved_worker_may_still_arrive() {
    let mut first = with_disks(leader());
    assert_eq!(create(&mut first, &worker("one", 10)), Answer::Admit);
    let mut second = with_disks(leader());
    second.lead(store_journal(&mut first), Time(0));
    second.open();
    store_journal(&mut second);
    assert_eq!(create(&mut second, &worker("one", 11)), Answer::Retry(RetryCause::HeldBack));
}

#[test]
fn a_worker_whose_vm_goes_before_it_arrives_still_counts_against_the_cap() {
    let mut engine = with_disks(leader());
    engine.apply(Policy { max_workers: 1, ..Policy::default() });
    let mut first = worker("one", 10);
    assert_eq!(create(&mut engine, &first), Answer::Admit);
    set_vm(&mut engine, &["two"]);
    first.id.version = Version(1);
    engine.apply(first);
    actions(&mut engine);
    assert!(matches!(create(&mut engine, &worker("two", 11)), Answer::Exceeded(_)));
}

#[test]
fn a_helper_claim_stays_closed_to_tenants_once_it_is_charged() {
    let mut engine = with_disks(leader());
    let helper = Some(Helper { serves: Serves::Prime(uid(1)), proven: true });
    engine.apply(Claim { helper, controller: Some(Controller::Claim(uid(1))), ..claim("prime", 3) });
    engine.apply(Event::ClaimDeleted(uid(1)));
    assert_eq!(engine.view().volume_faults(&mounting("prime", 10)), [Fault::FreeHelper("prime".into())]);
}

#[test]
fn a_taken_name_renews_a_ticket_only_once() {
    let (mut engine, taken) = (with_disks(leader()), Pod { plain: usage(&[]), ..mounting("one", 10) });
    engine.apply(taken.clone());
    assert_eq!(ask(&mut engine, Call::Announce, &taken), Answer::Admit);
    let answers = [(); 3].map(|()| ask(&mut engine, Call::Create { can_wait: false, generated_name: true }, &taken));
    assert_eq!(answers, [Answer::Admit, Answer::Admit, Answer::Retry(RetryCause::NoTicket)]);
}

#[test]
fn a_free_worker_waits_for_the_price_of_a_running_pod() {
    let mut engine = with_disks(leader());
    engine.apply(Calculators::Ready);
    let waiting = Pod { gate: Gate::Ours, ..worker("one", 10) };
    engine.apply(waiting.clone());
    let asked = engine.next_to_calculate().unwrap();
    engine.report(Outcome::Calculated(asked.clone(), Calculation::Unmatched));
    engine.apply(mounting("two", 11));
    assert_eq!(ungatings(&actions(&mut engine)), []);

    let mut released = Vec::new();
    while let Some(asked) = engine.next_to_calculate() {
        engine.report(Outcome::Calculated(asked.clone(), Calculation::Unmatched));
        released.extend(ungatings(&actions(&mut engine)).into_iter().map(|ungate| ungate.pod));
    }
    assert_eq!(released, [waiting.id]);
}
