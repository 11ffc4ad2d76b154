//! The admission webhooks. `server` takes a call, `router` hands it to the webhook for its path, and `room` gets the
//! leader's answer.

pub mod claims;
pub mod objects;
pub mod pods;
mod quantities;
pub mod quotas;
mod review;
mod room;
pub mod router;
pub mod server;
pub mod settings;
pub mod sharing;
pub mod vmis;
