//! The engine, driven as the service drives it, with no cluster.

mod holds;
mod properties;
mod simulation;
mod support;
mod vms;
