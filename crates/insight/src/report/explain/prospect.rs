//! The pod and the claims that an object has yet to create.

use tollgate_core::Usage;
use tollgate_core::limits::ledger::Charge;

/// A pod or claim that does not exist yet.
#[derive(Clone, Debug)]
pub(super) struct Fresh {
    pub charge: Charge,
    /// What Kubernetes itself would count for it, and for the objects that come with it.
    pub native: Usage,
}

impl Fresh {
    pub fn times(self, count: u64) -> Self {
        let all = |usage: Usage| usage.map(|_, each| each.times(count.cast_signed()));
        Self { charge: Charge { scopes: self.charge.scopes, usage: all(self.charge.usage) }, native: all(self.native) }
    }
}

#[derive(Debug, Default)]
pub(super) struct Prospect {
    /// How many more such pods advice must find room for.
    pub missing: u64,
    pub pod: Option<Fresh>,
    pub claims: Vec<Fresh>,
    /// How many pods it asks for, if that is more than it has.
    pub wanted: Option<u64>,
    /// Something could not be priced, so nothing can be said to fit.
    pub incomplete: bool,
    /// How it was all arrived at, a sentence each.
    pub caveats: Vec<String>,
}

impl Prospect {
    pub fn charges(&self) -> impl Iterator<Item = &Charge> {
        self.pod.iter().chain(&self.claims).map(|fresh| &fresh.charge)
    }
}
