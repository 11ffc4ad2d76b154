//! Which pods and claims count as made by KubeVirt or CDI.
//!
//! Where the key is not at hand, an object that is believed is signed anew with a key that serves nothing else.
//! So it takes the same path through the views as it does in the leader.

use crate::names::annotation;
use crate::proof;
use crate::proof::Keyring;
use crate::view::claim::ClaimView;
use crate::view::kubevirt::VmiView;
use crate::view::meta::Meta;
use crate::view::pod::PodView;
use std::sync::{Arc, LazyLock};
use tollgate_core::error::FieldError;
use tollgate_core::object::claim::Claim;
use tollgate_core::object::pod::{Pod, Role, Standing};
use tollgate_core::object::vm::Vmi;

static STAND_IN: LazyLock<Keyring> = LazyLock::new(|| Keyring::new([&b"read-only view"[..]]));

#[derive(Clone, Debug)]
pub enum Proofs {
    /// Checked with the cluster's keys, as the leader does.
    Checked(Arc<Keyring>),
    /// A proof is believed unchecked. An object that has none is treated as the leader treats it.
    Believed,
    /// Whatever looks like KubeVirt's or CDI's is theirs, unless Tollgate has marked it as not. For manifests.
    Assumed,
}

/// The part of a proof that tells the size that it was made for.
fn size_in(proof: &str) -> Option<&str> {
    proof.split('.').nth(2)
}

impl Proofs {
    pub(crate) fn keys(&self) -> &Keyring {
        match self {
            Self::Checked(keys) => keys,
            _ => &STAND_IN,
        }
    }

    fn believes(&self, meta: &Meta) -> bool {
        match (self, meta.annotation(annotation::PROOF)) {
            (Self::Checked(_), _) | (_, Some(proof::NONE)) | (Self::Believed, None) => false,
            (Self::Believed, Some(proof)) => size_in(proof).is_some(),
            (Self::Assumed, _) => true,
        }
    }

    pub(crate) fn pod(&self, view: &mut PodView) -> Pod {
        if let Self::Checked(keys) = self {
            return view.facts(keys);
        }
        let mut resized = false;
        if self.believes(&view.metadata)
            && let Some(claimed_role) = view.claimed_role()
        {
            let proof = view.prove(&claimed_role, &STAND_IN, view.metadata.created());
            let before = view.metadata.annotations.insert(annotation::PROOF.into(), proof.as_str().into());
            resized =
                matches!(self, Self::Believed) && before.is_some_and(|before| size_in(&before) != size_in(&proof));
        }
        let uid = view.metadata.uid;
        if let Some(text) = view.metadata.annotations.get_mut(annotation::GUEST)
            && let Some((stamp, _)) = STAND_IN.open_stamp(text, uid)
        {
            *text = STAND_IN.seal_stamp(stamp, uid).into();
        }
        if matches!(self, Self::Assumed) || view.metadata.annotations.contains_key(annotation::BORN_RECLAIMABLE) {
            let birthmark = view.birthmark(&STAND_IN).unwrap_or_default();
            view.metadata.annotations.insert(annotation::BORN_RECLAIMABLE.into(), birthmark.into());
        }
        let path = view.path();
        self.believe_sealed(&mut view.metadata, annotation::CREATOR, &path);
        self.believe_sealed(&mut view.metadata, annotation::INHERITED, &uid.to_string());
        let mut pod = view.facts(self.keys());
        match pod.role.as_deref_mut().filter(|_| resized) {
            Some(Role::Launcher(launcher)) => launcher.standing = launcher.standing.min(Standing::Resized),
            Some(Role::Attachment { proven, .. }) => *proven = false,
            _ => {}
        }
        pod
    }

    fn believe_sealed(&self, meta: &mut Meta, key: &str, object: &str) {
        if let Some(text) = meta.annotations.get_mut(key).filter(|_| !matches!(self, Self::Checked(_))) {
            *text = STAND_IN.reseal(key, object, text).unwrap_or_default().into();
        }
    }

    pub(crate) fn vmi(&self, view: &mut VmiView) -> Result<Vmi, FieldError> {
        let uid = view.metadata.uid.to_string();
        self.believe_sealed(&mut view.metadata, annotation::GROWN, &uid);
        view.facts(self.keys())
    }

    pub(crate) fn claim(&self, view: &mut ClaimView) -> Claim {
        if self.believes(&view.metadata)
            && let Some(serves) = view.claimed_role()
        {
            let proof = view.prove(&serves, &STAND_IN, view.metadata.created());
            view.metadata.annotations.insert(annotation::PROOF.into(), proof.into());
        }
        view.facts(self.keys())
    }
}
