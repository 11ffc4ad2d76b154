//! Reads recordings: one write to the API server on each line.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;
use std::path::{Path, PathBuf};

/// Its objects exist before each other recording in its folder begins.
const PRELUDE: &str = "_cluster.jsonl";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Author {
    VirtController,
    CdiController,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Write {
    pub by: Author,
    pub verb: Verb,
    /// As it was stored.
    pub object: Value,
    /// Seconds since the first line.
    pub at: Option<f64>,
    #[serde(default)]
    gone: bool,
}

/// A launcher with its VMI, and no history.
#[derive(Deserialize)]
pub struct Shape {
    pub name: String,
    pub vmi: Value,
    pub pod: Value,
}

pub struct Recording {
    pub path: PathBuf,
    pub prelude: Vec<Write>,
    /// Each with its line number.
    pub writes: Vec<(usize, Write)>,
    pub shapes: Vec<Shape>,
}

impl Write {
    pub fn new(by: Author, verb: Verb, object: Value) -> Self {
        Self { by, verb, object, at: None, gone: false }
    }

    /// In a recording with times a delete is only the request, and `gone` marks the removal.
    pub fn removes(&self) -> bool {
        self.gone || (self.verb == Verb::Delete && self.at.is_none())
    }

    pub fn kind(&self) -> &str {
        text(&self.object, "/kind")
    }
}

pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub fn list<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

impl Recording {
    fn read(path: &Path) -> Result<Self> {
        let mut recording = Self { path: path.into(), prelude: Vec::new(), writes: Vec::new(), shapes: Vec::new() };
        let lines = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        for (line, number) in lines.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            let mut add = || -> Result<()> {
                match serde_json::from_str::<Value>(line)? {
                    shape if shape.get("pod").is_some() => recording.shapes.push(serde_json::from_value(shape)?),
                    write => recording.writes.push((number, serde_json::from_value(write)?)),
                }
                Ok(())
            };
            add().with_context(|| format!("{}:{number} is neither a write nor a launcher", path.display()))?;
        }
        anyhow::ensure!(recording.writes.len() + recording.shapes.len() > 0, "{} is empty", path.display());
        Ok(recording)
    }

    /// The recording in a file, or those in a folder and all below it.
    pub fn find(path: &Path) -> Result<Vec<Self>> {
        if path.is_dir() {
            let entries = path.read_dir()?.map(|entry| Ok(entry?.path()));
            let mut paths = entries.collect::<Result<Vec<PathBuf>>>()?;
            paths.retain(|path| path.is_dir() || path.extension().is_some_and(|extension| extension == "jsonl"));
            paths.sort();
            let found = paths.iter().map(|path| Self::find(path)).collect::<Result<Vec<_>>>()?;
            return Ok(found.into_iter().flatten().collect());
        }
        if path.ends_with(PRELUDE) {
            return Ok(Vec::new());
        }
        let prelude = Some(path.with_file_name(PRELUDE)).filter(|prelude| prelude.exists());
        let prelude = prelude.map(|prelude| Self::read(&prelude)).transpose()?.into_iter().flat_map(|it| it.writes);
        Ok(vec![Self { prelude: prelude.map(|(_, write)| write).collect(), ..Self::read(path)? }])
    }
}
