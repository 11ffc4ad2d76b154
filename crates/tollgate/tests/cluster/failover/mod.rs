//! Limits hold, and releases resume, when a replica or the way to the API server fails.

mod deposed;
mod fleet;
mod handover;
mod healing;
mod lifts;
mod line;
mod namespace_deletion;
