//! Reads only the fields that Tollgate needs, and turns them into the core's facts.
//!
//! Each object is decoded alone, so that a malformed one affects nothing else.

pub mod cdi;
pub mod claim;
pub mod counted;
pub mod devices;
pub mod discovery;
pub mod job;
pub mod kubevirt;
pub mod meta;
mod modes;
pub mod owner;
pub mod pod;
pub mod policy;
pub mod proofs;
pub mod published;
pub mod quota;
pub mod rescue;
pub mod selector;
pub mod settings;
pub mod sharing;
pub mod storage;
pub mod ties;
pub mod volumes;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, de};
use std::fmt;
use tollgate_core::error::FieldError;
use tollgate_core::{Amount, Name, Resource, Usage};

/// The longest that a message made from a user's text may get.
const MAX_MESSAGE: usize = 300;

/// Decodes an object, or says in a line which field is wrong.
pub fn decode<T: DeserializeOwned>(json: &str) -> Result<T, FieldError> {
    serde_json::from_str(json).or_else(|_| {
        // Tracking the path is slow, so it is done only to explain a failure.
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
            let cause = error.inner().to_string();
            let cause = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause);
            let tidy = |text: &str| text.chars().filter(|c| !c.is_control()).take(MAX_MESSAGE / 2).collect::<String>();
            FieldError::new(tidy(&error.path().to_string()), tidy(cause))
        })
    })
}

/// Any object, of which only the spec is read.
#[derive(Deserialize)]
pub struct WithSpec<S> {
    #[serde(default)]
    pub spec: S,
}

/// Reads `null` as the default.
pub(crate) fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// A quantity written as text or as a bare number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Number(pub Amount);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Number;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a quantity")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Number, E> {
                text.trim().parse().map(Number).map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Number, E> {
                Ok(Number(Amount::units(number)))
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Number, E> {
                self.visit_str(&number.to_string())
            }

            // The shortest text that gives this float is the text that was written.
            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Number, E> {
                self.visit_str(&format!("{number:e}"))
            }
        }
        from.deserialize_any(Visitor)
    }
}

pub type Numbers = std::collections::BTreeMap<Name, Number>;

/// Requests and limits, as containers, pods, claims and VMIs write them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Requirements {
    #[serde(deserialize_with = "nullable")]
    pub requests: Numbers,
    #[serde(deserialize_with = "nullable")]
    pub limits: Numbers,
}

pub(crate) fn charged(
    numbers: &Numbers,
    resource: fn(&str) -> Option<Resource>,
) -> impl Iterator<Item = (Resource, Amount)> {
    numbers.iter().filter_map(move |(name, number)| Some((resource(name)?, number.0)))
}

impl Requirements {
    /// Under their quota names, zeros included.
    pub fn entries(&self) -> impl Iterator<Item = (Resource, Amount)> {
        charged(&self.requests, Resource::requested).chain(charged(&self.limits, Resource::limited))
    }

    pub fn usage(&self) -> Usage {
        self.entries().collect()
    }
}
