//! What the controller and the installer must agree on about the webhooks.

pub mod configuration;
pub mod named;
pub mod route;
