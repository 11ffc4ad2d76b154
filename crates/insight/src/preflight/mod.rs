//! What would change if Tollgate took over from AAQ.
