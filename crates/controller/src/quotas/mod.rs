//! What the leader keeps right about each quota: its status, its managed quota, its copies and its grants.

pub mod copies;
mod derived;
mod digest;
mod figures;
pub mod grants;
pub mod managed;
pub mod reconciler;
pub mod served;
pub mod status;
pub mod store;
