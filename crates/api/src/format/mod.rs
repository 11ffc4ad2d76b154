//! What replicas store and send to each other. Every release must read what the earlier ones wrote.
//!
//! Each format has types of its own, so the core's can change freely. To change a format, add a field that has a
//! default. If an older reader would go wrong without that field, raise the format's version too.

pub mod journal;
pub mod marks;
pub mod peer;
pub mod ticket;
pub mod usage;

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use tollgate_core::object::storage::{AccessMode, VolumeMode};
use tollgate_core::object::{claim, scopes, workload};
use tollgate_core::{Amount, Name, Time, Uid, Usage, Version, ids};

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("it is in version {0} of the format, which only a later release can read")]
    TooNew(u32),
    #[error("its {0} cannot be read")]
    Damaged(&'static str),
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
}

/// A document with the version of its format. The first version is written by leaving it out.
#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    version: Option<u32>,
    #[serde(flatten)]
    body: T,
}

fn encode<F: Mirror + Serialize>(version: u32, value: F::Core) -> String {
    let document = Versioned { version: (version > 1).then_some(version), body: F::of(value) };
    serde_json::to_string(&document).unwrap_or_default()
}

fn decode<F: Mirror + serde::de::DeserializeOwned>(known: u32, json: &[u8]) -> Result<F::Core, FormatError> {
    match serde_json::from_slice::<Versioned<F>>(json)? {
        Versioned { version: Some(version), .. } if version > known => Err(FormatError::TooNew(version)),
        Versioned { body, .. } => Ok(body.into_core()),
    }
}

/// A type of a format, which stands for one of the core's.
trait Mirror {
    type Core;

    fn of(core: Self::Core) -> Self;
    fn into_core(self) -> Self::Core;
}

/// Defines types that have the same fields as the core's. Where the core's comes to differ, write its [`Mirror`] by
/// hand. Where only a name does, keep the stored one with `#[serde(rename)]`.
macro_rules! mirror {
    () => {};
    (
        $(#[$about:meta])* $visibility:vis struct $name:ident = $core:path {
            $($(#[$note:meta])* $field:ident: $type:ty,)*
        }
        $($rest:tt)*
    ) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$about])*
        $visibility struct $name {
            $($(#[$note])* $field: $type,)*
        }

        impl $crate::format::Mirror for $name {
            type Core = $core;

            fn of(core: $core) -> Self {
                Self { $($field: $crate::format::Mirror::of(core.$field),)* }
            }

            fn into_core(self) -> $core {
                $core { $($field: $crate::format::Mirror::into_core(self.$field),)* }
            }
        }

        $crate::format::mirror! { $($rest)* }
    };
    (
        $(#[$about:meta])* enum $name:ident = $core:path {
            $(
                $(#[$note:meta])* $variant:ident
                $(($($item:ident: $item_type:ty),*))? $({ $($field:ident: $type:ty),* })?,
            )*
        }
        $($rest:tt)*
    ) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$about])*
        enum $name {
            $($(#[$note])* $variant $(($($item_type),*))? $({ $($field: $type),* })?,)*
        }

        impl $crate::format::Mirror for $name {
            type Core = $core;

            fn of(core: $core) -> Self {
                type Core = $core;
                match core {
                    $(Core::$variant $(($($item),*))? $({ $($field),* })? => Self::$variant
                        $(($($crate::format::Mirror::of($item)),*))?
                        $({ $($field: $crate::format::Mirror::of($field)),* })?,)*
                }
            }

            fn into_core(self) -> $core {
                type Core = $core;
                match self {
                    $(Self::$variant $(($($item),*))? $({ $($field),* })? => Core::$variant
                        $(($($crate::format::Mirror::into_core($item)),*))?
                        $({ $($field: $crate::format::Mirror::into_core($field)),* })?,)*
                }
            }
        }

        $crate::format::mirror! { $($rest)* }
    };
}
use mirror;

/// Values that are written as Kubernetes or JSON itself writes them.
macro_rules! as_they_are {
    ($($type:ty),*) => {$(
        impl Mirror for $type {
            type Core = Self;

            fn of(core: Self) -> Self {
                core
            }

            fn into_core(self) -> Self {
                self
            }
        }
    )*};
}

as_they_are!(bool, u8, u32, i32, i64, u64, String, [u64; 2], [bool; 4]);
as_they_are!(Name, Box<[Name]>, BTreeSet<Name>, claim::Key, Uid, Version, Time, Amount, Usage, AccessMode, VolumeMode);

impl<F: Mirror> Mirror for Option<F> {
    type Core = Option<F::Core>;

    fn of(core: Self::Core) -> Self {
        core.map(F::of)
    }

    fn into_core(self) -> Self::Core {
        self.map(F::into_core)
    }
}

impl<F: Mirror> Mirror for Box<F> {
    type Core = Box<F::Core>;

    fn of(core: Self::Core) -> Self {
        Box::new(F::of(*core))
    }

    fn into_core(self) -> Self::Core {
        Box::new((*self).into_core())
    }
}

impl<F: Mirror> Mirror for Vec<F> {
    type Core = Vec<F::Core>;

    fn of(core: Self::Core) -> Self {
        core.into_iter().map(F::of).collect()
    }

    fn into_core(self) -> Self::Core {
        self.into_iter().map(F::into_core).collect()
    }
}

#[derive(Serialize, Deserialize)]
struct WorkloadName(String);

impl Mirror for WorkloadName {
    type Core = workload::WorkloadName;

    fn of(core: Self::Core) -> Self {
        Self(core.to_string())
    }

    fn into_core(self) -> Self::Core {
        Self::Core::parse(&self.0)
    }
}

mirror! {
    enum Seat = workload::Seat {
        Any,
        Ordinal(ordinal: u32),
        Node(digest: u32),
        Start,
    }

    struct ObjectRef = ids::ObjectRef {
        namespace: Name,
        name: Name,
        uid: Uid,
        version: Version,
    }

    #[derive(Default)]
    #[serde(default, rename_all = "camelCase")]
    struct Scopes = scopes::Scopes {
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        claim: bool,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        object: bool,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        terminating: bool,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        best_effort: bool,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        cross_namespace_affinity: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        class: Option<Name>,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        other_classes: Box<[Name]>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        reclaimable: bool,
    }
}
