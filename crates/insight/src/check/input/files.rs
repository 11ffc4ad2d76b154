//! Finds the files, and reads them as text.

use super::too_large;
use crate::check::report::{BadInput, Place, Warning};
use std::borrow::Cow;
use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

const STANDARD_INPUT: &str = "-";

pub fn name(path: &Path) -> String {
    if path == Path::new(STANDARD_INPUT) { "<stdin>".into() } else { path.display().to_string() }
}

pub fn place(path: &Path) -> Place {
    Place { file: name(path).into(), line: None }
}

fn unreadable(path: &Path, error: &std::io::Error) -> BadInput {
    let cause = error.to_string();
    place(path).bad(cause.split_once(" (os error").map_or(cause.as_str(), |(cause, _)| cause))
}

pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// The files that one of the given `paths` leads to.
pub fn find(
    path: &Path,
    paths: &[PathBuf],
    recursive: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<PathBuf>, BadInput> {
    let (mut files, mut seen, mut ahead) = (Vec::new(), HashSet::new(), vec![path.to_owned()]);
    while let Some(path) = ahead.pop() {
        if !seen.insert(real(&path)) {
            continue;
        }
        if path == Path::new(STANDARD_INPUT) || !path.is_dir() {
            files.push(path);
            continue;
        }
        let listed = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<PathBuf> = listed.map_err(|error| unreadable(&path, &error))?;
        entries.sort();
        entries.retain(|entry| if entry.is_dir() { !is_hidden(entry) } else { is_manifest(entry) });
        if !recursive {
            let left_out = entries.extract_if(.., |entry| entry.is_dir()).filter(|folder| !paths.contains(folder));
            warnings.extend(left_out.map(|folder| place(&folder).warn("this directory is read only with -R")));
        }
        ahead.extend(entries.into_iter().rev());
    }
    Ok(files)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|end| ["yaml", "yml", "json"].iter().any(|known| end.eq_ignore_ascii_case(known)))
}

pub fn read(path: &Path, most: usize) -> Result<Vec<u8>, BadInput> {
    let (mut bytes, past) = (Vec::new(), most as u64 + 1);
    let outcome = if path == Path::new(STANDARD_INPUT) {
        std::io::stdin().take(past).read_to_end(&mut bytes)
    } else if path.metadata().is_ok_and(|file| file.len() >= past) {
        Ok(usize::MAX)
    } else {
        std::fs::File::open(path).and_then(|file| file.take(past).read_to_end(&mut bytes))
    };
    match outcome {
        Ok(size) if size > most => Err(place(path).bad(too_large())),
        Ok(_) => Ok(bytes),
        Err(error) => Err(unreadable(path, &error)),
    }
}

/// UTF-16 if a byte-order mark says so, and otherwise UTF-8. As in kubectl, a stray byte is replaced.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    let wide = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text: Cow<'_, str> = match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes).into(),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes).into(),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest),
    };
    // Files that were joined keep their marks.
    if text.contains("\n\u{feff}") { text.replace("\n\u{feff}", "\n").into() } else { text }
}
