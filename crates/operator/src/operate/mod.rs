//! `tollgate operator`: keeps the installation as the `AAQ` describes it.
