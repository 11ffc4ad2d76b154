//! `status`, `explain` and the habits of kubectl.
