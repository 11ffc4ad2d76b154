//! What takes room.

use tollgate_testkit::Amounts;

/// The part of `requests.cpu` that is not reclaimable. The run's tree gives all its room away as guarantees, so a team's
/// guarantee is its limit for this.
pub const ORDINARY_CPU: &str = "ordinary CPU";

/// Any object that takes room. The checker needs to know no more of a kind than this.
#[derive(Clone, Debug)]
pub struct Workload {
    pub namespace: String,
    /// The workloads of one account pay together, resource by resource, what the largest of them costs.
    pub account: String,
    pub cost: Amounts,
    pub state: State,
    /// What the report calls it.
    pub kind: &'static str,
    pub tie: Tie,
    /// Tollgate has begun to end it.
    pub is_evicted: bool,
}

/// Why room may be promised to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tie {
    None,
    /// It is a pod of the run's one replicated workload.
    Replica,
    /// With the name and the size.
    Group(String, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Waiting,
    Admitted,
    /// It counts only while something else of its account is admitted.
    Raising,
    Ended,
}
