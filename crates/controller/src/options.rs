//! How a replica is started.

use std::net::SocketAddr;
use std::time::Duration;
use tollgate_core::election::timing::Timing;
use tollgate_kube::Access;

#[derive(Clone, Debug)]
pub struct Options {
    pub access: Access,
    pub namespace: String,
    pub listen: SocketAddr,
    pub http_listen: SocketAddr,
    /// Where other replicas reach `listen`, if not at that address.
    pub advertise: Option<std::net::IpAddr>,
    /// Where sidecar calculators put their sockets.
    pub sidecar_dir: Option<std::path::PathBuf>,
    /// How long to go on answering after a stop, while a Service or balancer still sends requests here.
    pub drain: Duration,
    pub timing: Timing,
}
