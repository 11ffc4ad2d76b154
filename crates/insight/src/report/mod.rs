//! What `status`, `explain` and the dashboard show. These types are also the JSON output: only add to them.
//!
//! What the leader has published is shown as it stands. All else is asked of an engine that has been fed what
//! the caller can read, and says so in its [`Source`].

mod explain;
mod figure;
mod overview;
mod quota;
#[cfg(test)]
mod tests;
mod tree;
mod usage;
mod wait;
mod waiver;

pub use crate::world::{ObjectKind, Reference};
pub use explain::{
    Answer, ClaimDetails, ExplainError, Explanation, Fetched, Member, Remark, Remedy, Rendering, State, explain, fetch,
    probe,
};
pub use figure::{Cost, Figure, Source};
pub use overview::{Note, Overview, Pricing, overview};
pub use quota::{AuditFinding, GrantReport, KeptRoom, LimitReport, Problem, QuotaReport};
pub use tree::{NodeReport, ShareReport};
pub use usage::{Consumer, breakdown};
pub use wait::{Group, Lack, Place, Wait, Why};
pub use waiver::{Ground, Waiver};
