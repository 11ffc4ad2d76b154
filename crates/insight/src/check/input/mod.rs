//! Turns files into objects, as kubectl would.
//!
//! YAML is rewritten as JSON that keeps each value on its line. So one reader serves both, an object takes no more
//! room than its text, and the line of a field is worked out only when there is something to say about it.

mod document;
mod files;
mod scalar;
mod spaces;
mod yaml;

pub use document::{Document, Identity};

use super::report::{BadInput, Place, Warning};
use serde_json::value::RawValue;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

/// The most text in one run, with what aliases add.
const MAX_TEXT: usize = 256 << 20;
const MAX_NESTING: usize = 100;
const MAX_OBJECTS: usize = 200_000;

/// The objects to check, in the order in which they were read.
#[derive(Debug, Default)]
pub struct Input {
    pub(super) documents: Vec<Document>,
    pub(super) warnings: Vec<Warning>,
    size: usize,
}

impl Input {
    /// Reads files, directories and, for `-`, standard input.
    pub fn read(paths: &[PathBuf], recursive: bool) -> Result<Self, BadInput> {
        // Each file is read once, however many paths and links lead to it.
        let (mut input, mut objects_in) = (Self::default(), HashMap::new());
        for path in paths {
            let mut objects = 0;
            for file in files::find(path, paths, recursive, &mut input.warnings)? {
                let (real, before) = (files::real(&file), input.documents.len());
                if !objects_in.contains_key(&real) {
                    input.add(&files::name(&file), &files::read(&file, MAX_TEXT.saturating_sub(input.size))?)?;
                }
                objects += *objects_in.entry(real).or_insert(input.documents.len() - before);
            }
            // A command that has failed before a pipe prints nothing.
            if objects == 0 {
                let hint =
                    if path.is_dir() && !recursive { "; directories within it are read only with -R" } else { "" };
                return Err(files::place(path).bad(format!("it has no objects{hint}")));
            }
        }
        Ok(input)
    }

    /// Adds the content of one file.
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> Result<(), BadInput> {
        let (start, text) = (Place { file: name.into(), line: Some(1) }, files::text(bytes));
        self.size += bytes.len();
        if let Some(at) = text.find('\0') {
            return Err(start.after(&text[..at]).bad("this is not text in UTF-8, or in UTF-16 with a byte-order mark"));
        }
        let as_json = text.trim_start().starts_with('{').then(|| json_values(&text, &start));
        let values = match as_json {
            Some(Ok(values)) if values.len() > MAX_OBJECTS => return Err(start.bad(too_many())),
            Some(Ok(values)) => values,
            // YAML may begin with a brace too.
            Some(Err(error)) if name.ends_with(".json") => self.yaml_values(&text, &start).map_err(|_| error)?,
            _ => self.yaml_values(&text, &start)?,
        };
        values.into_iter().try_for_each(|(place, json)| Document::split(place, json, &mut self.documents))
    }

    fn yaml_values(&mut self, text: &str, start: &Place) -> Result<Vec<(Place, Arc<str>)>, BadInput> {
        yaml::to_json(text, start, &mut self.size, &mut self.warnings)
    }

    /// Each object as JSON.
    pub fn objects(&self) -> impl Iterator<Item = &str> {
        self.documents.iter().map(Document::json)
    }
}

fn too_large() -> String {
    format!("the input is larger than {} MiB", MAX_TEXT >> 20)
}

fn too_many() -> String {
    format!("the input has more than {MAX_OBJECTS} objects")
}

fn too_deep() -> String {
    format!("nested more than {MAX_NESTING} deep")
}

/// One value or several in a row, as `jq` prints them.
fn json_values(text: &str, start: &Place) -> Result<Vec<(Place, Arc<str>)>, BadInput> {
    let (mut values, mut place, mut counted) = (Vec::new(), start.clone(), 0);
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>().take(MAX_OBJECTS + 1) {
        let json = value.map_err(|error| start.on(error.line()).bad(document::cause(&error)))?.get();
        let at = document::offset(text, json);
        place = place.after(&text[std::mem::replace(&mut counted, at)..at]);
        if let Some(at) = first_too_deep(json) {
            return Err(place.after(&json[..at]).bad(too_deep()));
        }
        values.push((place.clone(), json.into()));
    }
    Ok(values)
}

fn first_too_deep(json: &str) -> Option<usize> {
    let (mut depth, mut quoted, mut escaped) = (0usize, false, false);
    json.bytes().position(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            b'{' | b'[' if !quoted => depth += 1,
            b'}' | b']' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_NESTING
    })
}
