//! Why a calculator gave no price.

use tollgate_core::price::calculators::answer::InvalidPrice;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// In the roster's words.
    #[error("{0}")]
    Missing(String),
    #[error("Tollgate has not read the whole pod yet")]
    Unread,
    #[error("the namespace's pods are over {0} MiB, too much to send to a sidecar calculator")]
    TooLarge(usize),
    #[error("cannot connect: {0}")]
    Unreachable(String),
    #[error("it says that it is not healthy")]
    Unhealthy,
    #[error("the call failed ({0:?}): {1}")]
    Call(tonic::Code, String),
    #[error("it did not answer in time")]
    Late,
    #[error("it reported an error: {0}")]
    Reported(String),
    #[error("its price is invalid: {0}")]
    Unreadable(String),
    #[error("its price is invalid: {0}")]
    Invalid(#[from] InvalidPrice),
}
