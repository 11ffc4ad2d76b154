//! The engine, driven as the service drives it, with no cluster.

mod audit;
mod bounds;
mod calculators;
mod helpers;
mod holders;
mod holds;
mod journal;
mod lifts;
mod properties;
mod simulation;
mod support;
mod vms;
mod waivers;
