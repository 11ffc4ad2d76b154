//! Reads a cluster with the caller's own rights.
