//! Catalogs and claims in a short notation: `RWO+ROX/F` is two access modes on a file system.

use tollgate_core::object::storage::{AccessMode, Draft, Modes, VolumeMode};
use tollgate_core::volumes::storage::catalog::{Catalog, CdiConfig, Class, Overhead, Profile, Volume};
use tollgate_core::volumes::storage::render::Refusal;
use tollgate_core::{Amount, Quantity};

pub fn amount(text: &str) -> Amount {
    text.parse::<Quantity>().unwrap().amount
}

/// Either side of the slash may be empty.
pub fn pair(text: &str) -> (Vec<AccessMode>, Option<VolumeMode>) {
    let (access, volume) = text.split_once('/').unwrap();
    let access = access.split_terminator('+').map(|mode| match mode {
        "RWO" => AccessMode::ReadWriteOnce,
        "ROX" => AccessMode::ReadOnlyMany,
        "RWX" => AccessMode::ReadWriteMany,
        "RWOP" => AccessMode::ReadWriteOncePod,
        _ => panic!("no access mode is called {mode}"),
    });
    let volume = match volume {
        "B" => Some(VolumeMode::Block),
        "F" => Some(VolumeMode::Filesystem),
        "" => None,
        _ => panic!("no volume mode is called {volume}"),
    };
    (access.collect(), volume)
}

fn modes(text: &str) -> Modes {
    let (access, volume) = pair(text);
    Modes { access, volume: volume.unwrap() }
}

pub fn profile(sets: &str, minimum: Option<&str>) -> Profile {
    Profile { modes: sets.split_whitespace().map(modes).collect(), minimum: minimum.map(|size| size.parse().unwrap()) }
}

pub fn class(provisioner: &str) -> Class {
    Class { provisioner: provisioner.into(), ..Class::default() }
}

pub fn volume(class: &str, offers: &str, capacity: &str) -> Volume {
    let (class, modes, capacity) = (class.into(), modes(offers), amount(capacity));
    Volume { class, modes, capacity, available: true, host_path: false, csi: None, claim: None, rescue: None }
}

pub fn overheads(global: &str, by_class: &[(&str, &str)]) -> Option<CdiConfig> {
    let class_overhead = by_class.iter().map(|(class, share)| ((*class).into(), Overhead::parse(share).unwrap()));
    Some(CdiConfig { overhead: Overhead::parse(global), class_overhead: class_overhead.collect(), worker: None })
}

/// Classes that each have a StorageProfile with these sets.
pub fn catalog(classes: &[(&str, &str)]) -> Catalog {
    let mut catalog = Catalog::default();
    for (name, sets) in classes {
        catalog.classes.insert((*name).into(), class("example.com/unknown"));
        catalog.profiles.insert((*name).into(), profile(sets, None));
    }
    catalog
}

pub fn make_default(catalog: &mut Catalog, class: &str) {
    catalog.classes.get_mut(class).unwrap().default = true;
}

pub fn draft(class: Option<&str>, modes: &str, request: &str) -> Draft {
    let (access, volume) = pair(modes);
    Draft { class: class.map(Into::into), access, volume, request: Some(amount(request)), ..Draft::default() }
}

pub fn modes_of(catalog: &Catalog, draft: &Draft) -> Result<(Vec<AccessMode>, Option<VolumeMode>), Refusal> {
    catalog.render(draft).map(|rendered| (rendered.access, rendered.volume))
}

/// As it is written into the claim.
pub fn size_of(catalog: &Catalog, draft: &Draft) -> String {
    catalog.render(draft).unwrap().size.unwrap().to_string()
}
