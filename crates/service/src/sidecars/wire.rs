//! The messages of AAQ's `evaluate.PodUsage` service.

use bytes::Bytes;
use prost::Message;
use tollgate_api::view::{Numbers, decode};
use tollgate_core::price::calculated::{self, Appraisal};

pub const PRICE: &str = "/evaluate.PodUsage/PodUsageFunc";
pub const HEALTH: &str = "/evaluate.PodUsage/HealthCheck";

/// A pod or a resource list.
#[derive(Clone, Message)]
pub struct Json {
    #[prost(bytes = "bytes", tag = "1")]
    pub text: Bytes,
}

#[derive(Clone, Message)]
pub struct Question {
    #[prost(message, optional, tag = "1")]
    pub pod: Option<Json>,
    #[prost(message, repeated, tag = "2")]
    pub namespace: Vec<Json>,
}

#[derive(Message)]
pub struct Answer {
    #[prost(message, optional, tag = "1")]
    price: Option<Json>,
    #[prost(bool, tag = "2")]
    matched: bool,
    #[prost(message, optional, tag = "3")]
    error: Option<Error>,
}

#[derive(Message)]
struct Error {
    #[prost(bool, tag = "1")]
    failed: bool,
    #[prost(string, tag = "2")]
    why: String,
}

#[derive(Message)]
pub struct Health {
    #[prost(bool, tag = "1")]
    pub healthy: bool,
}

impl Answer {
    pub fn read(self) -> Result<Appraisal, String> {
        if let Some(error) = self.error.filter(|error| error.failed) {
            return Err(format!("it reported an error: {}", error.why));
        }
        if !self.matched {
            return Ok(Appraisal::Unmatched);
        }
        let text = self.price.unwrap_or_default().text;
        // Go writes a list that was never filled as `null`.
        let list = decode::<Option<Numbers>>(&String::from_utf8_lossy(&text)).map(Option::unwrap_or_default);
        list.and_then(|list| calculated::read(list.iter().map(|(name, number)| (name.as_str(), number.0))))
            .map(Appraisal::Matched)
            .map_err(|why| format!("its price is invalid: {}", why.trim_start_matches(['.', '?', ':', ' '])))
    }
}
