//! Names, uids and resource versions.

use serde::{Deserialize, Serialize};
use std::fmt;

/// The name of an object or a namespace. Cheap to clone.
pub type Name = smol_str::SmolStr;

/// An object's identity. Names are reused; uids are not.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Name", into = "String")]
pub struct Uid([u64; 2]);

impl Uid {
    pub const fn from_bits(bits: u128) -> Self {
        Self([(bits >> 64) as u64, bits as u64])
    }

    /// Reads a UUID as the API server writes it. Any other text, which an owner reference may
    /// hold, is hashed: it then matches only the same text.
    pub fn parse(text: &str) -> Self {
        const FNV_BASIS: u128 = 0x6c62272e07bb014262b821756295c58d;
        const FNV_PRIME: u128 = 0x0000000001000000000000000000013b;
        let hash = |hash: u128, byte: u8| (hash ^ u128::from(byte)).wrapping_mul(FNV_PRIME);
        Self::from_bits(uuid(text).unwrap_or_else(|| text.bytes().fold(FNV_BASIS, hash)))
    }

    /// Reads a UUID and nothing else.
    pub fn parse_strictly(text: &str) -> Option<Self> {
        uuid(text).map(Self::from_bits)
    }
}

fn uuid(text: &str) -> Option<u128> {
    if text.len() != 36 {
        return None;
    }
    text.bytes().enumerate().try_fold(0u128, |bits, (at, byte)| match (at, byte) {
        (8 | 13 | 18 | 23, dash) => (dash == b'-').then_some(bits),
        (_, b'0'..=b'9') => Some(bits << 4 | u128::from(byte - b'0')),
        (_, b'a'..=b'f') => Some(bits << 4 | u128::from(byte - b'a' + 10)),
        _ => None,
    })
}

impl From<Name> for Uid {
    fn from(text: Name) -> Self {
        Self::parse(&text)
    }
}

impl From<Uid> for String {
    fn from(uid: Uid) -> Self {
        uid.to_string()
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [high, low] = self.0;
        let (a, b, c) = (high >> 32, high >> 16 & 0xffff, high & 0xffff);
        write!(f, "{a:08x}-{b:04x}-{c:04x}-{:04x}-{:012x}", low >> 48, low & 0xffff_ffff_ffff)
    }
}

impl fmt::Debug for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A `resourceVersion`. Within one kind, a later write has a greater one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(pub u64);

impl Version {
    /// An object that has not been stored has version zero.
    pub fn parse(text: &str) -> Self {
        Self(text.parse().unwrap_or(0))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Room that has been given to a write which the cluster does not show yet. No two terms use the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReservationId(pub(crate) u64);

/// A piece of room that is kept for a pod to come. A later one has a greater number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeepId(pub(crate) u64);

/// Numbers one leader's drafts of the journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(pub u64);

/// A digest of what the two webhook calls of one request have in common. Requests that look alike share a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TicketKey(pub [u64; 2]);

/// A digest of a pod's `generateName`, or else its name. The retries of one create have it in common, as do its siblings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Family(pub u64);

impl Family {
    /// The default stands for one that is not known.
    pub fn includes(self, other: Self) -> bool {
        self == other && self != Self::default()
    }
}

/// One stored state of one namespaced object.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectRef {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub version: Version,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uuid_prints_as_it_was_read() {
        let text = "00f1e2d3-0c4b-5a69-0788-000102030405";
        assert_eq!(Uid::parse(text).to_string(), text);
    }

    #[test]
    fn other_spellings_are_other_uids() {
        let text = "00f1e2d3-0c4b-5a69-0788-000102030405";
        assert_ne!(Uid::parse(text), Uid::parse(&text.to_uppercase()));
        assert_ne!(Uid::parse("a"), Uid::parse("b"));
    }
}
