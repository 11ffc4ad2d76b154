//! The engine, driven as the controller drives it, with no cluster.

mod audit;
mod bounds;
mod calculators;
mod helpers;
mod holders;
mod holds;
mod journal;
mod metering;
mod policy;
mod properties;
mod shares;
mod sharing;
mod simulation;
mod support;
mod ungatings;
mod vms;
mod waivers;
mod what_if;
mod workloads;
