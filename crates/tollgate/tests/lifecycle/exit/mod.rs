//! Suspending, restoring and uninstalling.
