//! The development commands behind the aliases in `.cargo/config.toml`. Tests use some of them too.

pub mod bench;
pub mod cargo;
pub mod chart;
pub mod demo;
pub mod faults;
pub mod image;
pub mod neighbours;
pub mod node;
pub mod release;
pub mod replay;

/// The root of the workspace.
pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
