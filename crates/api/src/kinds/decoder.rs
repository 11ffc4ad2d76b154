//! The three ways in which a kind's objects become updates.

use super::update::Update;
use crate::kind::Kind;
use crate::view::decode;
use crate::view::meta::{Head, Meta};
use crate::view::proofs::Proofs;
use std::collections::{BTreeMap, HashMap};
use tollgate_core::error::FieldError;
use tollgate_core::ids::ObjectRef;
use tollgate_core::{Name, Time, Uid};

/// What a decoder needs besides the object.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub proofs: &'a Proofs,
    pub own_namespace: &'a str,
}

/// One stored object.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub kind: Kind,
    pub json: &'a str,
    pub reading: Reading<'a>,
}

#[derive(Debug, Default)]
pub struct Decoded {
    pub meta: Meta,
    pub updates: Vec<Update>,
    /// What could not be read. The updates hold all the same: a malformed pod is still counted.
    pub malformed: Option<FieldError>,
}

type Updates = Result<Vec<Update>, FieldError>;

#[derive(Clone, Copy)]
pub enum Decoder {
    /// Each object stands for itself. The first function fails only if not even its metadata can be read. The second
    /// says what its deletion means.
    Each(fn(Input<'_>) -> Result<Decoded, FieldError>, fn(Kind, &ObjectRef) -> Vec<Update>),
    /// Objects are known by name alone. One that is gone or malformed is passed as `None`.
    ByName(fn(Name, Option<(&Meta, &str)>) -> Updates),
    /// A cluster should have one such object, and of several the oldest counts. A malformed one changes nothing.
    Oldest(fn(Option<&str>, Reading<'_>) -> Updates),
}

impl Input<'_> {
    /// Gives an object a uid if it lacks one.
    pub fn identify(self, meta: &mut Meta) {
        if meta.uid == Uid::default() {
            meta.uid = self.kind.uid_for(&meta.namespace, &meta.name);
        }
    }

    /// Reads the metadata, and has `read` add the updates. What it has added before it fails is kept.
    pub fn with_meta(
        self,
        read: impl FnOnce(&Meta, &mut Vec<Update>) -> Result<(), FieldError>,
    ) -> Result<Decoded, FieldError> {
        let (mut meta, mut updates) = (decode::<Head>(self.json)?.metadata, Vec::new());
        self.identify(&mut meta);
        let malformed = read(&meta, &mut updates).err();
        Ok(Decoded { meta, updates, malformed })
    }
}

/// Decodes one kind's objects as a watch delivers them, and remembers what its decoder needs for that.
pub struct KindReader {
    kind: Kind,
    decoder: Decoder,
    /// A relist reports an object's namesake before it reports the old one gone, so the uid behind each name is kept.
    named: HashMap<Name, Uid>,
    /// By age and name.
    rivals: BTreeMap<(Time, Name, Uid), String>,
}

impl KindReader {
    pub fn new(kind: Kind, decoder: Decoder) -> Self {
        Self { kind, decoder, named: HashMap::new(), rivals: BTreeMap::new() }
    }

    /// Fails only if not even the object's metadata can be read.
    pub fn apply(&mut self, json: &str, reading: Reading<'_>) -> Result<Decoded, FieldError> {
        let input = Input { kind: self.kind, json, reading };
        match self.decoder {
            Decoder::Each(read, _) => read(input),
            Decoder::ByName(read) => input.with_meta(|meta, updates| {
                self.named.insert(meta.name.clone(), meta.uid);
                let outcome = read(meta.name.clone(), Some((meta, json)));
                *updates = outcome.clone().or_else(|_| read(meta.name.clone(), None))?;
                outcome.map(drop)
            }),
            Decoder::Oldest(read) => input.with_meta(|meta, updates| {
                self.rivals.insert((meta.created(), meta.name.clone(), meta.uid), json.into());
                read(self.oldest(), reading).map(|read| *updates = read)
            }),
        }
    }

    pub fn remove(&mut self, id: &ObjectRef, reading: Reading<'_>) -> Vec<Update> {
        match self.decoder {
            Decoder::Each(_, deleted) => deleted(self.kind, id),
            Decoder::ByName(_) if self.named.get(&id.name) != Some(&id.uid) => Vec::new(),
            Decoder::ByName(read) => {
                self.named.remove(&id.name);
                read(id.name.clone(), None).unwrap_or_default()
            }
            Decoder::Oldest(read) => {
                self.rivals.retain(|(.., uid), _| *uid != id.uid);
                read(self.oldest(), reading).unwrap_or_default()
            }
        }
    }

    fn oldest(&self) -> Option<&str> {
        self.rivals.values().next().map(String::as_str)
    }
}
