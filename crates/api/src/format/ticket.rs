//! The key that links the two webhook calls of one request. The calls may reach replicas of different releases.

use crate::proof::fingerprint;
use crate::view::meta::Meta;
use tollgate_core::ids::{ObjectRef, TicketKey};
use tollgate_core::{Usage, Version};

/// What both calls have in common.
pub struct Write<'a> {
    /// The plural, such as `pods`.
    pub resource: &'a str,
    pub namespace: &'a str,
    pub user: &'a str,
    pub meta: &'a Meta,
    pub dry_run: bool,
    pub detail: Detail<'a>,
}

/// What else tells writes to one name apart.
#[derive(Clone, Copy)]
pub enum Detail<'a> {
    /// The name of a new pod's token volume, which the API server chooses at random. Empty if it has none.
    NewPod(&'a str),
    /// The pod or VMI that is updated. Written `UID@VERSION`.
    Update(&'a ObjectRef),
    /// The version that a claim or a counted object had, zero if it is new, and its price. Written `VERSION {NAME: AMOUNT, NAME: AMOUNT}`.
    Claim(Version, &'a Usage),
}

impl Write<'_> {
    /// The fingerprint of the resource, namespace, user, `generateName` or else name, `dry` or nothing, and the detail.
    pub fn key(&self) -> TicketKey {
        let Self { resource, namespace, user, meta, dry_run, ref detail } = *self;

        let detail = match detail {
            Detail::NewPod(volume) => (*volume).into(),
            Detail::Update(id) => format!("{}@{}", id.uid, id.version),
            Detail::Claim(version, price) => {
                let amounts: Vec<_> =
                    price.iter().map(|(name, amount)| format!("{}: {amount}", name.as_str())).collect();
                format!("{version} {{{}}}", amounts.join(", "))
            }
        };
        TicketKey(fingerprint([
            resource,
            namespace,
            user,
            meta.name_or_prefix(),
            if dry_run { "dry" } else { "" },
            &detail,
        ]))
    }
}
