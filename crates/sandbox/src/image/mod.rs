//! Builds the OCI image.
