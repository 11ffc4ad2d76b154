//! Preflight, and taking over from AAQ.
