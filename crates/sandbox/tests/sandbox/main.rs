//! The sandbox's own tests. None of them runs Tollgate.

mod actors;
mod binaries;
mod cleanup;
mod cluster;
mod kubelet;
mod net;
