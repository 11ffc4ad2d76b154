//! The values of the signed annotations. Each signature fits one key on one object.

use super::{Mirror, Scopes, mirror};
use crate::names::annotation;
use crate::proof::Keyring;
use serde::{Deserialize, Serialize};
use tollgate_core::object::{pod, vm};
use tollgate_core::{Amount, Uid, Usage};

mirror! {
    pub(super) struct Guest = vm::Guest {
        cpu: Amount,
        memory: Amount,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        overhead: Option<Amount>,
    }

    pub(super) struct Inherited = pod::Inherited {
        #[serde(rename = "traits")]
        scopes: Scopes,
        size: Size,
    }

    struct Size = pod::Size {
        whole: Usage,
        compute: Usage,
    }
}

#[derive(Serialize, Deserialize)]
struct SignedStamp {
    #[serde(flatten)]
    guest: Guest,
    #[serde(default)]
    proven: bool,
    #[serde(default)]
    signature: String,
}

fn stamp_fields(vm::Stamp { guest, proven }: vm::Stamp, pod: String) -> [String; 6] {
    let overhead = guest.overhead.map(String::from).unwrap_or_default();
    ["stamp".into(), pod, guest.cpu.into(), guest.memory.into(), overhead, proven.to_string()]
}

impl Keyring {
    /// The value of [`annotation::GUEST`] on a launcher, which `pod` names by its uid or, before it has one, by its origin.
    pub fn seal_stamp(&self, stamp: vm::Stamp, pod: impl Into<String>) -> String {
        let signature = self.sign(stamp_fields(stamp, pod.into()).iter().map(String::as_str));
        let signed = SignedStamp { guest: Guest::of(stamp.guest), proven: stamp.proven, signature };
        serde_json::to_string(&signed).unwrap_or_default()
    }

    /// A stamp, and whether Tollgate wrote it on this pod. Anyone could have while its namespace was ungated.
    pub fn open_stamp(&self, text: &str, pod: impl Into<String>) -> Option<(vm::Stamp, bool)> {
        let SignedStamp { guest, proven, signature } = serde_json::from_str(text).ok()?;
        let stamp = vm::Stamp { guest: guest.into_core(), proven };
        Some((stamp, self.accepts(stamp_fields(stamp, pod.into()).iter().map(String::as_str), &signature)))
    }

    pub fn seal_inherited(&self, inherited: pod::Inherited, pod: Uid) -> String {
        self.seal(annotation::INHERITED, &pod.to_string(), &Inherited::of(inherited))
    }

    pub fn open_inherited(&self, text: &str, pod: Uid) -> Option<pod::Inherited> {
        self.open(annotation::INHERITED, &pod.to_string(), text).map(Inherited::into_core)
    }

    pub fn seal_grown(&self, size: vm::Guest, vmi: Uid) -> String {
        self.seal(annotation::GROWN, &vmi.to_string(), &Guest::of(size))
    }

    pub fn open_grown(&self, text: &str, vmi: Uid) -> Option<vm::Guest> {
        self.open(annotation::GROWN, &vmi.to_string(), text).map(Guest::into_core)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_is_believed_only_as_written_and_where_written() {
        let (keys, pod) = (Keyring::new([&b"secret"[..]]), Uid::from_bits(1));
        let guest = vm::Guest { cpu: Amount::ONE, memory: Amount::units(7), overhead: Some(Amount::units(3)) };
        let stamp = vm::Stamp { guest, proven: true };
        let text = keys.seal_stamp(stamp, pod);
        assert_eq!(keys.open_stamp(&text, pod), Some((stamp, true)));
        assert_eq!(keys.open_stamp(&text, Uid::from_bits(2)), Some((stamp, false)));
        assert!(!keys.open_stamp(&text.replace(r#""overhead":"3""#, r#""overhead":"7""#), pod).unwrap().1);
    }
}
