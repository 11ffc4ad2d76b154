//! One VM under one quota. Each event states the total that must hold after it.

use crate::support::*;
use std::collections::BTreeMap;
use tollgate_core::admission::request::{Answer, Call, Object};
use tollgate_core::engine::Engine;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::quota::{Limit, Quota};
use tollgate_core::object::pod::{Gate, Launcher, Life, Pod, Role, Standing};
use tollgate_core::object::vm::{Growth, Migration, Reported, Vmi};
use tollgate_core::price::vm::index::VmsChange;
use tollgate_core::reason::Reason;
use tollgate_core::settings::{Mode, Settings};
use tollgate_core::{Amount, Resource, Time, Usage, Version};

const VMI: u64 = 1000;
const MIGRATION: u64 = 2000;
const LIMITED: [&str; 10] = [
    "pods",
    "ephemeral-storage",
    "cpu",
    "memory",
    "limits.cpu",
    "limits.memory",
    "cpu/vmi",
    "memory/vmi",
    "instances/vmi",
    "requests.example.com/gpu",
];

/// Reads `cpu=2 memory=4Gi`.
pub fn amounts(text: &str) -> Usage {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, amount)| (Resource::named(name), amount.parse().unwrap())).collect()
}

/// The launcher of a guest with one GPU, and 2 GiB for each of its cores.
pub fn launcher(serial: u64, cores: i64) -> Pod {
    let (cpu, memory) = (100 * cores, 2048 * cores + 300);
    let compute = amounts(&format!("pods=1 cpu={cpu}m memory={memory}Mi requests.example.com/gpu=1"));
    let launcher = Launcher {
        vmi: uid(VMI),
        standing: Standing::Proven,
        node: Some(node(serial)),
        migration: (serial > 1).then(|| uid(MIGRATION)),
        compute: Some(compute.clone()),
        reported_overhead: Some(Amount::mebibytes(300)),
        support: amounts("cpu=10m memory=40Mi"),
        ..Launcher::default()
    };
    pod(serial, compute.plus(&amounts("cpu=10m memory=40Mi")), Role::Launcher(launcher))
}

/// The launcher with more in its `compute` container, or else in another.
pub fn heavier(mut pod: Pod, more: &str, in_compute: bool) -> Pod {
    pod.plain = pod.plain.plus(&amounts(more));
    let compute = launcher_of(&mut pod).unwrap().compute.as_mut().filter(|_| in_compute);
    compute.into_iter().for_each(|compute| *compute = compute.plus(&amounts(more)));
    pod
}

/// A launcher that was made before Tollgate was there to see it.
pub fn unproven(serial: u64, cores: i64) -> Pod {
    let mut pod = Pod { gate: Gate::Open, ..launcher(serial, cores) };
    launcher_of(&mut pod).unwrap().standing = Standing::Unproven;
    pod
}

pub fn attachment(serial: u64, launcher: u64, proven: bool) -> Pod {
    pod(serial, amounts("pods=1 cpu=10m memory=2Mi"), Role::Attachment { launcher: uid(launcher), proven })
}

fn pod(serial: u64, plain: Usage, role: Role) -> Pod {
    let (id, created) = (id("a", &format!("pod-{serial}"), serial), Time(serial as i64));
    Pod { id, created, plain, gate: Gate::Ours, role: Some(Box::new(role)), ..Pod::default() }
}

fn node(launcher: u64) -> tollgate_core::Name {
    format!("node-{launcher}").into()
}

/// A VMI that asks for `wanted` cores, and runs with `running` in the launcher of that number.
pub fn vmi(wanted: i64, running: i64, launcher: u64) -> Vmi {
    let memory = |cores| Some(Amount::mebibytes(2048 * cores));
    let overhead = Some(Amount::mebibytes(300));
    Vmi {
        topology: Some(Amount::units(wanted)),
        guest_memory: memory(wanted),
        status: Reported { cpu: Some(Amount::units(running)), memory: memory(running), overhead },
        node: Some(node(launcher)),
        ..Vmi::default()
    }
}

pub enum Event {
    Vmi(Vmi),
    VmiDeleted,
    MigrationBegins,
    MigrationEnds,
    Create(Pod),
    Finish(u64),
    Delete(u64),
    LoseProof(u64),
    /// Sets every limit: to these amounts, or to zero.
    Limits(Usage),
    Switch(Mode),
}

pub struct Story {
    pub engine: Engine,
    mode: Mode,
    quota: Quota,
    vmi: Option<Vmi>,
    migration: Option<Migration>,
    pods: BTreeMap<u64, Pod>,
}

impl Story {
    pub fn new(mode: Mode) -> Self {
        let quota = quota("a", "quota", &LIMITED.map(|name| (name, 1 << 50)));
        let mut story = Self { engine: leader(), mode, quota, vmi: None, migration: None, pods: BTreeMap::new() };
        story.engine = story.shown_to(leader());
        story
    }

    /// Shows an engine the present state, in an order unlike that of the story.
    fn shown_to(&self, mut engine: Engine) -> Engine {
        self.pods.values().rev().for_each(|pod| engine.apply(pod.clone()));
        self.migration
            .iter()
            .for_each(|migration| engine.apply(VmsChange::Migration(uid(MIGRATION), migration.clone())));
        self.vmi.iter().for_each(|vmi| engine.apply(VmsChange::Vmi(id("a", "vm", VMI), Ok(vmi.clone()))));
        engine.apply(self.quota.clone());
        engine.apply(namespace("a", &[GATED]));
        engine.apply(Settings { mode: self.mode, ..settings() });
        engine
    }

    /// Also checks the total at each step of any lift that follows, and after a restart.
    #[track_caller]
    pub fn then(&mut self, event: Event, total: &Usage) -> &mut Self {
        self.apply(event);
        let ungatings = ungatings(&actions(&mut self.engine));
        assert_eq!(&self.total(&self.engine), total, "{:?}", self.mode);
        for ungate in ungatings {
            let serial = *self.pods.iter().find(|(_, pod)| pod.id == ungate.pod).unwrap().0;
            self.edit(serial, |pod| land(pod, &ungate));
            assert_eq!(&self.total(&self.engine), total, "{:?}, once the lift has landed", self.mode);
        }
        assert_eq!(&self.total(&self.shown_to(Engine::default())), total, "{:?}, after a restart", self.mode);
        self
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Vmi(vmi) => {
                // A growth that was let in is reserved until a later version is seen.
                let version = Version(vmi.accepted.is_some().into());
                self.engine.apply(VmsChange::Vmi(
                    ObjectRef { version, ..id("a", "vm", VMI) },
                    Ok(self.vmi.insert(vmi).clone()),
                ));
            }
            Event::VmiDeleted => {
                self.vmi = None;
                self.engine.apply(VmsChange::VmiDeleted("a".into(), uid(VMI)));
            }
            Event::MigrationBegins | Event::MigrationEnds => {
                let ended = matches!(event, Event::MigrationEnds);
                let migration =
                    self.migration.insert(Migration { namespace: "a".into(), vmi_name: "vm".into(), ended });
                self.engine.apply(VmsChange::Migration(uid(MIGRATION), migration.clone()));
            }
            Event::Create(pod) => {
                self.pods.insert(pod.created.0 as u64, pod.clone());
                self.engine.apply(pod);
            }
            Event::Finish(serial) => self.edit(serial, |pod| pod.life = Life::Finished),
            Event::Delete(serial) => {
                self.engine.apply(tollgate_core::event::Event::PodDeleted(self.pods.remove(&serial).unwrap().id.uid))
            }
            Event::LoseProof(serial) => self.edit(serial, |pod| launcher_of(pod).unwrap().standing = Standing::Lost),
            Event::Limits(hard) => {
                self.quota.limits = LIMITED.map(|name| Limit::new(name, hard.get(&Resource::named(name)))).into();
                self.engine.apply(self.quota.clone());
            }
            Event::Switch(mode) => {
                self.mode = mode;
                self.engine.apply(Settings { mode, ..settings() });
            }
        }
    }

    /// Asks for the VMI to become this. Nothing is stored.
    pub fn ask_to_grow(&mut self, vmi: Vmi) -> Answer {
        ask(&mut self.engine, Object::Vmi(Box::new(Growth { id: id("a", "vm", VMI), vmi })), Call::Update)
    }

    fn edit(&mut self, serial: u64, change: impl FnOnce(&mut Pod)) {
        let pod = self.pods.get_mut(&serial).unwrap();
        change(pod);
        pod.id.version.0 += 1;
        self.engine.apply(pod.clone());
    }

    fn total(&self, engine: &Engine) -> Usage {
        let sums = &engine.view().usage(&self.quota.key).unwrap().total;
        self.quota.limits.iter().zip(sums).map(|(limit, sum)| (limit.resource.clone(), sum.used)).collect()
    }

    #[track_caller]
    pub fn runs(&mut self, serial: u64) -> &mut Self {
        assert_eq!(
            self.pods[&serial].gate,
            Gate::Open,
            "{:?}: {:?}",
            self.mode,
            self.engine.view().reason(uid(serial))
        );
        self
    }

    #[track_caller]
    pub fn waits(&mut self, serial: u64, code: &str) -> &mut Self {
        assert_eq!(self.engine.view().reason(uid(serial)).as_ref().map(Reason::code), Some(code), "{:?}", self.mode);
        self
    }
}
