//! Every rule about volume claims.
//!
//! The `index` holds the claims and all that refers to them. Four sets of rules read it through a `reader`: what is free
//! of charge (`chain`, `state`), whether a pod's volumes can work (`checks`), who holds a claim (`holders`), and what
//! becomes of a delete (`protection`).

pub mod chain;
pub mod checks;
pub mod fact;
pub mod holders;
pub mod index;
pub mod protection;
pub mod reader;
pub mod settings;
mod state;
pub mod storage;
