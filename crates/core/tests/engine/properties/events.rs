//! Random changes to the cluster, each made to the model and shown to the engine.

use super::model::{Machine, Model};
use crate::support::*;
use std::collections::BTreeSet;
use std::time::Duration;
use tollgate_core::action::{Action, Outcome};
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::quota::{Order, Quota};
use tollgate_core::limits::scope::Scope;
use tollgate_core::object::pod::{Calculation, Gate, Launcher, Life, Pod, Role, Standing};
use tollgate_core::object::scopes::Scopes;
use tollgate_core::object::vm::{Migration, Reported, Vmi};
use tollgate_core::price::calculators::Calculators;
use tollgate_core::price::vm::index::VmsChange;
use tollgate_core::price::vm::launchers::Presence;
use tollgate_core::selector::{Namespace, Test};
use tollgate_core::settings::Settings;
use tollgate_core::{Amount, Name, Time, Uid, Usage};

const NAMESPACES: [&str; 3] = ["a", "b", "c"];
const TEAMS: [&str; 2] = ["red", "blue"];

pub struct Run {
    pub rng: fastrand::Rng,
    pub engine: Engine,
    pub model: Model,
    orders: &'static [Order],
    serial: u64,
    /// The pod watch is down.
    is_deaf: bool,
}

impl Run {
    pub fn new(seed: u64, engine: Engine, model: Model, orders: &'static [Order]) -> Self {
        Self { rng: fastrand::Rng::with_seed(seed), engine, model, orders, serial: 0, is_deaf: false }
    }

    pub fn advance(&mut self) {
        match self.rng.u8(..40) {
            0..22 => self.change_pods(),
            22..26 => self.change_namespace(),
            26..31 => self.change_quota(),
            31..36 => self.change_machine(),
            36 => self.change_settings(),
            37 => self.pass_time(Duration::from_secs(3)),
            _ => self.relist(),
        }
    }

    /// Restarts the calculators with other prices, or switches them off.
    pub fn change_calculators(&mut self) {
        self.model.calculators = (!self.one_in(5)).then(|| self.rng.u64(..));
        if self.rng.bool() {
            self.engine.apply(Calculators::Missing("restarting".into()));
        }
        self.engine.apply(self.model.calculators.map_or(Calculators::None, |_| Calculators::Ready));
    }

    pub fn answer_questions(&mut self) {
        while let Some(asked) = self.engine.next_to_calculate() {
            let fee = self.model.fee(&self.model.pods[&asked.uid]);
            self.engine
                .report(Outcome::Calculated(asked.clone(), fee.map_or(Calculation::Unmatched, Calculation::Matched)));
        }
    }

    /// Has every pod that fits ask for its price once more, so that the next step releases them in order.
    pub fn confirm_prices(&mut self) -> Vec<Action> {
        if self.model.calculators.is_none() {
            return Vec::new();
        }
        self.answer_questions();
        self.engine.apply(Event::WatchesCurrent(false));
        let mut actions = self.engine.step();
        self.engine.apply(Event::WatchesCurrent(true));
        actions.extend(self.engine.step());
        self.answer_questions();
        actions
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        self.rng.choice(choices).unwrap().clone()
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..chances) == 0
    }

    pub fn show_pod(&mut self, uid: Uid) {
        match self.model.pods.get(&uid) {
            _ if self.is_deaf => {}
            Some(pod) => self.engine.apply(pod.clone()),
            None => self.engine.apply(Event::PodDeleted(uid)),
        }
    }

    /// Timers are run with spending off, so that releases happen only where they are checked.
    fn pass_time(&mut self, span: Duration) {
        self.model.now = self.model.now + span;
        self.engine.set_time(at(self.model.now.0));
        self.engine.apply(Event::WatchesCurrent(false));
        self.engine.step();
        self.engine.apply(Event::WatchesCurrent(true));
    }

    /// Misses some changes, then shows the survivors in any order and removes the vanished.
    fn relist(&mut self) {
        let before: BTreeSet<Uid> = self.model.pods.keys().copied().collect();
        self.is_deaf = true;
        (0..self.rng.usize(..8)).for_each(|_| self.change_pods());
        self.is_deaf = false;
        let mut survivors: Vec<Uid> = self.model.pods.keys().copied().collect();
        self.rng.shuffle(&mut survivors);
        let vanished: Vec<Uid> = before.into_iter().filter(|uid| !survivors.contains(uid)).collect();
        survivors.into_iter().chain(vanished).for_each(|uid| self.show_pod(uid));
    }

    fn size(&mut self) -> Usage {
        usage(&[("pods", 1), ("cpu", self.rng.i64(0..5)), ("memory", self.rng.i64(0..5))])
    }

    fn change_pods(&mut self) {
        let Some(mut pod) = self.rng.choice(self.model.pods.values()).cloned().filter(|_| self.rng.bool()) else {
            return self.create_pod();
        };
        match self.rng.u8(..9) {
            0 if pod.role.is_none() => pod.plain = self.size(),
            1 => pod.scopes.terminating = true,
            2 if pod.gate == Gate::OursAndOthers => pod.gate = Gate::Ours,
            2 => pod.gate = Gate::Open,
            3 => pod.life = Life::Finished,
            4 if pod.life == Life::Active => pod.life = Life::Leaving(self.model.now + Duration::from_secs(4)),
            _ => return self.delete_pod(pod.id.uid),
        }
        pod.id.version.0 += 1;
        self.store(pod);
    }

    fn store(&mut self, pod: Pod) {
        let uid = pod.id.uid;
        self.model.pods.insert(uid, pod);
        self.show_pod(uid);
    }

    /// Attachment pods go first: one that outlives its launcher is priced by its history.
    fn delete_pod(&mut self, uid: Uid) {
        let is_attached =
            |pod: &&Pod| matches!(pod.role.as_deref(), Some(Role::Attachment { launcher, .. }) if *launcher == uid);
        let attached: Vec<Uid> = self.model.pods.values().filter(is_attached).map(|pod| pod.id.uid).collect();
        for uid in attached.into_iter().chain([uid]) {
            self.model.pods.remove(&uid);
            self.show_pod(uid);
        }
    }

    fn create_pod(&mut self) {
        self.serial += 1;
        let (namespace, name) = (self.pick(&NAMESPACES), format!("pod-{}", self.rng.u8(..30)));
        let mut pod = Pod {
            id: id(namespace, &name, self.serial),
            created: Time(self.rng.i64(0..4)),
            arrival: self.rng.i64(0..3),
            priority: self.pick(&[0, 0, 0, 5, -5]),
            scopes: Scopes { class: self.one_in(4).then(|| "high".into()), ..Scopes::default() },
            plain: self.size(),
            gate: self.pick(&[Gate::Ours, Gate::Ours, Gate::Ours, Gate::Ours, Gate::OursAndOthers, Gate::Open]),
            ..Pod::default()
        };
        let namesake = |other: &&Pod| (&other.id.namespace, &other.id.name) == (&pod.id.namespace, &pod.id.name);
        if let Some(namesake) = self.model.pods.values().find(namesake) {
            self.delete_pod(namesake.id.uid);
        }
        pod.role = self.role(&pod).map(Box::new);
        self.store(pod);
    }

    fn role(&mut self, pod: &Pod) -> Option<Role> {
        let namespace = &pod.id.namespace;
        match self.rng.u8(..6) {
            0 | 1 => {
                let usable = |(_, it): &(&Uid, &Machine)| it.namespace == *namespace && it.presence != Presence::Gone;
                let vmis: Vec<Uid> = self.model.machines.iter().filter(usable).map(|(uid, _)| *uid).collect();
                let vmi = self.rng.choice(vmis)?;
                Some(Role::Launcher(Launcher {
                    vmi,
                    standing: self.pick(&[Standing::Proven, Standing::Proven, Standing::Unproven, Standing::Lost]),
                    node: Some(self.node()),
                    migration: self.rng.bool().then_some(vmi),
                    compute: Some(pod.plain.clone()),
                    reported_overhead: Some(Amount::ONE),
                    ..Launcher::default()
                }))
            }
            2 => {
                let usable = |it: &&Pod| it.id.namespace == *namespace && it.launcher().is_some();
                let launchers: Vec<Uid> = self.model.pods.values().filter(usable).map(|it| it.id.uid).collect();
                Some(Role::Attachment { launcher: self.rng.choice(launchers)?, proven: !self.one_in(4) })
            }
            _ => None,
        }
    }

    fn node(&mut self) -> Name {
        self.pick(&["node-1", "node-2"]).into()
    }

    fn change_machine(&mut self) {
        let machines = self.model.machines.iter().filter(|(_, machine)| machine.presence != Presence::Gone);
        let present: Vec<Uid> = machines.map(|(uid, _)| *uid).collect();
        let uid = self.rng.choice(present).filter(|_| !self.one_in(3)).unwrap_or_else(|| {
            self.serial += 1;
            uid(self.serial)
        });
        let fresh = Machine { namespace: self.pick(&NAMESPACES).into(), ..Machine::default() };
        let mut machine = self.model.machines.get(&uid).cloned().unwrap_or(fresh);
        let id = ObjectRef { uid, ..id(&machine.namespace, &uid.to_string(), 0) };
        match self.rng.u8(..8) {
            // Its launcher may be seen first.
            0 if machine.presence == Presence::Unseen => {}
            0 => {
                machine.presence = Presence::Malformed("unreadable".into());
                self.engine.apply(VmsChange::Vmi(id, Err(tollgate_core::error::FieldError::new("spec", "unreadable"))));
            }
            1 if machine.vmi.is_some() && !machine.migrating => {
                machine.presence = Presence::Gone;
                self.engine.apply(VmsChange::VmiDeleted(id.namespace.clone(), uid));
            }
            2 | 3 if machine.migrating => {
                machine.migrating = false;
                self.engine.apply(VmsChange::MigrationDeleted(uid));
                self.pass_time(Duration::from_secs(60));
            }
            2 | 3 if machine.vmi.is_some() => {
                machine.migrating = true;
                self.engine.apply(VmsChange::Migration(
                    uid,
                    Migration { namespace: id.namespace, vmi_name: id.name, ended: false },
                ));
            }
            _ => {
                let [topology, guest_memory, cpu, memory] = [(); 4].map(|()| Some(Amount::units(self.rng.i64(1..5))));
                let (status, node) = (Reported { cpu, memory, overhead: None }, Some(self.node()));
                let vmi = Vmi { topology, guest_memory, status, node, ..Vmi::default() };
                (machine.presence, machine.vmi) = (Presence::Live, Some(vmi.clone()));
                self.engine.apply(VmsChange::Vmi(id, Ok(vmi)));
            }
        }
        self.model.machines.insert(uid, machine);
    }

    fn change_namespace(&mut self) {
        let name = self.pick(&NAMESPACES);
        if self.one_in(10) {
            self.model.namespaces.remove(name);
            return self.engine.apply(LimitsChange::NamespaceDeleted(name.into(), Uid::default()));
        }
        let labels: Vec<&str> = [(GATED, 8), (TEAMS[0], 4), (TEAMS[1], 2)]
            .into_iter()
            .filter(|(_, odds)| !self.one_in(*odds))
            .map(|(label, _)| label)
            .collect();
        let namespace = Namespace { terminating: self.one_in(12), ..namespace(name, &labels) };
        self.model.namespaces.insert(name.into(), namespace.clone());
        self.engine.apply(namespace);
    }

    fn change_quota(&mut self) {
        let mut hard = ["pods", "cpu", "memory", "cpu/vmi"].map(|name| (name, self.rng.i64(0..14))).to_vec();
        hard.retain(|_| self.rng.bool());
        let (name, namespace, team) = (self.pick(&["one", "two"]), self.pick(&NAMESPACES), self.pick(&TEAMS));
        let quota = if self.one_in(3) { cluster_quota(name, team, &hard) } else { quota(namespace, name, &hard) };
        if self.one_in(5) {
            self.model.quotas.remove(&quota.key);
            return self.engine.apply(LimitsChange::QuotaDeleted(quota.key.clone(), quota.uid));
        }
        let scopes = [Scope::Terminating, Scope::NotTerminating, Scope::PriorityClass(Test::Exists)];
        let scopes = scopes.into_iter().filter(|_| self.one_in(6)).collect();
        let quota = Quota { scopes, order: self.pick(self.orders), ..quota };
        self.model.quotas.insert(quota.key.clone(), quota.clone());
        self.engine.apply(quota);
    }

    fn change_settings(&mut self) {
        let gating = self.pick(&[GATED, GATED, TEAMS[0]]);
        self.model.settings = Settings {
            assumed_gated: Default::default(),
            mode: self.pick(&MODES),
            gating: (!self.one_in(8)).then(|| having(gating)),
            exempt: self.one_in(6).then(|| NAMESPACES[0].into()).into_iter().collect(),
            cluster_quotas: !self.one_in(4),
        };
        self.engine.apply(self.model.settings.clone());
    }
}
