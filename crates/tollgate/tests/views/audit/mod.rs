//! Quotas that only report.
