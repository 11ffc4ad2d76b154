//! The messages of AAQ's `evaluate.PodUsage` service.

use super::failure::Failure;
use bytes::Bytes;
use prost::Message;
use tollgate_api::view::{Numbers, decode};
use tollgate_core::error::FieldError;
use tollgate_core::object::pod::Calculation;
use tollgate_core::price::calculators::answer;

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
    pub fn read(self) -> Result<Calculation, Failure> {
        if let Some(error) = self.error.filter(|error| error.failed) {
            return Err(Failure::Reported(error.why));
        }
        if !self.matched {
            return Ok(Calculation::Unmatched);
        }
        let text = self.price.unwrap_or_default().text;
        // Go writes a list that was never filled as `null`.
        let unreadable =
            |why: FieldError| Failure::Unreadable(why.to_string().trim_start_matches(['.', '?', ':', ' ']).into());
        let list = decode::<Option<Numbers>>(&String::from_utf8_lossy(&text)).map_err(unreadable)?.unwrap_or_default();
        Ok(Calculation::Matched(answer::read(list.iter().map(|(name, number)| (name.as_str(), number.0)))?))
    }
}

/// The bytes here were written by Google's protobuf runtime, from the messages in AAQ's `evaluate.proto`.
#[cfg(test)]
mod tests {
    use super::*;
    use tollgate_core::{Amount, Resource, Usage};

    fn read(bytes: &[u8]) -> Result<Calculation, Failure> {
        Answer::decode(bytes).unwrap().read()
    }

    #[test]
    fn a_question_is_written_as_aaq_writes_it() {
        let json = |text: &'static str| Json { text: text.into() };
        let question = Question { pod: Some(json(r#"{"a":1}"#)), namespace: vec![json(r#"{"b":2}"#), json("{}")] };
        assert_eq!(question.encode_to_vec(), b"\n\t\n\x07{\"a\":1}\x12\t\n\x07{\"b\":2}\x12\x04\n\x02{}");
    }

    #[test]
    fn answers_are_read_as_aaq_reads_them() {
        let price = Usage::from([(Resource::CPU, Amount::millis(1500))]);
        assert_eq!(read(b"\n\x11\n\x0f{\"cpu\":\"1500m\"}\x10\x01\x1a\x00"), Ok(Calculation::Matched(price)));
        assert_eq!(read(b"\n\x06\n\x04null\x1a\x00"), Ok(Calculation::Unmatched));
        assert_eq!(read(b"\n\x06\n\x04null\x10\x01\x1a\x00"), Ok(Calculation::Matched(Usage::default())));
        assert_eq!(
            read(b"\n\x06\n\x04null\x10\x01\x1a\x15\x08\x01\x12\x11no licence server"),
            Err(Failure::Reported("no licence server".into()))
        );
        assert!(Health::decode(&b"\x08\x01"[..]).unwrap().healthy);
    }

    #[test]
    fn a_match_without_a_resource_list_is_an_error() {
        for text in ["", "[]", "{", "7", r#"{"cpu": {}}"#] {
            let answer = Answer { price: Some(Json { text: text.into() }), matched: true, error: None };
            assert!(answer.read().unwrap_err().to_string().starts_with("its price is invalid"), "{text}");
        }
    }
}
