//! What the core keeps of each Kubernetes object: only the fields that a decision rests on.

pub mod claim;
pub mod counted;
pub mod device;
pub mod pod;
pub mod scopes;
pub mod storage;
pub mod vm;
pub mod workload;
