//! Proof that a trusted controller created an object.
//!
//! A proof reads `v1.<issued>.<size>.<signature>`, and is a stored format. The signature covers
//! the object's namespace, name, role, owner, images and commands, so it fits no other object. `issued`
//! must lie near the object's creation, so it does not fit a later namesake either.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::{digest, hmac};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tollgate_core::object::pod::Standing;
use tollgate_core::{Time, Usage};

/// In place of a proof: Tollgate saw an untrusted user create this.
pub const NONE: &str = "none";

/// How far Tollgate's clock and the API server's may differ.
const MAX_SKEW_SECONDS: u64 = 600;

/// The secrets that all replicas share. The first signs, and any verifies.
#[derive(Clone, Debug, Default)]
pub struct Keyring(Vec<hmac::Key>);

/// What a proof vouches for.
pub struct Signed<'a> {
    pub fields: Vec<&'a str>,
    pub size: &'a Usage,
}

/// Joins fields so that no two lists give the same bytes.
fn frame<'a>(fields: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    for field in fields {
        bytes.extend((field.len() as u64).to_be_bytes());
        bytes.extend(field.as_bytes());
    }
    bytes
}

/// A digest of `fields` that is the same in every replica and release.
pub fn fingerprint<'a>(fields: impl IntoIterator<Item = &'a str>) -> [u64; 2] {
    let digest = digest::digest(&digest::SHA256, &frame(fields));
    let word = |at: usize| digest.as_ref().iter().skip(at).take(8).fold(0, |word, byte| word << 8 | u64::from(*byte));
    [word(0), word(8)]
}

fn size_digest(size: &Usage) -> String {
    let entries: Vec<String> = size.iter().map(|(resource, amount)| format!("{resource}={amount}")).collect();
    format!("{:016x}", fingerprint(entries.iter().map(String::as_str))[0])
}

/// An annotation's value that only Tollgate can have written, under that key and on that object.
#[derive(Serialize, Deserialize)]
struct Sealed<'a> {
    #[serde(borrow)]
    value: &'a RawValue,
    signature: String,
}

impl Keyring {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a [u8]>) -> Self {
        Self(secrets.into_iter().map(|secret| hmac::Key::new(hmac::HMAC_SHA256, secret)).collect())
    }

    /// A signature that is safe in a URL. An empty keyring gives one that nothing accepts.
    pub fn sign<'a>(&self, fields: impl IntoIterator<Item = &'a str>) -> String {
        self.0.first().map(|key| BASE64.encode(hmac::sign(key, &frame(fields)))).unwrap_or_default()
    }

    pub fn accepts<'a>(&self, fields: impl IntoIterator<Item = &'a str>, signature: &str) -> bool {
        let message = frame(fields);
        BASE64.decode(signature).is_ok_and(|tag| self.0.iter().any(|key| hmac::verify(key, &message, &tag).is_ok()))
    }

    pub fn prove(&self, signed: &Signed<'_>, now: Time) -> String {
        let head = format!("v1.{}.{}", now.0 / 1000, size_digest(signed.size));
        format!("{head}.{}", self.sign(["proof", &head].into_iter().chain(signed.fields.iter().copied())))
    }

    /// `object` is the uid of the object or, before it has one, its namespace and name.
    pub fn seal(&self, key: &str, object: &str, value: &impl Serialize) -> String {
        let sealed = |value: Box<RawValue>| {
            serde_json::to_string(&Sealed { value: &value, signature: self.sign(["sealed", key, object, value.get()]) })
        };
        serde_json::value::to_raw_value(value).and_then(sealed).unwrap_or_default()
    }

    pub fn open<T: DeserializeOwned>(&self, key: &str, object: &str, text: &str) -> Option<T> {
        let Sealed { value, signature } = serde_json::from_str(text).ok()?;
        serde_json::from_str(value.get())
            .ok()
            .filter(|_| self.accepts(["sealed", key, object, value.get()], &signature))
    }

    /// Seals a value anew, whoever sealed it. For a reader that lacks the cluster's key, and believes what it sees.
    pub fn reseal(&self, key: &str, object: &str, text: &str) -> Option<String> {
        Some(self.seal(key, object, &serde_json::from_str::<Sealed<'_>>(text).ok()?.value))
    }

    pub fn check(&self, proof: &str, signed: &Signed<'_>, created: Time) -> Standing {
        let Some((head, signature)) = proof.rsplit_once('.') else { return Standing::Lost };
        let ["v1", issued, size] = head.splitn(3, '.').collect::<Vec<_>>()[..] else { return Standing::Lost };
        let timely = issued.parse::<i64>().is_ok_and(|issued| issued.abs_diff(created.0 / 1000) <= MAX_SKEW_SECONDS);
        if !timely || !self.accepts(["proof", head].into_iter().chain(signed.fields.iter().copied()), signature) {
            Standing::Lost
        } else if size == size_digest(signed.size) {
            Standing::Proven
        } else {
            Standing::Resized
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    use tollgate_core::{Amount, Resource};

    #[test]
    fn a_sealed_value_opens_only_under_its_key_and_on_its_object() {
        let keys = Keyring::new([&b"secret"[..]]);
        let text = keys.seal("size", "pod", &7);
        assert_eq!(keys.open("size", "pod", &text), Some(7));
        for (key, object, text) in
            [("age", "pod", &text), ("size", "other", &text), ("size", "pod", &text.replacen('7', "8", 1))]
        {
            assert_eq!(keys.open::<i32>(key, object, text), None);
        }
    }

    #[test]
    fn a_proof_fits_one_object_only() {
        let (keys, now) = (Keyring::new([&b"secret"[..]]), Time(1_800_000_000_000));
        let size = Usage::from([(Resource::CPU, Amount::ONE)]);
        let signed = Signed { fields: vec!["team", "pod"], size: &size };
        let proof = keys.prove(&signed, now);

        assert_eq!(keys.check(&proof, &signed, now), Standing::Proven);
        assert_eq!(keys.check(&proof, &Signed { fields: vec!["tea", "mpod"], size: &size }, now), Standing::Lost);
        assert_eq!(keys.check(&proof, &signed, Time(now.0 + 3_600_000)), Standing::Lost);
        assert_eq!(Keyring::new([&b"other"[..]]).check(&proof, &signed, now), Standing::Lost);
        assert_eq!(Keyring::default().check(&Keyring::default().prove(&signed, now), &signed, now), Standing::Lost);
        assert_eq!(keys.check(&proof, &Signed { size: &size.plus(&size), ..signed }, now), Standing::Resized);
    }
}
