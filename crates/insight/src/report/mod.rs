//! What `status`, `explain` and the dashboard show.
