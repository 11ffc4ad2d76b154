//! The journal, as it stands in an annotation of the Lease.

use super::Mirror;
use super::{FormatError, ObjectRef, Scopes, Seat, WorkloadName, mirror};
use serde::{Deserialize, Serialize};
use tollgate_core::schedule::journal;
use tollgate_core::{Name, Uid, Usage};

/// The second has allowances for several namespaces, or for all. A journal with none of those is written in the first.
const VERSION: u32 = 2;

pub fn encode(journal: journal::Journal) -> String {
    let is_coarse = journal.allowances.iter().any(|allowance| allowance.namespaces.len() != 1);
    super::encode::<Journal>(if is_coarse { VERSION } else { 1 }, journal)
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
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        kept: Vec<Kept>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        claimants: Vec<Uid>,
    }

    #[serde(rename_all = "camelCase")]
    struct Kept = journal::Kept {
        namespace: Name,
        workload: WorkloadName,
        seat: Seat,
        of: Uid,
        scopes: Scopes,
        usage: Usage,
        lasts_ms: Option<u64>,
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Allowance {
    #[serde(flatten)]
    reach: Reach,
    #[serde(default, rename = "traits")]
    scopes: Scopes,
    usage: Usage,
    lasts_ms: u64,
}

/// A reader that knows only `namespace` fails on the other, and is then cautious about everything.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Reach {
    Namespace(Name),
    Namespaces(Vec<Name>),
}

impl Mirror for Allowance {
    type Core = journal::Allowance;

    fn of(journal::Allowance { namespaces, scopes, usage, lasts_ms }: Self::Core) -> Self {
        let reach = <[Name; 1]>::try_from(namespaces).map_or_else(Reach::Namespaces, |[only]| Reach::Namespace(only));
        Self { reach, scopes: Scopes::of(scopes), usage, lasts_ms }
    }

    fn into_core(self) -> Self::Core {
        let namespaces = match self.reach {
            Reach::Namespace(only) => vec![only],
            Reach::Namespaces(all) => all,
        };
        journal::Allowance { namespaces, scopes: self.scopes.into_core(), usage: self.usage, lasts_ms: self.lasts_ms }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_coarse_journal_has_a_later_version_and_no_field_that_the_first_could_misread() {
        for (namespaces, is_coarse) in [(vec!["a"], false), (vec!["a", "b"], true), (vec![], true)] {
            let allowance = journal::Allowance {
                namespaces: namespaces.into_iter().map(Name::from).collect(),
                ..Default::default()
            };
            let journal = journal::Journal { allowances: vec![allowance], ..Default::default() };
            let text = encode(journal.clone());
            assert_eq!((text.contains(r#""version":2"#), text.contains(r#""namespace":"#)), (is_coarse, !is_coarse));
            assert_eq!(decode(&text).unwrap(), journal);
        }
    }

    #[test]
    fn an_unknown_field_is_skipped_and_an_unknown_version_is_not() {
        assert_eq!(decode(r#"{"version": 1, "later": [7]}"#).unwrap(), journal::Journal::default());
        assert!(matches!(decode(r#"{"version": 3}"#), Err(FormatError::TooNew(3))));
        for damaged in ["", "[]", r#"{"covers": [{"namespace": "#, r#"{"covers": [{}]}"#] {
            assert!(matches!(decode(damaged), Err(FormatError::Malformed(_))), "{damaged}");
        }
    }
}
