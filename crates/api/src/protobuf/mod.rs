//! Turns an object in Kubernetes' protobuf into the JSON of those fields that the views read.
//!
//! Most of a pod is of no concern to Tollgate. In protobuf the API server writes that far faster, and it is skipped unread.

mod shapes;

use crate::kind::Kind;
pub use shapes::STATUS;
use std::io::Write;

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
/// How an object begins.
const MAGIC: &[u8] = b"k8s\0";

/// The fields of one message that are wanted: the number of each, its name in JSON, and its type.
pub type Shape = &'static [(u64, &'static str, Type)];

#[derive(Clone, Copy)]
pub enum Type {
    /// Like a number, it is left out where it is empty, as in the API server's JSON.
    Text,
    Number,
    Flag,
    Time,
    Quantity,
    Message(Shape),
    /// A message whose fields JSON has in its parent.
    Inline(Shape),
    /// It is sent only where it is set, so an empty one counts.
    Optional(&'static Type),
    List(&'static Type),
    Map(&'static Type),
}

/// `None` for a kind that is read in JSON.
pub fn shape_of(kind: Kind) -> Option<Shape> {
    [(Kind::POD, shapes::POD), (Kind::CLAIM, shapes::CLAIM)].into_iter().find(|it| it.0 == kind).map(|it| it.1)
}

/// `None` unless these bytes are an object.
pub fn to_json(object: &[u8], shape: Shape) -> Option<String> {
    let mut json = Vec::with_capacity(1024);
    write_value(&mut json, Type::Message(shape), find(object.strip_prefix(MAGIC)?, 2)?)?;
    String::from_utf8(json).ok()
}

/// The type and the object of a watch's event.
pub fn split_event(event: &[u8]) -> Option<(&str, &[u8])> {
    Some((str::from_utf8(find(event, 1)?.bytes).ok()?, find(find(event, 2)?.bytes, 1)?.bytes))
}

/// A field has one or the other.
#[derive(Clone, Copy, Default, PartialEq)]
struct Value<'a> {
    number: i64,
    bytes: &'a [u8],
}

fn take_varint(from: &mut &[u8]) -> Option<u64> {
    let digits = from.split_off(..=from.iter().take(10).position(|byte| *byte < 0x80)?)?;
    Some(digits.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f)))
}

fn take_field<'a>(from: &mut &'a [u8]) -> Option<(u64, Value<'a>)> {
    let key = take_varint(from)?;
    let (number, length) = match key & 7 {
        0 => (take_varint(from)?.cast_signed(), 0),
        1 => (0, 8),
        2 => (0, take_varint(from)?.try_into().ok()?),
        5 => (0, 4),
        _ => return None,
    };
    Some((key >> 3, Value { number, bytes: from.split_off(..length)? }))
}

fn find(mut message: &[u8], wanted: u64) -> Option<Value<'_>> {
    while !message.is_empty() {
        match take_field(&mut message)? {
            (number, value) if number == wanted => return Some(value),
            _ => {}
        }
    }
    Some(Value::default())
}

fn write_value(json: &mut Vec<u8>, of: Type, value: Value<'_>) -> Option<()> {
    match of {
        Type::Text => serde_json::to_writer(json, &String::from_utf8_lossy(value.bytes)).ok(),
        Type::Number => serde_json::to_writer(json, &value.number).ok(),
        Type::Flag => serde_json::to_writer(json, &(value.number != 0)).ok(),
        Type::Quantity => write_value(json, Type::Text, find(value.bytes, 1)?),
        Type::Time => match jiff::Timestamp::from_second(find(value.bytes, 1)?.number) {
            Ok(time) => write!(json, "\"{time}\"").ok(),
            // Only this object is malformed then.
            Err(_) => write!(json, "\"out of range\"").ok(),
        },
        Type::Message(shape) => {
            json.push(b'{');
            write_fields(json, shape, value.bytes)?;
            write!(json, "}}").ok()
        }
        Type::Inline(shape) => write_fields(json, shape, value.bytes),
        Type::Optional(inner) | Type::List(inner) => write_value(json, *inner, value),
        Type::Map(inner) => {
            write_value(json, Type::Text, find(value.bytes, 1)?)?;
            json.push(b':');
            write_value(json, *inner, find(value.bytes, 2)?)
        }
    }
}

/// The API server writes the entries of a list or a map one after another.
fn write_fields(json: &mut Vec<u8>, shape: Shape, mut message: &[u8]) -> Option<()> {
    let mut last = None;
    while !message.is_empty() {
        let (number, value) = take_field(&mut message)?;
        let Some((_, name, of)) = shape.iter().find(|field| field.0 == number) else { continue };
        let (open, close) = match of {
            Type::Text | Type::Number | Type::Time if value == Value::default() => continue,
            Type::Inline(_) => {
                write_value(json, *of, value)?;
                continue;
            }
            Type::List(_) => ("[", "]"),
            Type::Map(_) => ("{", "}"),
            _ => ("", ""),
        };
        if last.replace(number) == Some(number) && !close.is_empty() {
            *json.last_mut()? = b',';
        } else {
            let comma = if json.ends_with(b"{") { "" } else { "," };
            [comma, "\"", name, "\":", open].iter().for_each(|part| json.extend_from_slice(part.as_bytes()));
        }
        write_value(json, *of, value)?;
        json.extend_from_slice(close.as_bytes());
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
        [&[number << 3 | 2, bytes.len() as u8], bytes].concat()
    }

    #[test]
    fn no_value_harms_the_rest_and_what_is_cut_short_is_not_read() {
        let far_off = field(8, &[8, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f]);
        let meta = [field(1, b"\"\xff{"), far_off, field(14, b""), field(14, b"]")].concat();
        let pod = [MAGIC, &field(2, &field(1, &meta))].concat();
        let json = r#"{"metadata":{"name":"\"�{","creationTimestamp":"out of range","finalizers":["","]"]}}"#;
        assert_eq!(to_json(&pod, shapes::POD).unwrap(), json);
        assert!((MAGIC.len() + 1..pod.len()).all(|end| to_json(&pod[..end], shapes::POD).is_none()));
    }
}
