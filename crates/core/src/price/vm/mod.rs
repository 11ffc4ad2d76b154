//! What a VM costs. The `index` knows which pods belong to which VM, and `launchers` prices them together.

mod bound;
pub mod index;
pub mod launchers;
mod overhead;
pub(crate) mod pricer;
mod size;
