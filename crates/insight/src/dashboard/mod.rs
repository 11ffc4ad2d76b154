//! A live, read-only page on loopback.
