//! How the operator is started.

use std::net::SocketAddr;
use tollgate_kube::Access;

#[derive(Clone, Debug)]
pub struct Options {
    pub access: Access,
    pub namespace: String,
    pub http_listen: SocketAddr,
    /// The controller's.
    pub image: String,
    pub version: String,
    /// For an `AAQ` that sets none.
    pub pull_policy: String,
    /// The controller writes debug logs.
    pub debug: bool,
    pub monitoring_namespace: Option<String>,
    pub origin: Origin,
}

/// Where the `AAQ` comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// An administrator or HCO creates it.
    Others,
    /// The operator creates a default one, once.
    Default,
    /// The operator derives it from the `HyperConverged` object.
    HyperConverged,
}

impl Options {
    pub(super) fn monitoring_namespace(&self) -> &str {
        self.monitoring_namespace.as_ref().unwrap_or(&self.namespace)
    }
}
