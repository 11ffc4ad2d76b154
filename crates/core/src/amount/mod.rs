//! Quantities, the names of resources, and amounts by resource.

pub mod quantity;
pub mod resource;
pub mod usage;
