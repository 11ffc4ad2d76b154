//! A real Kubernetes control plane on loopback, for Tollgate's tests, benchmarks and demo.
//!
//! A [`Sandbox`] runs etcd, the API server, the controller manager and the scheduler, with RBAC on.
//! Except on a [`RealNode`], there are no containers: [`Nodes`], [`KubeVirt`] and [`Cdi`] make the API calls that the real components
//! make, and [`Kubelet`] runs chosen pods as local processes. [`Tollgate`] runs the product as a black box,
//! and [`Balancer`], [`FaultProxy`] and [`Webhook`] stand in for the network around it.
//!
//! ```ignore
//! let sandbox = Sandbox::start().await?;
//! let _tollgate = Tollgate::start(&sandbox, binary, TollgateOptions::default()).await?;
//! let team = sandbox.gated_namespace("team").await?;
//! let quota = team.quota("compute", &[("requests.cpu", "1")]).await?;
//! quota.wait_status().await?;
//!
//! let pod = team.create(PodBuilder::named("big").cpu("2")).await?;
//! team.wait_held(&pod).await?;
//! quota.set_hard(&[("requests.cpu", "2")]).await?;
//! team.wait_released(&pod).await?;
//! ```

mod aaq;
mod actors;
mod background;
mod binaries;
pub mod browser;
mod cluster;
pub mod harness;
mod kubelet;
mod net;
mod node;
mod replica;
mod tenants;
pub mod usage;
mod vocabulary;

pub use aaq::{Aaq, aaq_definitions};
pub use actors::cdi::{Cdi, Disk, DiskBuilder, DiskSource, Import, Origin, Worker, poller};
pub use actors::kubevirt::{KubeVirt, Migration, VmBuilder, Vmi, launcher_for};
pub use actors::node::{GPU, Nodes};
pub use actors::provisioner::{claim_of, volume_name};
pub use background::Background;
pub use binaries::*;
pub use cluster::{ApiServer, Identity, Output, Port, Revisions, Sandbox, SandboxOptions, Snapshot};

pub use kubelet::{Kubelet, Program, RunningPod};
pub use net::balancer::Balancer;
pub use net::caller::{Caller, Flood};
pub use net::checkpoint::{Checkpoint, Stop};
pub use net::faults::{Fault, Requests, Rule, Seen};
pub use net::leader::LeaderStandIn;
pub use net::proxy::FaultProxy;
pub use net::webhook::{Registration, Verdict, Webhook};
pub use node::{Daemon, Machine, RealNode, RealNodeOptions};
pub use replica::{Tollgate, TollgateOptions};
pub use tenants::load;
pub use tenants::mischief::Mischief;
pub use tenants::namespace::{ANY_POD, GATING_LABEL, Namespace};
pub use tenants::neighbours::{Neighbours, QUIET_LABEL, Service};
pub use tenants::quota::{Amounts, Quota, amounts};
pub use tenants::team::{TEAM_LABEL, Team};
pub use vocabulary::metrics::Metrics;
pub use vocabulary::objects::{Kind, Objects, api_status, controlled_by, refusal};
pub use vocabulary::pod::{GATE, Named, PodBuilder, RECLAIMABLE, gates, is_finished, is_gated, node_of, phase};
pub use vocabulary::quantity::{UNIT, nanos};
pub use vocabulary::wait::{PATIENCE, eventually, holds_for, wait_for};
pub use vocabulary::{items, map, text};
