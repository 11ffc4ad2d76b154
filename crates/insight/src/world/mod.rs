//! An engine that is fed objects, and writes nothing.
//!
//! [`World::apply`] takes an object as a cluster has stored it, and [`World::release`] lets in what a leader would.

mod feed;
mod grants;
mod kept;
mod published;
mod reference;
mod rehearsal;
mod tenant;

pub use published::{Notice, Published};
pub use reference::{ObjectKind, Reference};

use std::collections::{BTreeMap, HashMap};
use tollgate_api::kind::Kind;
use tollgate_api::kinds::decoder::KindReader;
use tollgate_api::view::proofs::Proofs;
use tollgate_api::view::settings::{Config, Installation};
use tollgate_core::engine::Engine;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::followed::{Followed, Sight};
use tollgate_core::selector::Selector;
use tollgate_core::settings::{Mode, Settings};
use tollgate_core::view::View;
use tollgate_core::{Name, Now, Time, Uid};

pub struct World {
    engine: Engine,
    proofs: Proofs,
    own_namespace: Name,
    /// The one namespace that it holds, if it does not hold all.
    part: Option<Name>,
    installation: Option<Installation>,
    config: Config,
    published: Published,
    objects: BTreeMap<Reference, Uid>,
    /// The workload that each pod or claim says it belongs to.
    owners: HashMap<Uid, Reference>,
    /// The VMs and VMIs that have an owner of any kind.
    owned: std::collections::HashSet<Uid>,
    readers: HashMap<Kind, KindReader>,
    stand_ins: tenant::StandIns,
    /// The pods that [`World::release`] has taken room back from.
    evicted: Vec<ObjectRef>,
}

impl World {
    /// Until it is given an `AAQ`, it has the default mode, gates every namespace and enforces cluster quotas.
    pub fn new(proofs: Proofs, own_namespace: &str, now: jiff::Timestamp) -> Self {
        let mut world = Self {
            engine: Engine::default(),
            proofs,
            own_namespace: own_namespace.into(),
            part: None,
            installation: None,
            config: Config::default_for(own_namespace),
            published: Published::default(),
            objects: BTreeMap::new(),
            owners: HashMap::new(),
            owned: Default::default(),
            readers: HashMap::new(),
            stand_ins: tenant::StandIns::default(),
            evicted: Vec::new(),
        };
        world.set_time(now);
        world.enter_kept_room();
        Followed::DEVICES
            .into_iter()
            .for_each(|kind| world.engine.apply(LimitsChange::Sight(kind, Some(Sight::Current))));
        world.engine.apply(Settings {
            gating: Some(Selector::default()),
            exempt: vec![Name::new_static("kube-system"), own_namespace.into()],
            cluster_quotas: true,
            ..Settings::default()
        });
        world
    }

    pub fn engine(&self) -> View<'_> {
        self.engine.view()
    }

    /// For facts that have no object, or settings other than the `AAQ`'s.
    pub fn engine_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }

    pub fn set_time(&mut self, now: jiff::Timestamp) {
        let wall = Time(now.as_millisecond());
        self.engine.set_time(Now { steady: wall.max(self.engine.view().now.steady), wall });
    }

    pub fn set_mode(&mut self, mode: Mode) {
        self.engine.apply(Settings { mode, ..self.engine.view().limits.settings().clone() });
    }

    pub fn own_namespace(&self) -> &str {
        &self.own_namespace
    }

    pub fn proofs(&self) -> &Proofs {
        &self.proofs
    }

    /// Applies to the objects that come from now on.
    pub fn set_proofs(&mut self, proofs: Proofs) {
        self.proofs = proofs;
    }

    /// The one namespace that it holds, if it does not hold all.
    pub fn part(&self) -> Option<&Name> {
        self.part.as_ref()
    }

    /// What the `AAQ` says, if there is one.
    pub fn installation(&self) -> Option<&Installation> {
        self.installation.as_ref()
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The sidecar calculators that the `AAQ` names. Their prices cannot be worked out here.
    pub fn calculators(&self) -> &[Name] {
        self.installation.as_ref().map_or(&[], |installation| &installation.sidecars)
    }

    pub fn published(&self) -> &Published {
        &self.published
    }

    /// Every pod, VM, VMI, claim and DataVolume, in order of namespace, kind and name.
    pub fn objects(&self) -> impl Iterator<Item = (&Reference, Uid)> {
        self.objects.iter().map(|(reference, uid)| (reference, *uid))
    }

    pub fn objects_in<'a>(
        &'a self,
        namespace: &'a Name,
        kind: ObjectKind,
    ) -> impl Iterator<Item = (&'a Reference, Uid)> {
        let from = self.objects.range(Reference::new(kind, namespace, "")..);
        let within = from.take_while(move |(found, _)| found.namespace == *namespace && found.kind == kind);
        within.map(|(reference, uid)| (reference, *uid))
    }

    pub fn uid(&self, reference: &Reference) -> Option<Uid> {
        self.objects.get(reference).copied()
    }

    /// The VM, DataVolume or other workload that a pod or claim says it belongs to. No price rests on this.
    pub fn workload(&self, uid: Uid) -> Option<Reference> {
        let mut owner = self.owners.get(&uid)?;
        // An attachment pod belongs to a launcher, and a worker to a claim.
        if matches!(owner.kind, ObjectKind::Pod | ObjectKind::Claim) {
            owner = self.uid(owner).and_then(|uid| self.owners.get(&uid)).unwrap_or(owner);
        }
        let vm = (owner.kind == ObjectKind::Vmi).then(|| Reference { kind: ObjectKind::Vm, ..owner.clone() });
        Some(vm.filter(|vm| self.objects.contains_key(vm)).unwrap_or_else(|| owner.clone()))
    }

    /// Whether a pool or the like would bring this VM or VMI back.
    pub fn is_owned(&self, object: &Reference) -> bool {
        self.uid(object).is_some_and(|uid| self.owned.contains(&uid))
    }
}
