//! Sidecar calculators.
