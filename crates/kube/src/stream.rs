//! Parts the body of a watch into its events.

use crate::ApiError;
use crate::client::parse;
use serde::Deserialize;
use serde_json::value::RawValue;
use tollgate_api::protobuf::{self, Shape};

pub(crate) struct Events {
    /// There is one if the watch is in protobuf.
    shape: Option<Shape>,
    unfinished: Vec<u8>,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// An event's type and object. The API server writes every event in one way, and then the object need not be scanned
/// to find its end. A line that only looks that way yields no valid JSON, and so ends the watch as garbled.
fn split_line(line: &[u8]) -> Result<(&str, &str), ApiError> {
    let usual =
        || str::from_utf8(line).ok()?.strip_prefix(r#"{"type":""#)?.strip_suffix("}\n")?.split_once(r#"","object":"#);
    usual().map_or_else(|| parse(line).map(|event: Event<'_>| (event.r#type, event.object.get())), Ok)
}

/// In protobuf each event follows its length.
fn split_frame(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*length) as usize)
}

impl Events {
    pub fn new(shape: Option<Shape>) -> Self {
        Self { shape, unfinished: Vec::new() }
    }

    /// Hands over the type and the JSON of each event that these bytes complete.
    pub fn feed(
        &mut self,
        bytes: &[u8],
        mut take: impl FnMut(&str, &str) -> Result<(), ApiError>,
    ) -> Result<(), ApiError> {
        let Some(shape) = self.shape else {
            for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                self.unfinished.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    split_line(&self.unfinished).and_then(|(change, json)| take(change, json))?;
                    self.unfinished.clear();
                }
            }
            return Ok(());
        };
        self.unfinished.extend_from_slice(bytes);
        let (mut rest, garbled) = (&self.unfinished[..], || ApiError::Garbled("an event is not protobuf".into()));
        while let Some((event, later)) = split_frame(rest) {
            let (change, object) = protobuf::split_event(event).ok_or_else(garbled)?;
            let shape = if change == "ERROR" { protobuf::STATUS } else { shape };
            take(change, &protobuf::to_json(object, shape).ok_or_else(garbled)?)?;
            rest = later;
        }
        self.unfinished.drain(..self.unfinished.len() - rest.len());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::split_line;

    #[test]
    fn an_event_is_split_however_it_is_written() {
        let object = r#"{"metadata":{"name":"\",\"object\":"}}"#;
        for line in
            [format!(r#"{{"type":"ADDED","object":{object}}}"#), format!(r#"{{"object": {object}, "type": "ADDED"}}"#)]
        {
            assert_eq!(split_line(format!("{line}\n").as_bytes()).unwrap(), ("ADDED", object));
        }
        assert!(split_line(b"<html>\n").is_err());
    }
}
