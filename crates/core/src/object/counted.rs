//! An object of any kind that a quota across namespaces counts, other than a pod or a volume claim.

use super::scopes::Scopes;
use crate::ids::ObjectRef;
use crate::limits::ledger::{Account, Charge};
use crate::{Name, Uid, Usage};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counted {
    /// With a uid of its own, so that another watch of the same object settles no reservation of this one's.
    pub id: ObjectRef,
    /// As `PLURAL` or `PLURAL.GROUP`.
    pub kind: Name,
    pub usage: Usage,
}

impl Counted {
    pub fn new(id: ObjectRef, kind: Name, usage: Usage) -> Self {
        Self { id: ObjectRef { uid: Uid::parse(&format!("counted/{}", id.uid)), ..id }, kind, usage }
    }

    pub fn account(&self) -> Account {
        Account::Counted(smol_str::format_smolstr!("{}/{}", self.kind, self.id.name))
    }

    pub fn charge(&self) -> Charge {
        Charge { scopes: Scopes::of_object(), usage: self.usage.clone() }
    }
}
