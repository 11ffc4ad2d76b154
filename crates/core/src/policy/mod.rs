//! Tollgate's rules about quotas and edits, apart from what fits.
//!
//! `edits` says who may change what a price rests on. `counting` says whether the ledger or a native quota enforces a
//! limit. `conditions` says what defeats a quota, with the help of the other modules.

pub mod advice;
pub mod audit;
pub mod bounds;
pub mod conditions;
pub mod counting;
pub mod counts;
pub mod delegation;
pub mod edits;
pub mod following;
pub mod naming;
pub mod overlap;
pub mod validate;
