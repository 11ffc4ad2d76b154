//! Fills in a claim's class, modes and size, with the results that CDI gives.

use super::catalog::{Catalog, Overhead};
use crate::object::storage::{AccessMode, Draft, VolumeMode};
use crate::{Amount, Name, Quantity};

const MEBIBYTE: i64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rendered {
    pub class: Option<Name>,
    pub access: Vec<AccessMode>,
    pub volume: Option<VolumeMode>,
    /// `None` leaves the request as it is.
    pub size: Option<Quantity>,
    /// The class does not exist, or there is no default one.
    pub classless: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("content type archive needs a file system; set spec.volumeMode to Filesystem or FromStorageProfile")]
    ArchiveOnBlock,
    #[error("no storage class is named and none is the default; set spec.storageClassName, or spec.accessModes")]
    NoClass,
    #[error(
        "storage class {0:?} does not exist, and no available volume of that class suits; name another class, or set spec.accessModes"
    )]
    UnknownClass(Name),
    #[error(
        "storage class {0:?} has no StorageProfile; wait for CDI to create it, or set spec.accessModes and spec.volumeMode"
    )]
    NoProfile(Name),
    #[error(
        "the profile of storage class {0:?} offers no access mode{1}; set spec.accessModes, or add claimPropertySets to the profile"
    )]
    NoModes(Name, &'static str),
    #[error("the claim has no size; set spec.resources.requests.storage")]
    NoSize,
    #[error("spec.resources.requests.storage is under 1Mi; ask for at least that")]
    TooSmall,
    #[error("spec.resources.requests.storage is too large to add overhead to; ask for less than 4Ei")]
    TooLarge,
    #[error(
        "the source claim's storage class does not exist, so the clone's size cannot be derived; set spec.resources.requests.storage"
    )]
    SourceClassMissing,
    #[error(
        "the size of a host-assisted clone from a file system to a block volume cannot be derived; set spec.resources.requests.storage"
    )]
    ImageSizeUnknown,
}

impl Refusal {
    /// It may only mean that a watch is behind.
    pub fn is_for_absence(&self) -> bool {
        matches!(
            self,
            Self::NoClass | Self::UnknownClass(_) | Self::NoProfile(_) | Self::NoModes(..) | Self::SourceClassMissing
        )
    }
}

/// The claim that a clone copies.
#[derive(Clone, Debug)]
pub struct CloneSource {
    pub draft: Draft,
    pub capacity: Option<Amount>,
}

impl Catalog {
    pub fn render(&self, draft: &Draft) -> Result<Rendered, Refusal> {
        let volume = match (draft.archive, draft.volume) {
            (true, Some(VolumeMode::Block)) => return Err(Refusal::ArchiveOnBlock),
            (true, _) => Some(VolumeMode::Filesystem),
            (false, volume) => volume,
        };
        let default = || if draft.archive { self.default_class() } else { self.default_class_for_vms() };
        let class = draft.class.as_ref().or_else(default).cloned();
        let classless = class.as_ref().is_none_or(|name| !self.classes.contains_key(name));
        let mut rendered = Rendered { class, access: draft.access.clone(), volume, size: None, classless };
        match rendered.class.clone() {
            Some(class) if !classless => self.modes_from_profile(&class, &mut rendered)?,
            Some(class) => self.modes_from_volume(&class, draft.request.unwrap_or_default(), &mut rendered)?,
            None if rendered.access.is_empty() => return Err(Refusal::NoClass),
            None => {}
        }
        if !draft.copied {
            rendered.size = Some(self.size(draft.request.ok_or(Refusal::NoSize)?, &rendered)?);
        }
        Ok(rendered)
    }

    fn modes_from_profile(&self, class: &Name, claim: &mut Rendered) -> Result<(), Refusal> {
        if !claim.access.is_empty() && claim.volume.is_some() {
            return Ok(());
        }
        let (profile, _) = self.profile(class).ok_or_else(|| Refusal::NoProfile(class.clone()))?;
        let mut offers = profile.modes.iter();
        if !claim.access.is_empty() {
            claim.volume = offers
                .find(|modes| modes.access.iter().any(|mode| claim.access.contains(mode)))
                .map(|modes| modes.volume);
            return Ok(());
        }
        let (chosen, detail) = match claim.volume {
            None => (offers.next().filter(|modes| !modes.access.is_empty()), ""),
            Some(volume) => (
                offers.find(|modes| modes.volume == volume && !modes.access.is_empty()),
                if volume == VolumeMode::Block { " for volume mode Block" } else { " for volume mode Filesystem" },
            ),
        };
        let chosen = chosen.ok_or_else(|| Refusal::NoModes(class.clone(), detail))?;
        (claim.access, claim.volume) = (chosen.access.clone(), Some(chosen.volume));
        Ok(())
    }

    fn modes_from_volume(&self, class: &Name, request: Amount, claim: &mut Rendered) -> Result<(), Refusal> {
        if let Some(modes) = self.available(class, claim.volume.unwrap_or_default(), &claim.access, request) {
            claim.volume = Some(modes.volume);
            if claim.access.is_empty() {
                claim.access.clone_from(&modes.access);
            }
        }
        if claim.access.is_empty() { Err(Refusal::UnknownClass(class.clone())) } else { Ok(()) }
    }

    fn size(&self, request: Amount, claim: &Rendered) -> Result<Quantity, Refusal> {
        let bytes = match request.ceil() {
            ..MEBIBYTE => return Err(Refusal::TooSmall),
            bytes if bytes >= 1 << 62 => return Err(Refusal::TooLarge),
            bytes if claim.volume == Some(VolumeMode::Block) => bytes,
            bytes => with_overhead(bytes, self.overhead(claim.class.as_ref())),
        };
        let minimum = claim.class.as_ref().and_then(|class| self.profile(class)?.0.minimum);
        Ok(minimum.filter(|minimum| minimum.amount > Amount::units(bytes)).unwrap_or(Amount::units(bytes).into()))
    }

    /// The size for a clone of a claim that states none. `None` leaves it unset.
    pub fn clone_size(
        &self,
        target: &Rendered,
        host_assisted: bool,
        source: &CloneSource,
    ) -> Result<Option<Amount>, Refusal> {
        let existing = |class: &Option<Name>| {
            class.as_ref().or_else(|| self.default_class()).filter(|name| self.classes.contains_key(*name)).cloned()
        };
        let source_class = existing(&source.draft.class).ok_or(Refusal::SourceClassMissing)?;
        let Some(target_class) = existing(&target.class) else { return Ok(None) };
        let (from, to) = (source.draft.volume.unwrap_or_default(), target.volume.unwrap_or_default());
        if from == VolumeMode::Filesystem && !source.draft.archive && to == VolumeMode::Block && host_assisted {
            return Err(Refusal::ImageSizeUnknown);
        }
        Ok(if (from, source_class) == (to, target_class) {
            source.draft.request
        } else {
            source.capacity.or(source.draft.request)
        })
    }
}

/// In floats, because CDI's result can be a byte more than the exact one.
fn with_overhead(bytes: i64, overhead: Overhead) -> i64 {
    let aligned = (bytes + MEBIBYTE - 1) / MEBIBYTE * MEBIBYTE;
    (aligned as f64 * (1.0 + overhead.as_f64())).ceil() as i64
}
