//! Namespaces with their tenants and quotas.

pub mod load;
pub(crate) mod mischief;
pub(crate) mod namespace;
pub(crate) mod neighbours;
pub(crate) mod quota;
pub(crate) mod team;
