//! Stand-ins for the network around Tollgate. All listen on loopback, and stop when dropped.

pub(crate) mod balancer;
pub(crate) mod caller;
pub(crate) mod checkpoint;
pub(crate) mod faults;
pub(crate) mod lag;
pub(crate) mod leader;
pub(crate) mod proxy;
mod server;
pub(crate) mod webhook;
