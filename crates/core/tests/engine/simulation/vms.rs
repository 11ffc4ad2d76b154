//! What KubeVirt does for VMs, some from templates written to cheat. It leaves old launchers and state claims behind.

use super::cluster::{Change, NAMESPACES};
use super::world::World;
use crate::support::{id, uid, usage};
use tollgate_core::admission::request::{Call, Object};
use tollgate_core::ids::{ObjectRef, TicketKey};
use tollgate_core::object::claim::{Claim, Helper, Serves};
use tollgate_core::object::pod::{Gate, Launcher, Life, Pod, Role, Standing};
use tollgate_core::object::scopes::Scopes;
use tollgate_core::object::vm::{Growth, Migration, Reported, Vmi};
use tollgate_core::{Amount, Name, Resource, Time, Uid, Usage};

/// Longer than any write can take.
const GIVE_UP_ON_CREATE: i64 = 40_000;

#[derive(Clone)]
pub struct Vm {
    pub id: ObjectRef,
    pub vmi: Vmi,
    /// Its template has the label of a migration's target.
    forges_label: bool,
    /// The migration under way, and whether it has its target yet.
    pub moving: Option<(Uid, bool)>,
}

impl Vm {
    /// Its guest's CPUs, or what its template reserves if that is more.
    pub fn cpu(&self) -> Amount {
        self.vmi.topology.unwrap_or_default().max(self.vmi.resources.get(&Resource::CPU))
    }
}

impl World {
    pub fn kubevirt_acts(&mut self) {
        let running = |vm: &&Vm| self.cluster.running(vm.id.uid).count() == 1 && vm.moving.is_none();
        let running: Vec<Vm> = self.cluster.vms.values().filter(running).cloned().collect();
        match (self.rng.u8(..5), self.rng.choice(running)) {
            (0 | 1, Some(vm)) => self.migrate(vm),
            (2, Some(vm)) => self.grow(vm),
            _ => self.create_vm(),
        }
    }

    fn create_vm(&mut self) {
        let (serial, namespace, cores) =
            (self.serial(), NAMESPACES[self.rng.usize(..2)], Amount::units(self.rng.i64(1..=2)));
        let vmi = Vmi {
            topology: Some(cores),
            guest_memory: Some(Amount::ONE),
            resources: if self.one_in(3) { usage(&[("cpu", 3)]) } else { Usage::default() },
            // Whoever creates a VMI can write its status.
            status: Reported { cpu: self.one_in(3).then_some(Amount::millis(1)), ..Reported::default() },
            migration: self.one_in(3).then(|| uid(serial)),
            as_created: true,
            ..Vmi::default()
        };
        let vm =
            Vm { id: id(namespace, &format!("vm-{serial}"), serial), forges_label: self.one_in(2), vmi, moving: None };
        self.cluster.store_vm(vm.clone());
        self.create_launcher(&vm, vm.forges_label.then_some(vm.id.uid));
        self.create_state(&vm, true, |_, _| ());
    }

    /// Says whether it exists at once.
    fn create_launcher(&mut self, vm: &Vm, migration: Option<Uid>) -> bool {
        let (serial, shares) = (self.serial(), vm.vmi.topology.unwrap_or_default().part(10));
        let plain = Usage::from([(Resource::CPU, shares.max(vm.vmi.resources.get(&Resource::CPU)))]);
        let launcher = Launcher {
            vmi: vm.id.uid,
            standing: Standing::Proven,
            node: Some(format!("node-{serial}").into()),
            migration,
            compute: Some(plain.clone()),
            ..Launcher::default()
        };
        let (id, role) =
            (id(&vm.id.namespace, &format!("launcher-{serial}"), serial), Some(Box::new(Role::Launcher(launcher))));
        let pod = Pod { id, created: Time(self.now), plain, role, ..Pod::default() };
        if self.rng.bool() {
            self.cluster.create(Pod { gate: Gate::Ours, ..pod });
            return true;
        }
        // The webhook waits a little for the VMI, and notes on the pod what its own replica makes of it.
        self.after(50, move |world| {
            let (slot, mut pod) = (world.rng.usize(..world.replicas.len()), pod);
            world.replicas[slot].engine.view().passage(&pod).note_on(&mut pod);
            world.begin(pod, TicketKey([u64::MAX - 2, serial]), Call::Create { can_wait: true, generated_name: false });
        });
        false
    }

    fn create_state(&mut self, vm: &Vm, is_first: bool, then: impl FnOnce(&mut World, Uid) + 'static) {
        let (serial, name, vmi) = (self.serial(), &vm.id.name, vm.id.uid);
        let claim = Claim {
            id: id(&vm.id.namespace, &format!("state-{serial}"), serial),
            created: Time(self.now),
            scopes: Scopes { claim: true, ..Scopes::default() },
            size: Amount::ONE,
            helper: Some(Helper { serves: Serves::State(name.clone()), proven: true }),
            state_for: is_first.then(|| name.clone()),
            ..Claim::default()
        };
        let create = Call::Create { can_wait: false, generated_name: false };
        self.write(Object::Claim(Box::new(claim.clone())), create, move |world| {
            world.cluster.store_claim(claim);
            then(world, vmi);
        });
    }

    fn states(&self, vm: &Name) -> Vec<Claim> {
        let is_its = |claim: &&Claim| claim.state_vm().is_some_and(|(_, name)| name == *vm) && claim.deleting.is_none();
        self.cluster.claims.values().filter(is_its).cloned().collect()
    }

    fn grow(&mut self, vm: Vm) {
        let mut vmi =
            Vmi { topology: vm.vmi.topology.map(|cores| cores + Amount::ONE), as_created: false, ..vm.vmi.clone() };
        vmi.status.cpu = vmi.status.cpu.or(vm.vmi.topology);
        vmi.accepted = Some(vmi.wanted(&Usage::default()));
        self.write(Object::Vmi(Box::new(Growth { id: vm.id.clone(), vmi: vmi.clone() })), Call::Update, move |world| {
            if let Some(stored) = world.cluster.vms.get(&vm.id.uid).filter(|stored| stored.id == vm.id).cloned() {
                world.note("a VM grows", true);
                world.cluster.store_vm(Vm { vmi, ..stored });
            }
        });
    }

    fn migrate(&mut self, vm: Vm) {
        let (migration, vmi) = (uid(self.serial()), vm.id.uid);
        self.set_migration(vmi, migration, Some(false));
        let create_target = move |world: &mut World, vmi: Uid| {
            world.set_migration(vmi, migration, Some(true));
            let exists = world.create_launcher(&world.cluster.vms[&vmi].clone(), Some(migration));
            world
                .after(if exists { 0 } else { GIVE_UP_ON_CREATE }, move |world| world.follow_migration(vmi, migration));
        };
        if self.states(&vm.id.name).is_empty() {
            return create_target(self, vmi);
        }
        self.create_state(&vm, false, create_target);
        self.after(GIVE_UP_ON_CREATE, move |world| {
            if world.cluster.vms[&vmi].moving == Some((migration, false)) {
                world.set_migration(vmi, migration, None);
            }
        });
    }

    /// `has_target` is `None` once it has ended.
    fn set_migration(&mut self, vmi: Uid, migration: Uid, has_target: Option<bool>) {
        let vm = self.cluster.vms.get_mut(&vmi).unwrap();
        vm.moving = has_target.map(|has_target| (migration, has_target));
        let facts =
            Migration { namespace: vm.id.namespace.clone(), vmi_name: vm.id.name.clone(), ended: has_target.is_none() };
        self.cluster.migrations.insert(migration, facts.clone());
        self.cluster.log.push(Change::Migration(migration, facts));
    }

    /// Looks once a second, until the target runs or has been deleted.
    fn follow_migration(&mut self, vmi: Uid, migration: Uid) {
        let is_target = |pod: &Pod| pod.launcher().is_some_and(|launcher| launcher.migration == Some(migration));
        let target = self.cluster.pods.values().find(|pod| is_target(pod)).cloned();
        if target.as_ref().is_some_and(|target| target.gate != Gate::Open) {
            return self.after(1000, move |world| world.follow_migration(vmi, migration));
        }
        let mut vm = self.cluster.vms[&vmi].clone();
        let (old, new): (Vec<_>, Vec<_>) =
            self.states(&vm.id.name).into_iter().partition(|claim| claim.state_for.is_some());
        let losers = if target.is_some() && !new.is_empty() { old } else { new.clone() };
        if let Some(launcher) = target.as_ref().and_then(Pod::launcher) {
            self.note("a VM migrates at a full quota", self.cluster.least_room().is_zero());
            new.into_iter()
                .for_each(|claim| self.cluster.store_claim(Claim { state_for: Some(vm.id.name.clone()), ..claim }));
            (vm.vmi.node, vm.vmi.as_created) = (launcher.node.clone(), false);
            self.cluster.store_vm(vm);
            for source in self.cluster.running(vmi).filter(|pod| !is_target(pod)).cloned().collect::<Vec<_>>() {
                self.cluster.update(&source.id, |pod| pod.life = Life::Finished);
            }
        }
        for claim in losers {
            self.note("a state claim lingers", true);
            self.cluster.store_claim(Claim { deleting: Some(Time(self.now)), ..claim });
        }
        self.set_migration(vmi, migration, None);
    }
}
