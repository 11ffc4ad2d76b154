//! The engine, driven as the service drives it, with no cluster.

mod holds;
mod simulation;
mod support;
