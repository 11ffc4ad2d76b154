//! What the leader keeps right about each quota: its status, its managed quota and its copies.

pub mod copies;
mod derived;
mod digest;
mod figures;
pub mod managed;
pub mod reconciler;
pub mod served;
pub mod status;
pub mod store;
