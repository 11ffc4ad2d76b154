//! What one apply needs to start the operator.
