//! Rewrites YAML as JSON, line for line.

use super::scalar::{self, Bare};
use super::spaces;
use super::{MAX_NESTING, MAX_TEXT, too_deep, too_large};
use super::{MAX_OBJECTS, too_many};
use crate::check::report::{BadInput, Place, Warning};
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, StrInput, Tag};
use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Write;
use std::rc::Rc;
use std::sync::Arc;

/// The most that aliases may add to one document.
const MAX_EXPANSION: usize = 16 << 20;
/// The most values that one document may spell out. It is held whole, at about 100 bytes for each.
const MAX_VALUES: usize = 3_000_000;
/// Beyond this many, a key that is set twice gets none.
const MAX_WARNINGS: usize = 10_000;
/// Finding the line of each takes a pass over the text.
const MAX_ODD_SCALARS: usize = 200;
/// What a value counts for beyond its text.
const NODE_SIZE: usize = 4;

#[derive(Clone)]
struct Node<'a> {
    line: usize,
    /// Both with its aliases expanded, which they are only on writing.
    size: usize,
    height: usize,
    content: Content<'a>,
}

#[derive(Clone)]
enum Content<'a> {
    Scalar(Cow<'a, str>, Bare),
    List(Rc<[Node<'a>]>),
    Map(Rc<[Entry<'a>]>),
}

#[derive(Clone)]
struct Entry<'a> {
    line: usize,
    key: Cow<'a, str>,
    value: Node<'a>,
    merged: bool,
}

struct Reader<'a, 'r> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    file: &'r Place,
    anchors: HashMap<usize, Node<'a>>,
    expansion: usize,
    values: usize,
    /// That of the last event.
    line: usize,
    odd_scalars: usize,
    warnings: &'r mut Vec<Warning>,
}

/// The documents that are not empty. Adds to `size` what their aliases add.
pub fn to_json(
    text: &str,
    file: &Place,
    size: &mut usize,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<(Place, Arc<str>)>, BadInput> {
    let events = Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false });
    let mut reader = Reader {
        text,
        events,
        file,
        anchors: HashMap::new(),
        expansion: 0,
        values: 0,
        line: 1,
        odd_scalars: 0,
        warnings,
    };
    let (mut documents, mut json) = (Vec::new(), Vec::new());
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::DocumentStart(..), _) => {}
            _ => continue,
        }
        let first = reader.next()?;
        let root = reader.node(first, 0)?;
        reader.anchors.clear();
        reader.values = 0;
        *size += std::mem::take(&mut reader.expansion);
        if *size > MAX_TEXT {
            return Err(file.on(root.line).bad(too_large()));
        }
        if documents.len() > MAX_OBJECTS {
            return Err(file.on(root.line).bad(too_many()));
        }
        if !matches!(root.content, Content::Scalar(_, Bare::Null)) {
            json.clear();
            write(&root, &mut root.line.clone(), &mut json).map_err(|error| file.on(root.line).bad(error))?;
            documents.push((file.on(root.line), String::from_utf8_lossy(&json).into()));
        }
    }
}

impl<'a> Reader<'a, '_> {
    fn bad(&self, line: usize, cause: impl ToString) -> BadInput {
        let written = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let hint = match written {
            _ if written.contains("{{") => "; if this is a template, check what it renders to",
            _ if written.trim_start_matches(' ').starts_with('\t') => "; indent with spaces, not tabs",
            _ if written.contains('\u{a0}') => "; this line has a no-break space",
            _ if written.starts_with("```") => "; remove the Markdown fence",
            _ => "",
        };
        self.file.on(line).bad(cause.to_string() + hint)
    }

    fn odd_space(&self, lines: std::ops::RangeInclusive<usize>) -> Option<BadInput> {
        let mut written = self.text.lines().skip(lines.start().saturating_sub(1)).zip(lines);
        written.find_map(|(text, line)| Some(self.file.on(line).bad(spaces::misplaced(text)?)))
    }

    fn next(&mut self) -> Result<(Event<'a>, usize), BadInput> {
        match self.events.next_event() {
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                let is_odd = matches!(&event, Event::Scalar(text, ScalarStyle::Plain, ..) if !text.is_ascii() && text.contains(spaces::is_odd));
                self.odd_scalars += usize::from(is_odd);
                let odd = (is_odd && self.odd_scalars <= MAX_ODD_SCALARS)
                    .then(|| self.odd_space(self.line..=span.end.line()));
                odd.flatten().map_or(Ok((event, self.line)), Err)
            }
            Some(Err(error)) if error.info().contains("recursion limit") => {
                Err(self.bad(error.marker().line(), too_deep()))
            }
            // That is reported at the word before the tab.
            Some(Err(error)) if error.info().contains("found a tab") => {
                let mut later = self.text.lines().zip(1..).skip(error.marker().line().saturating_sub(1));
                let found = later.find(|(line, _)| line.trim_start_matches(' ').starts_with('\t'));
                Err(self.bad(found.map_or(error.marker().line(), |(_, line)| line), "not valid YAML"))
            }
            Some(Err(error)) => {
                // What was meant as a key reads as text, so the parser stumbles only on the next.
                let line = error.marker().line();
                let bad = || self.bad(line, format!("not valid YAML: {}", error.info()));
                Err(self.odd_space(self.line.min(line)..=line).unwrap_or_else(bad))
            }
            None => Ok((Event::StreamEnd, 0)),
        }
    }

    fn node(&mut self, (event, line): (Event<'a>, usize), depth: usize) -> Result<Node<'a>, BadInput> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(self
                .file
                .on(line)
                .bad(format!("this YAML document has more than {MAX_VALUES} values; split it with ---")));
        }
        let (anchor, node) = match event {
            Event::Scalar(text, style, anchor, tag) => (anchor, self.scalar(text, style, tag.as_deref(), line)?),
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= MAX_NESTING => {
                return Err(self.bad(line, too_deep()));
            }
            Event::SequenceStart(_, anchor, _) => (anchor, self.list(line, depth)?),
            Event::MappingStart(_, anchor, _) => (anchor, self.map(line, depth)?),
            Event::Alias(anchor) => (0, self.alias(anchor, line, depth)?),
            _ => return Err(self.bad(line, "not valid YAML: a value is missing")),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn scalar(
        &self,
        text: Cow<'a, str>,
        style: ScalarStyle,
        tag: Option<&Tag>,
        line: usize,
    ) -> Result<Node<'a>, BadInput> {
        let typed = |tag: &Tag| matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"));
        let bare = if tag.map_or(style == ScalarStyle::Plain, typed) { scalar::resolve(&text) } else { Bare::Text };
        if matches!(bare, Bare::Float(number) if !number.is_finite()) {
            return Err(self.bad(line, format!("{text} is no number that Kubernetes takes; quote it if it is text")));
        }
        Ok(Node { line, size: NODE_SIZE + text.len(), height: 0, content: Content::Scalar(text, bare) })
    }

    fn alias(&mut self, anchor: usize, line: usize, depth: usize) -> Result<Node<'a>, BadInput> {
        let node = self.anchors.get(&anchor).ok_or_else(|| self.bad(line, "this alias is inside its own anchor"))?;
        self.expansion += node.size;
        if self.expansion > MAX_EXPANSION {
            Err(self.bad(line, format!("aliases add more than {} MiB to this document", MAX_EXPANSION >> 20)))
        } else if depth + node.height > MAX_NESTING {
            Err(self.bad(line, too_deep()))
        } else {
            Ok(Node { line, ..node.clone() })
        }
    }

    fn list(&mut self, line: usize, depth: usize) -> Result<Node<'a>, BadInput> {
        let (mut items, mut size, mut height) = (Vec::new(), NODE_SIZE, 1);
        loop {
            let item = match self.next()? {
                (Event::SequenceEnd, _) => break,
                event => self.node(event, depth + 1)?,
            };
            (size, height) = (size + item.size, height.max(item.height + 1));
            items.push(item);
        }
        Ok(Node { line, size, height, content: Content::List(items.into()) })
    }

    fn map(&mut self, line: usize, depth: usize) -> Result<Node<'a>, BadInput> {
        let (mut entries, mut size, mut height) = (Vec::new(), NODE_SIZE, 1);
        loop {
            let event = self.next()?;
            let merges = matches!(&event.0, Event::Scalar(key, ScalarStyle::Plain, ..) if key == "<<");
            if event.0 == Event::MappingEnd {
                break;
            }
            let key = self.node(event, depth + 1)?;
            let event = self.next()?;
            let value = self.node(event, depth + 1)?;
            (size, height) = (size + key.size + value.size, height.max(value.height + 1));
            match &value.content {
                // Of several, the first wins.
                Content::List(maps) if merges => maps.iter().rev().try_for_each(|map| self.merge(map, &mut entries))?,
                _ if merges => self.merge(&value, &mut entries)?,
                _ => entries.push(Entry { line: key.line, key: self.key(key)?, value, merged: false }),
            }
        }
        self.keep_last_of_each_key(&mut entries);
        Ok(Node { line, size, height, content: Content::Map(entries.into()) })
    }

    fn key(&self, key: Node<'a>) -> Result<Cow<'a, str>, BadInput> {
        match key.content {
            Content::Scalar(text, Bare::Text) => Ok(text),
            Content::Scalar(_, Bare::Bool(value)) => Ok(value.to_string().into()),
            Content::Scalar(_, Bare::Integer(value)) => Ok(value.to_string().into()),
            Content::Scalar(_, Bare::Float(value)) => Ok(value.to_string().into()),
            _ => Err(self.bad(key.line, "a key must be text")),
        }
    }

    fn merge(&self, map: &Node<'a>, entries: &mut Vec<Entry<'a>>) -> Result<(), BadInput> {
        let Content::Map(more) = &map.content else { return Err(self.bad(map.line, "only mappings can be merged")) };
        entries.extend(more.iter().map(|entry| Entry { line: map.line, merged: true, ..entry.clone() }));
        Ok(())
    }

    /// In kubectl the later of two wins, even where that comes from a merge.
    fn keep_last_of_each_key(&mut self, entries: &mut Vec<Entry<'a>>) {
        let is_new = |(at, entry): (usize, &Entry<'a>)| entries[..at].iter().all(|earlier| earlier.key != entry.key);
        if entries.len() <= 16 && entries.iter().enumerate().all(is_new) {
            return;
        }
        let last: HashMap<_, _> =
            entries.iter().enumerate().map(|(at, entry)| (entry.key.clone(), (at, entry.line))).collect();
        let mut places = 0..;
        entries.retain(|entry| {
            let (winner, line) = last[&entry.key];
            let wins = places.next() == Some(winner);
            if !wins && !entry.merged && self.warnings.len() < MAX_WARNINGS {
                let message = format!("{:?} is set again on line {line}, which wins", entry.key);
                self.warnings.push(self.file.on(entry.line).warn(message));
            }
            wins
        });
    }
}

/// `line` is the line that the output has reached.
fn write(node: &Node<'_>, line: &mut usize, json: &mut Vec<u8>) -> std::io::Result<()> {
    let begin = |index: usize, wanted: usize, line: &mut usize, json: &mut Vec<u8>| {
        json.extend((index > 0).then_some(b','));
        json.extend(std::iter::repeat_n(b'\n', wanted.saturating_sub(*line)));
        *line = wanted.max(*line);
    };
    match &node.content {
        Content::Scalar(text, Bare::Text) => Ok(serde_json::to_writer(json, text)?),
        Content::Scalar(_, Bare::Null) => json.write_all(b"null"),
        Content::Scalar(_, Bare::Bool(value)) => write!(json, "{value}"),
        Content::Scalar(_, Bare::Integer(value)) => write!(json, "{value}"),
        Content::Scalar(_, Bare::Float(value)) => write!(json, "{value:?}"),
        Content::List(items) => {
            json.push(b'[');
            for (index, item) in items.iter().enumerate() {
                begin(index, item.line, line, json);
                write(item, line, json)?;
            }
            json.write_all(b"]")
        }
        Content::Map(entries) => {
            json.push(b'{');
            for (index, entry) in entries.iter().enumerate() {
                begin(index, entry.line, line, json);
                serde_json::to_writer(&mut *json, &entry.key)?;
                json.push(b':');
                write(&entry.value, line, json)?;
            }
            json.write_all(b"}")
        }
    }
}
