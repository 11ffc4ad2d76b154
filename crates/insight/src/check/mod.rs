//! Says whether manifests fit their quotas.
