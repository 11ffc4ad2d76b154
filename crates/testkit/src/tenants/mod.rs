//! Namespaces with their tenants and quotas.

pub(crate) mod namespace;
pub(crate) mod quota;
pub(crate) mod team;
