//! One replica leads. It alone gives room away, and writes anything but certificates.

pub mod driver;
pub mod election;
pub mod evictions;
pub mod leadership;
pub mod term;
pub mod writes;
