//! Stops and restarts enforcement, with or without a running Tollgate.
