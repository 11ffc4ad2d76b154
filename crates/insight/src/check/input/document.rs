//! One object, and where each of its fields stands in its file.

use super::{MAX_OBJECTS, too_many};
use crate::check::report::{BadInput, Place, Warning};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use tollgate_api::view::decode;
use tollgate_core::Name;
use tollgate_core::error::FieldError;

/// The API server takes 3 MiB, and a file may have more white space.
const MAX_OBJECT: usize = 8 << 20;

/// Each level is read once more.
const MAX_LISTS: usize = 5;

#[derive(Clone, Debug)]
pub struct Document {
    pub place: Place,
    pub api_version: Name,
    /// Its namespace is as written, and so may be empty.
    pub id: Identity,
    /// It has only a `generateName`, so another of that name is another object.
    pub generated: bool,
    /// The kind and name of the object that made it.
    pub controller: Option<(Name, Name)>,
    /// The items of a list share its text.
    text: Arc<str>,
    span: Range<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    pub group: Name,
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    api_version: Option<Name>,
    kind: Option<Name>,
    metadata: Option<Names>,
    items: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Type {
    api_version: Option<Name>,
    kind: Option<Name>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Names {
    name: Option<Name>,
    generate_name: Option<Name>,
    namespace: Option<Name>,
    owner_references: Option<Vec<tollgate_api::view::meta::Owner>>,
}

#[derive(Deserialize)]
struct List<T> {
    items: Option<Vec<T>>,
}

/// Where `part`, which is a slice of `whole`, begins.
pub(super) fn offset(whole: &str, part: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

pub(super) fn cause(error: &serde_json::Error) -> String {
    let cause = error.to_string();
    format!("not valid JSON: {}", cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause))
}

impl Document {
    /// Adds an object, or each item of a list.
    pub fn split(place: Place, json: Arc<str>, into: &mut Vec<Self>) -> Result<(), BadInput> {
        Self::split_as(place, json, Default::default(), into)
    }

    /// `implied` are the `apiVersion` and `kind` that the items of a typed list leave out.
    pub fn split_as(place: Place, json: Arc<str>, implied: (Name, Name), into: &mut Vec<Self>) -> Result<(), BadInput> {
        let span = 0..json.len();
        Self::split_part(place, (json, span), implied, 0, into)
    }

    /// `lists` is how many it stands in.
    fn split_part(
        place: Place,
        (text, span): (Arc<str>, Range<usize>),
        implied: (Name, Name),
        lists: usize,
        into: &mut Vec<Self>,
    ) -> Result<(), BadInput> {
        if !text[span.clone()].starts_with('{') {
            return Err(place.bad("expected an object with apiVersion and kind"));
        }
        let mut document = Self {
            place,
            api_version: Name::default(),
            id: Identity::default(),
            generated: false,
            controller: None,
            text,
            span,
        };
        // Of what is too large for an object, only as much is read as tells whether it is a List.
        let head = match document.span.len() > MAX_OBJECT {
            true => {
                decode(document.json()).map(|Type { api_version, kind }| Head { api_version, kind, ..Head::default() })
            }
            false => decode(document.json()),
        };
        let head = head.map_err(|why| document.bad_field("", &why))?;
        let (api_version, kind) = (head.api_version.unwrap_or(implied.0), head.kind.unwrap_or(implied.1));
        let is_bare = kind.is_empty() || api_version.is_empty();
        if api_version.starts_with("kustomize.config.k8s.io/")
            || (is_bare && document.place.file.ends_with("kustomization.yaml"))
        {
            return Err(document.place.bad("check what this builds: kubectl kustomize DIR | tollgate check -f -"));
        }
        if let Some((field, _)) = [("kind", &kind), ("apiVersion", &api_version)].iter().find(|(_, it)| it.is_empty()) {
            return Err(document.place.bad(format!("this object has no {field}")));
        }
        let names = head.metadata.unwrap_or_default();
        let name = names.name.filter(|name| !name.is_empty());
        if let Some(item) = kind.strip_suffix("List").filter(|_| head.items.is_some() || name.is_none()) {
            return document.split_list(&(api_version, item.into()), lists + 1, into);
        }
        if document.span.len() > MAX_OBJECT {
            return Err(document.place.bad(format!("this {kind} is larger than {} MiB", MAX_OBJECT >> 20)));
        }
        if into.len() >= MAX_OBJECTS {
            return Err(document.place.bad(too_many()));
        }
        document.generated = name.is_none();
        let name = name.or(names.generate_name).filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| document.place.bad(format!("this {kind} has no metadata.name")))?;
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group).into();
        document.id = Identity { group, kind, namespace: names.namespace.unwrap_or_default(), name };
        document.api_version = api_version;
        let mut owners = names.owner_references.into_iter().flatten();
        document.controller = owners.find(|owner| owner.controller == Some(true)).map(|owner| (owner.kind, owner.name));
        into.push(document);
        Ok(())
    }

    fn split_list(&self, implied: &(Name, Name), lists: usize, into: &mut Vec<Self>) -> Result<(), BadInput> {
        if lists > MAX_LISTS {
            return Err(self.place.bad(format!("Lists are nested more than {MAX_LISTS} deep")));
        }
        let not_a_list = |_| self.bad("items", "must be a list");
        // These take no memory.
        let count: List<IgnoredAny> = serde_json::from_str(self.json()).map_err(not_a_list)?;
        if count.items.is_some_and(|items| items.len() > MAX_OBJECTS) {
            return Err(self.place.bad(too_many()));
        }
        let list: List<&RawValue> = serde_json::from_str(self.json()).map_err(not_a_list)?;
        let (mut place, mut counted) = (self.place.clone(), self.span.start);
        for item in list.items.into_iter().flatten() {
            let at = offset(&self.text, item.get());
            place = place.after(&self.text[std::mem::replace(&mut counted, at)..at]);
            Self::split_part(
                place.clone(),
                (self.text.clone(), at..at + item.get().len()),
                implied.clone(),
                lists,
                into,
            )?;
        }
        Ok(())
    }

    pub fn json(&self) -> &str {
        &self.text[self.span.clone()]
    }

    /// The place of a field such as `spec.hard[requests.cpu]`, or of as much of that path as exists.
    pub fn locate(&self, path: &str) -> Place {
        let (mut value, mut rest) = (self.json(), path);
        while let Some((inner, further)) = descend(value, rest.trim_start_matches(['.', '[', ']'])) {
            (value, rest) = (inner, further);
        }
        self.place.after(&self.json()[..offset(self.json(), value)])
    }

    fn say(&self, path: &str, message: &str) -> String {
        let Identity { kind, name, .. } = &self.id;
        let subject = if kind.is_empty() { String::new() } else { format!("{kind}/{name}: ") };
        if path.is_empty() { format!("{subject}{message}") } else { format!("{subject}{path}: {message}") }
    }

    pub fn bad(&self, path: &str, cause: &str) -> BadInput {
        self.locate(path).bad(self.say(path, cause))
    }

    /// For what is wrong within the part of this object at `within`.
    pub fn bad_field(&self, within: &str, FieldError { field, problem: cause }: &FieldError) -> BadInput {
        let path = format!("{within}.{field}");
        let unquoted = cause.ends_with("expected a string") && cause.contains('`');
        let cause = cause.replace("expected u32", "expected a whole number with no quotes or sign");
        self.bad(path.trim_matches('.'), &format!("{cause}{}", if unquoted { "; quote it" } else { "" }))
    }

    pub fn warn(&self, path: &str, message: &str) -> Warning {
        self.locate(path).warn(self.say(path, message))
    }
}

/// The member of `value` that `path` begins with, and the rest of the path. Keys may hold dots.
fn descend<'j, 'p>(value: &'j str, path: &'p str) -> Option<(&'j str, &'p str)> {
    if path.is_empty() {
        return None;
    }
    if value.starts_with('[') {
        let (index, rest) = path.split_once(']')?;
        let items: Vec<&RawValue> = serde_json::from_str(value).ok()?;
        return Some((items.get(index.parse::<usize>().ok()?)?.get(), rest));
    }
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(value).ok()?;
    members.into_iter().rev().filter(|(key, _)| !key.is_empty()).find_map(|(key, member)| {
        let rest = path.strip_prefix(&key).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[', ']']))?;
        Some((member.get(), rest))
    })
}
