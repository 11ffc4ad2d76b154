//! The journal, as it stands in an annotation of the Lease.

use super::{FormatError, ObjectRef, Scopes, mirror};
use tollgate_core::schedule::journal;
use tollgate_core::{Name, Usage};

const VERSION: u32 = 1;

pub fn encode(journal: journal::Journal) -> String {
    super::encode::<Journal>(VERSION, journal)
}

pub fn decode(text: &str) -> Result<journal::Journal, FormatError> {
    super::decode::<Journal>(VERSION, text.as_bytes())
}

mirror! {
    struct Journal = journal::Journal {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        #[serde(rename = "lifts")]
        ungatings: Vec<ObjectRef>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        #[serde(rename = "covers")]
        allowances: Vec<Allowance>,
    }

    #[serde(rename_all = "camelCase")]
    struct Allowance = journal::Allowance {
        namespace: Name,
        #[serde(default)]
        #[serde(rename = "traits")]
        scopes: Scopes,
        usage: Usage,
        lasts_ms: u64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_field_is_skipped_and_an_unknown_version_is_not() {
        assert_eq!(decode(r#"{"version": 1, "later": [7]}"#).unwrap(), journal::Journal::default());
        assert!(matches!(decode(r#"{"version": 2}"#), Err(FormatError::TooNew(2))));
        for damaged in ["", "[]", r#"{"covers": [{"namespace": "#, r#"{"covers": [{}]}"#] {
            assert!(matches!(decode(damaged), Err(FormatError::Malformed(_))), "{damaged}");
        }
    }
}
