//! Tests of the `tollgate` binary against a real control plane.

mod admission;
mod cluster_quotas;
mod disks;
mod failover;
mod faults;
mod platform;
mod protection;
mod queue;
mod quotas;
mod rendering;
mod service;
mod storage;
mod support;
mod vms;
mod volumes;
