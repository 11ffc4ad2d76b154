//! Tries changes on a copy of the engine, to see whether the subject would start.

use crate::report::explain::explained::Explained;
use crate::report::explain::outlook::holds_pods;
use crate::world::World;
use tollgate_core::Uid;
use tollgate_core::event::Event;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::fit::Shortfall;
use tollgate_core::limits::ledger::Charge;
use tollgate_core::object::pod::{Gate, Pod};
use tollgate_core::object::workload::WorkloadName;
use tollgate_core::reason::Reason;
use tollgate_core::view::{Position, View};
use tollgate_core::volumes::checks::Fault;

/// Strict lines can wait for each other, through a pod that stands in two.
const MOST_LINES: usize = 8;

pub(super) struct Trial {
    world: World,
    /// The pods that must start: those that wait, and those that are yet to be made.
    pods: Vec<Uid>,
}

/// What keeps a pod, or the pod that it must stand behind, from starting.
fn shortfall(engine: View<'_>, mut pod: Uid) -> Option<Shortfall> {
    for _ in 0..MOST_LINES {
        match engine.reason(pod)? {
            Reason::Behind(quota) => pod = engine.line(&quota).next()?,
            Reason::Volume(Fault::OverQuota(short)) => return engine.usage(&short.quota).map(|_| short),
            reason => return reason.shortfall().cloned(),
        }
    }
    None
}

impl Trial {
    pub fn of(world: &World, subject: &Explained<'_>) -> Self {
        let waiting = subject.pods.iter().filter(|bill| matches!(bill.position, Position::Waiting | Position::Held));
        let mut trial = Self { world: world.fork(), pods: waiting.map(|bill| bill.pod.id.uid).collect() };
        let namespace = &subject.object.namespace;
        if let Some(fresh) = subject.prospect.pod.as_ref().filter(|_| holds_pods(world, namespace)) {
            let like = subject.own_pods().next().map_or_else(
                || Pod {
                    id: ObjectRef { namespace: namespace.clone(), ..ObjectRef::default() },
                    ownership: Some(WorkloadName::parse(&subject.object.to_string()).into()),
                    ..Pod::default()
                },
                |bill| bill.pod.clone(),
            );
            (0..subject.prospect.missing).for_each(|_| trial.create(&like, fresh.charge.clone()));
        }
        trial
    }

    /// Puts a new pod at the end of the line.
    fn create(&mut self, like: &Pod, Charge { scopes, usage }: Charge) {
        let name = format!("{}~{}", like.id.name, self.pods.len());
        let id = ObjectRef { uid: Uid::parse(&name), name: name.into(), ..like.id.clone() };
        self.pods.push(id.uid);
        let pod = Pod {
            id,
            tenure: scopes.reclaimable.then(Box::default),
            scopes,
            plain: usage,
            gate: Gate::Ours,
            created: self.engine().now.wall,
            arrival: i64::MAX,
            priority: like.priority,
            ownership: like.ownership.clone(),
            membership: like.membership.clone(),
            ..Pod::default()
        };
        self.world.engine_mut().apply(pod);
    }

    pub fn engine(&self) -> View<'_> {
        self.world.engine()
    }

    pub fn pods(&self) -> &[Uid] {
        &self.pods
    }

    fn copy(&self) -> Self {
        Self { world: self.world.fork(), pods: self.pods.clone() }
    }

    /// The same, with the subject's pods deleted and made anew at another price.
    pub fn remade(&self, change: impl Fn(Charge) -> Charge) -> Self {
        let mut trial = Self { world: self.world.fork(), pods: Vec::new() };
        for bill in self.pods.iter().filter_map(|uid| self.engine().pod_bill(*uid)) {
            trial.world.engine_mut().apply(Event::PodDeleted(bill.pod.id.uid));
            trial.create(bill.pod, change(bill.charge));
        }
        trial
    }

    /// `Err` has what the subject still lacks, which is nothing if more room would not help.
    ///
    /// Several changes may reach the leader one by one or together, and others may take the room in between. Both must do.
    pub fn after(&self, changes: &[Event]) -> Result<(), Vec<Shortfall>> {
        self.play(changes, changes.len().max(1))?;
        if changes.len() > 1 { self.play(changes, 1) } else { Ok(()) }
    }

    fn play(&self, changes: &[Event], at_once: usize) -> Result<(), Vec<Shortfall>> {
        let Self { mut world, mut pods } = self.copy();
        for together in changes.chunks(at_once) {
            together.iter().for_each(|change| world.engine_mut().apply(change.clone()));
            world.release();
        }
        world.release();
        let engine = world.engine();
        pods.retain(|uid| engine.pod(*uid).is_none_or(|pod| pod.gate != Gate::Open));
        if pods.is_empty() { Ok(()) } else { Err(pods.iter().filter_map(|uid| shortfall(engine, *uid)).collect()) }
    }
}
