//! Installing, repairing, rotating and upgrading.
