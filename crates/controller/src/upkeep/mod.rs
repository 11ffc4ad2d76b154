//! Keeps the installation right, as far as that is a replica's job.

pub mod alarms;
pub mod checks;
pub mod labels;
pub mod renewal;
pub mod repair;
