//! What Tollgate knows about one kind that it reads.

use super::decoder::{Decoder, KindReader};
use crate::kind::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Cluster,
    AnyNamespace,
    /// Only those in Tollgate's namespace matter.
    OwnNamespace,
}

/// Why the controller watches a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchedFor {
    /// Prices or limits depend on it, so nothing is spent while its watch is silent.
    Decisions,
    Upkeep,
}

/// Which of the read-only views list a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Views {
    None,
    All,
    OfTheCluster,
    OfOneNamespace,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub kind: Kind,
    pub home: Home,
    pub decoder: Decoder,
    /// The one object that matters, unless this is empty.
    pub name: &'static str,
    /// The controller may read no other object of the kind.
    pub confined: bool,
    /// A field selector, for a row with no name.
    pub fields: &'static str,
    pub labels: &'static str,
    pub metadata_only: bool,
    /// Its CRD may be absent, which counts as there being no objects.
    pub optional: bool,
    /// `None` unless the controller always watches it.
    pub watched_for: Option<WatchedFor>,
    /// The verbs that the controller needs besides those for reading.
    pub writes: &'static [&'static str],
    pub writes_status: bool,
    pub views: Views,
    /// What a view does if it may not read this kind.
    pub without_it: &'static str,
}

impl Row {
    pub const fn new(kind: Kind, home: Home, decoder: Decoder) -> Self {
        Self {
            kind,
            home,
            decoder,
            name: "",
            confined: false,
            fields: "",
            labels: "",
            metadata_only: false,
            optional: false,
            watched_for: None,
            writes: &[],
            writes_status: false,
            views: Views::None,
            without_it: "",
        }
    }

    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub const fn confined_to(self, name: &'static str) -> Self {
        Self { name, confined: true, ..self }
    }

    pub const fn matching(self, fields: &'static str) -> Self {
        Self { fields, ..self }
    }

    pub const fn labelled(self, labels: &'static str) -> Self {
        Self { labels, ..self }
    }

    pub const fn metadata(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    pub const fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    pub const fn for_decisions(self) -> Self {
        Self { watched_for: Some(WatchedFor::Decisions), ..self }
    }

    pub const fn for_upkeep(self) -> Self {
        Self { watched_for: Some(WatchedFor::Upkeep), ..self }
    }

    pub const fn writing(self, writes: &'static [&'static str]) -> Self {
        Self { writes, ..self }
    }

    pub const fn writing_status(self) -> Self {
        Self { writes_status: true, ..self }
    }

    pub const fn in_views(self, views: Views, without_it: &'static str) -> Self {
        Self { views, without_it, ..self }
    }

    pub fn reader(&self) -> KindReader {
        KindReader::new(self.kind, self.decoder)
    }
}
