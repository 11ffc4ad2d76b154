//! What tenants do, and the API server's two webhook calls on the way to each write.

use super::cluster::{Identity, NAMESPACES};
use super::replica::Reply;
use super::world::World;
use crate::support::{id, usage};
use tollgate_core::admission::request::{Answer, Call, Object, Request, RetryCause};
use tollgate_core::ids::Family;
use tollgate_core::ids::TicketKey;
use tollgate_core::object::pod::Role;
use tollgate_core::object::pod::{Gate, Pod};
use tollgate_core::{Resource, Time};

/// How long the API server gives a write.
const LIFETIME: i64 = 34_000;

#[derive(Clone)]
struct Write {
    /// The state to store.
    pod: Pod,
    ticket: TicketKey,
    /// The second call.
    call: Call,
    began: i64,
    name_was_taken: bool,
}

impl World {
    pub fn tenant_acts(&mut self) {
        let victim = self.rng.choice(self.cluster.pods.values()).cloned();
        let size = usage(&[("cpu", self.rng.i64(1..=3))]);
        let is_plain = |pod: &Pod| pod.role.is_none() && pod.ownership.is_none() && pod.membership.is_none();
        match (self.rng.u8(..10), victim) {
            (0..3, Some(pod)) => self.cluster.delete(&pod.id),
            (3 | 4, Some(pod)) if pod.gate == Gate::Open && is_plain(&pod) => {
                let ticket = TicketKey([u64::MAX, pod.id.version.0]);
                self.begin(Pod { plain: size, ..pod }, ticket, Call::Update);
            }
            // A gated pod is resized unasked: it is priced when it is released.
            (3, Some(pod)) if is_plain(&pod) => _ = self.cluster.update(&pod.id, |pod| pod.plain = size),
            _ => {
                // Few names and one prefix, so that creates collide and look alike.
                let (serial, space, name) = (self.serial(), self.rng.usize(..2), self.rng.u64(..6));
                let (can_wait, generated_name) = (!self.one_in(3), self.rng.bool());
                let id =
                    id(NAMESPACES[space], &format!("pod-{}", if generated_name { serial + 6 } else { name }), serial);
                let ticket = TicketKey([2 * space as u64 + u64::from(can_wait), if generated_name { 6 } else { name }]);
                let family = Family(1 + ticket.0[1]);
                let pod = Pod { id, family, created: Time(self.now), plain: size, ..Pod::default() };
                self.begin(pod, ticket, Call::Create { can_wait, generated_name });
            }
        }
    }

    pub fn begin(&mut self, pod: Pod, ticket: TicketKey, call: Call) {
        let mut write = Write { name_was_taken: self.cluster.is_taken(&pod.id), pod, ticket, call, began: self.now };
        // The first webhook's failures are ignored.
        if self.mishap() {
            return self.validate(write);
        }
        let (mut pod, mut first) = (write.pod.clone(), Call::Announce);
        if let Call::Create { can_wait, generated_name } = call {
            if can_wait {
                first = Call::Screen { content: pod.plain.get(&Resource::CPU).ceil() as u64, unique: false };
            }
            if generated_name {
                pod.id.name = "".into();
            }
        }
        let first = Request { ticket, call: first, dry_run: false, object: Object::Pod(pod) };
        let reply = move |world: &mut World, answer, by| match answer {
            Answer::Gate => {
                write.pod.gate = Gate::Ours;
                if let Some(Role::Launcher(launcher)) = write.pod.role.as_deref_mut() {
                    launcher.admitted = None;
                }
                world.commit(write, by);
            }
            // The request is refused by a later step, or another webhook adds a sidecar.
            Answer::Admit if world.mishap() => {
                if world.rng.bool() && write.pod.role.is_none() {
                    write.pod.plain = write.pod.plain.plus(&usage(&[("cpu", 1)]));
                    world.validate(write);
                }
            }
            Answer::Admit => world.validate(write),
            Answer::Exceeded(_) | Answer::Forbidden(_) | Answer::Retry(_) => {}
        };
        self.call(0, first, Box::new(reply));
    }

    fn validate(&mut self, write: Write) {
        let second =
            Request { ticket: write.ticket, call: write.call, dry_run: false, object: Object::Pod(write.pod.clone()) };
        let delay = self.latency(write.began + LIFETIME - self.now);
        let reply = |world: &mut World, answer: Answer, by| {
            world.note("a write is refused for quota", matches!(answer, Answer::Exceeded(_)));
            world.note("room is held back", answer == Answer::Retry(RetryCause::HeldBack));
            if answer == Answer::Admit {
                world.note("a launcher takes no gate", write.pod.launcher().is_some());
                let is_moving = |vmi| world.cluster.vms.get(&vmi).is_some_and(|vm| vm.moving.is_some());
                world.note("so does a migration's target", write.pod.launcher().is_some_and(|it| is_moving(it.vmi)));
                world.tempt_fate(20);
                world.commit(write, by);
            }
        };
        self.call(delay, second, Box::new(reply));
    }

    /// Both calls for something other than a pod, and then the write if they let it.
    pub fn write(&mut self, object: Object, second: Call, land: impl FnOnce(&mut World) + 'static) {
        let first =
            Request { ticket: TicketKey([u64::MAX - 1, self.serial()]), call: Call::Announce, dry_run: false, object };
        let (second, deadline) = (Request { call: second, ..first.clone() }, self.now + LIFETIME);
        let commit = move |world: &mut World, answer, _| {
            if answer == Answer::Admit && world.now <= deadline && !world.mishap() {
                let delay = world.latency(deadline - world.now);
                world.tempt_fate(20);
                world.after(delay, land);
            }
        };
        let validate = move |world: &mut World, answer, _| {
            let delay = world.latency(deadline - world.now);
            if answer == Answer::Admit {
                world.call(delay, second, Box::new(commit));
            }
        };
        self.call(0, first, Box::new(validate));
    }

    /// A call ends up at any replica that thinks that it leads, or else at a follower.
    fn call(&mut self, delay: i64, request: Request, reply: Reply) {
        self.after(delay, move |world| {
            let slots = 0..world.replicas.len();
            let leaders: Vec<usize> =
                slots.clone().filter(|slot| world.replicas[*slot].election.is_leading()).collect();
            let slot = world.rng.choice(leaders).unwrap_or_else(|| world.rng.usize(slots));
            world.tell(slot, 1, move |world, slot| world.answer(slot, &request, reply));
        });
    }

    fn commit(&mut self, write: Write, admitted_by: Identity) {
        let left = write.began + LIFETIME - self.now;
        if left < 0 || (self.mishap() && self.rng.bool()) {
            return;
        }
        // Half of the slow writes take all the time that they have.
        let delay = if self.mishap() && self.rng.bool() { left } else { self.latency(left) };
        self.after(delay, move |world| {
            let Write { pod, call, began, name_was_taken, .. } = write;
            let (is_resize, is_open) = (matches!(call, Call::Update), pod.gate == Gate::Open);
            let landed = if is_resize {
                world.cluster.update(&pod.id, |stored| stored.plain = pod.plain.clone())
            } else {
                world.cluster.create(pod)
            };
            let (started, deposed) = (landed && is_open, world.is_deposed(admitted_by));
            world.note("a write lands after 30 s", started && world.now - began > 30_000);
            world.note("a deposed leader's resize lands", started && deposed && is_resize);
            if !is_resize {
                world.note("a deposed leader's create lands", started && deposed);
                world.note("a create finds its name taken", !landed && is_open);
                world.note("a create lands on a name that was taken when it began", started && name_was_taken);
            }
        });
    }
}
