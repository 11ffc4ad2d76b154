//! Tests of the `tollgate` binary against a real control plane.

mod admission;
mod cluster_quotas;
mod failover;
mod faults;
mod queue;
mod quotas;
mod rendering;
mod service;
mod support;
mod vms;
