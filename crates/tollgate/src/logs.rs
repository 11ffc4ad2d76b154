//! Logs for the commands that keep running: plain on a terminal, and JSON lines elsewhere.

use std::io::IsTerminal;
use tracing_subscriber::EnvFilter;

pub fn start() {
    // kube logs each failed call, which Tollgate reports itself with its context.
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info,kube_client=off"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    if std::io::stderr().is_terminal() {
        logs.init();
    } else {
        logs.json().flatten_event(true).init();
    }
}
