//! The `AAQ` that a `HyperConverged` object asks for.
