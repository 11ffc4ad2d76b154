//! Storage classes, volumes and profiles, indexed for rendering and for the volume checks.

use super::provisioners;
use crate::object::storage::{AccessMode, Modes, VolumeMode};
use crate::selector::Labels;
use crate::{Amount, Name, Quantity, Time, Usage};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Class {
    pub created: Time,
    pub provisioner: Name,
    pub parameters: Labels,
    pub default: bool,
    pub default_for_vms: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Volume {
    pub class: Name,
    pub modes: Modes,
    pub capacity: Amount,
    pub available: bool,
    pub host_path: bool,
    /// Driver and handle.
    pub csi: Option<(Name, Name)>,
    /// The namespace and name of the claim that it is bound to.
    pub claim: Option<(Name, Name)>,
    /// The deleted claim that `tollgate rescue` is making anew on it. Its uid is the volume's.
    pub rescue: Option<Box<crate::object::claim::Claim>>,
}

/// The share of a file system that is not left for the disk image. Kept as written, since CDI computes in floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Overhead {
    thousandths: u16,
}

impl Overhead {
    pub const CDI_DEFAULT: Self = Self { thousandths: 60 };

    /// `0`, `1`, or `0.` and up to three digits.
    pub fn parse(text: &str) -> Option<Self> {
        let amount =
            text.parse::<Amount>().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))?;
        let thousandths = Some(amount.times(1000)).filter(|scaled| scaled.is_whole() && amount <= Amount::ONE)?;
        Some(Self { thousandths: thousandths.ceil().try_into().ok()? })
    }

    pub fn as_f64(self) -> f64 {
        f64::from(self.thousandths) / 1000.0
    }

    /// The most that any release of CDI makes of `size` by adding this overhead.
    pub fn allowance(self, size: Amount) -> Amount {
        let aligned = size + Amount::mebibytes(2);
        let usable = 1000 - usize::from(self.thousandths).min(500);
        aligned.times(1000).part(usable) + Amount::mebibytes(2)
    }
}

/// What Tollgate reads of the CDIConfig.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CdiConfig {
    pub worker: Option<Usage>,
    pub overhead: Option<Overhead>,
    pub class_overhead: BTreeMap<Name, Overhead>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// Best first.
    pub modes: Vec<Modes>,
    pub minimum: Option<Quantity>,
}

/// An administrator's word on one class. What it leaves unset is derived.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Override {
    pub profile: Profile,
    pub overhead: Option<Overhead>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Cdi,
    Override,
    /// This key of the built-in table.
    Table(&'static str),
    /// The class's own PersistentVolumes.
    Volumes,
    Unknown,
}

/// The volumes of one class that have the same modes.
#[derive(Clone, Debug, Default)]
struct Shelf {
    count: usize,
    available: BTreeSet<(Amount, Name)>,
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub classes: BTreeMap<Name, Class>,
    /// CDI's StorageProfiles.
    pub profiles: HashMap<Name, Profile>,
    pub overrides: BTreeMap<Name, Override>,
    pub cdi: Option<CdiConfig>,
    volumes: HashMap<Name, Volume>,
    shelves: HashMap<Name, BTreeMap<Modes, Shelf>>,
}

impl Catalog {
    pub fn volume(&self, name: &str) -> Option<&Volume> {
        self.volumes.get(name)
    }

    pub fn set_volume(&mut self, name: &Name, volume: Option<Volume>) {
        if let Some(old) = self.volumes.remove(name)
            && let Some(shelves) = self.shelves.get_mut(&old.class)
        {
            shelves.entry(old.modes).and_modify(|shelf| {
                shelf.count -= 1;
                shelf.available.remove(&(old.capacity, name.clone()));
            });
            shelves.retain(|_, shelf| shelf.count > 0);
            if shelves.is_empty() {
                self.shelves.remove(&old.class);
            }
        }
        if let Some(volume) = volume {
            let shelf = self.shelves.entry(volume.class.clone()).or_default().entry(volume.modes.clone()).or_default();
            shelf.count += 1;
            shelf.available.extend(volume.available.then(|| (volume.capacity, name.clone())));
            self.volumes.insert(name.clone(), volume);
        }
    }

    /// The modes of an available volume that would do for such a claim.
    pub fn available(&self, class: &str, volume: VolumeMode, access: &[AccessMode], size: Amount) -> Option<&Modes> {
        let suits = |modes: &Modes| modes.volume == volume && access.iter().all(|mode| modes.access.contains(mode));
        let large_enough = |shelf: &Shelf| shelf.available.last().is_some_and(|(capacity, _)| *capacity >= size);
        self.shelves
            .get(class)?
            .iter()
            .find(|(modes, shelf)| suits(modes) && large_enough(shelf))
            .map(|(modes, _)| modes)
    }

    /// Of several the newest, then the first by name.
    fn default_by(&self, is_default: fn(&Class) -> bool) -> Option<&Name> {
        let defaults = self.classes.iter().filter(|(_, class)| is_default(class));
        defaults.min_by_key(|(name, class)| (Reverse(class.created), *name)).map(|(name, _)| name)
    }

    pub fn default_class(&self) -> Option<&Name> {
        self.default_by(|class| class.default)
    }

    pub fn default_class_for_vms(&self) -> Option<&Name> {
        self.default_by(|class| class.default_for_vms).or_else(|| self.default_class())
    }

    /// `None` if there is no such class, or CDI keeps the profiles and has none for it.
    pub fn profile(&self, name: &str) -> Option<(Profile, Origin)> {
        if let Some(profile) = self.profiles.get(name) {
            return Some((profile.clone(), Origin::Cdi));
        }
        let own = self.overrides.get(name).map(|own| &own.profile);
        let class = self.classes.get(name).filter(|_| self.profiles.is_empty() || own.is_some())?;
        let known = provisioners::find(&class.provisioner, &class.parameters);
        let (modes, origin) = match (own.filter(|own| !own.modes.is_empty()), known) {
            (Some(own), _) => (own.modes.clone(), Origin::Override),
            _ if class.provisioner == NO_PROVISIONER => (self.modes_of_volumes(name), Origin::Volumes),
            (_, Some((key, known))) => (known.modes.clone(), Origin::Table(key)),
            (_, None) => (Vec::new(), Origin::Unknown),
        };
        let minimum = own.and_then(|own| own.minimum).or(known.and_then(|(_, known)| known.minimum));
        Some((Profile { modes, minimum }, origin))
    }

    fn modes_of_volumes(&self, class: &str) -> Vec<Modes> {
        let shelves = self.shelves.get(class).into_iter().flat_map(BTreeMap::keys);
        let pairs = shelves
            .flat_map(|modes| modes.access.iter().map(|access| Modes { access: vec![*access], volume: modes.volume }));
        pairs.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The overhead for a claim that names `class`.
    pub fn overhead(&self, class: Option<&Name>) -> Overhead {
        if class.is_some_and(|name| name.is_empty()) {
            return Overhead::default();
        }
        let class = class.filter(|name| self.classes.contains_key(*name)).or_else(|| self.default_class());
        let by_cdi = self
            .cdi
            .as_ref()
            .and_then(|cdi| class.and_then(|name| cdi.class_overhead.get(name).copied()).or(cdi.overhead));
        by_cdi.or_else(|| self.overrides.get(class?)?.overhead).unwrap_or_default()
    }

    /// The largest overhead that CDI may add to a helper claim.
    pub fn largest_overhead(&self) -> Overhead {
        let configured = self.cdi.iter().flat_map(|cdi| cdi.class_overhead.values().chain(&cdi.overhead));
        configured.copied().fold(Overhead::CDI_DEFAULT, Ord::max)
    }
}
