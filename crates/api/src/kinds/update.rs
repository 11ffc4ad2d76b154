//! What a change to an object means to Tollgate.

use crate::view::published::EventView;
use crate::view::quota::StoredQuota;
use crate::view::settings::Tls;
use crate::view::settings::{AaqView, Config};
use crate::view::sharing::GrantView;
use crate::webhooks::configuration::Configuration;
use std::sync::Arc;
use tollgate_core::error::FieldError;
use tollgate_core::event::Event;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::quota::QuotaKey;
use tollgate_core::{Name, Uid};

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "most updates are of the large kind, and none is stored")]
pub enum Update {
    /// It matters to the engine alone. Most kinds need nothing else.
    Engine(Event),
    /// The `AAQ` that counts, if there is one.
    Aaq(Option<Box<AaqView>>),
    Config(Box<Config>),
    /// The users in KubeVirt's ClusterRoleBinding.
    KubeVirtUsers(Vec<String>),
    CdiUsers(Vec<String>),
    /// OpenShift's TLS profile for the whole cluster.
    ClusterTls(Tls),
    /// A quota of any kind.
    Quota(Arc<StoredQuota>),
    QuotaDeleted(QuotaKey, Uid),
    Grant(Arc<GrantView>),
    GrantDeleted(ObjectRef),
    /// The applied copy of a cluster quota or a SharedQuota.
    Copy(Box<StoredQuota>),
    CopyDeleted(ObjectRef),
    /// A VM or VMI whose claims cannot be told. It keeps those that it was last known to use.
    UnreadableVolumes(ObjectRef, FieldError),
    /// The webhook configuration of this name, which is ours or CDI's.
    Webhooks(Name, Option<Box<Configuration>>),
    /// The CustomResourceDefinition of this name has changed.
    Definition(Name),
    ViewerRole,
    /// The keys or certificates have changed.
    Credentials,
    Notice(Box<EventView>),
    NoticeDeleted(ObjectRef),
    /// When the leader last renewed its Lease.
    Renewed(Option<jiff::Timestamp>),
}

impl Update {
    pub(super) fn engine(event: impl Into<Event>) -> Self {
        Self::Engine(event.into())
    }
}
