//! `tollgate check`.
