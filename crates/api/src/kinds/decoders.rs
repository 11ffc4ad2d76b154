//! The decoder of each kind. Each is a thin layer over a view.

use super::decoder::Decoder::{ByName, Each, Oldest};
use super::decoder::{Decoded, Input};
use super::update::Update;
use crate::kind::Kind;
use crate::kinds::decoder::Decoder;
use crate::names;
use crate::names::WEBHOOK_CONFIGURATIONS;
use crate::view::claim::ClaimView;
use crate::view::kubevirt::{KubeVirtView, MigrationView, VmiView};
use crate::view::meta::Meta;
use crate::view::pod::PodView;
use crate::view::quota::StoredQuota;
use crate::view::settings::Tls;
use crate::view::settings::{AaqView, Config, bound_users};
use crate::view::sharing::GrantView;
use crate::view::{WithSpec, cdi, counted, decode, devices, owner, pod, published, storage};
use std::sync::Arc;
use tollgate_core::Usage;
use tollgate_core::error::FieldError;
use tollgate_core::event::Event;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::quota::{QuotaKey, QuotaKind};
use tollgate_core::object::counted::Counted;
use tollgate_core::object::workload::{Owner, WorkloadKey, WorkloadKind, WorkloadName};
use tollgate_core::price::devices::DevicesChange;
use tollgate_core::price::vm::index::VmsChange;
use tollgate_core::volumes::index::VolumesChange;
use tollgate_core::workloads::WorkloadsChange;

fn one(event: impl Into<Event>) -> Vec<Update> {
    vec![Update::engine(event)]
}

/// Pods and claims are many, so each is parsed once.
pub const PODS: Decoder = Each(
    |input| match decode::<PodView>(input.json) {
        Ok(mut view) => {
            input.identify(&mut view.metadata);
            Ok(Decoded { updates: one(input.reading.proofs.pod(&mut view)), meta: view.metadata, malformed: None })
        }
        Err(why) => {
            let mut pod = pod::read(input.json, input.reading.proofs.keys())?;
            input.with_meta(|meta, updates| {
                pod.id.uid = meta.uid;
                *updates = one(pod);
                Err(why)
            })
        }
    },
    |_, id| one(Event::PodDeleted(id.uid)),
);

pub const CLAIMS: Decoder = Each(
    |input| {
        let mut view: ClaimView = decode(input.json)?;
        input.identify(&mut view.metadata);
        Ok(Decoded { updates: one(input.reading.proofs.claim(&mut view)), meta: view.metadata, malformed: None })
    },
    |_, id| one(Event::ClaimDeleted(id.uid)),
);

/// For a kind of which nothing but the metadata can fail to be read.
fn plainly(input: Input<'_>, update: impl FnOnce(&Meta) -> Update) -> Result<Decoded, FieldError> {
    input.with_meta(|meta, updates| {
        updates.push(update(meta));
        Ok(())
    })
}

pub const NAMESPACES: Decoder = Each(
    |input| plainly(input, |meta| Update::engine(meta.clone().into_namespace())),
    |_, id| one(LimitsChange::NamespaceDeleted(id.name.clone(), id.uid)),
);

fn quota_kind(kind: Kind) -> QuotaKind {
    kind.as_quota().unwrap_or(QuotaKind::Namespace)
}

fn quota(input: Input<'_>, update: fn(StoredQuota) -> Update) -> Result<Decoded, FieldError> {
    let mut stored = StoredQuota::read(quota_kind(input.kind), input.json)?;
    input.identify(&mut stored.view.meta);
    stored.view.quota.uid = stored.view.meta.uid;
    Ok(Decoded { meta: stored.view.meta.clone(), updates: vec![update(stored)], malformed: None })
}

pub const QUOTAS: Decoder = Each(
    |input| quota(input, |stored| Update::Quota(Arc::new(stored))),
    |kind, id| vec![Update::QuotaDeleted(QuotaKey::new(quota_kind(kind), &id.namespace, &id.name), id.uid)],
);

pub const GRANTS: Decoder = Each(
    |input| {
        let view = GrantView::read(input.json)?;
        Ok(Decoded { meta: view.meta.clone(), updates: vec![Update::Grant(Arc::new(view))], malformed: None })
    },
    |_, id| vec![Update::GrantDeleted(id.clone())],
);

pub const COPIES: Decoder =
    Each(|input| quota(input, |copy| Update::Copy(Box::new(copy))), |_, id| vec![Update::CopyDeleted(id.clone())]);

fn machine(input: Input<'_>, meta: &Meta, updates: &mut Vec<Update>) -> Result<(), FieldError> {
    let machine = cdi::machine(meta, input.json, input.kind == Kind::VMI);
    updates.push(match machine.clone() {
        Ok(machine) => Update::engine(VolumesChange::Machine(meta.uid, machine)),
        Err(why) => Update::UnreadableVolumes(meta.id(), why),
    });
    machine.map(drop)
}

fn owner_key(kind: Kind, id: &ObjectRef) -> WorkloadKey {
    (id.namespace.clone(), WorkloadName::new(kind.as_owner().unwrap_or(WorkloadKind::Other), &id.name))
}

/// One that cannot be read wants no pods.
fn owner(input: Input<'_>, meta: &Meta, updates: &mut Vec<Update>) -> Result<(), FieldError> {
    let key = owner_key(input.kind, &meta.id());
    let read = owner::read(key.1.kind, meta, input.json);
    let known = read.clone().unwrap_or(Owner { uid: meta.uid, ..Owner::default() });
    updates.push(Update::engine(WorkloadsChange::Owner(key, known)));
    read.map(drop)
}

fn owner_deleted(kind: Kind, id: &ObjectRef) -> Update {
    Update::engine(WorkloadsChange::OwnerDeleted(owner_key(kind, id), id.uid))
}

pub const OWNERS: Decoder = Each(
    |input| input.with_meta(|meta, updates| owner(input, meta, updates)),
    |kind, id| vec![owner_deleted(kind, id)],
);

pub const VMS: Decoder = Each(
    |input| input.with_meta(|meta, updates| machine(input, meta, updates).and(owner(input, meta, updates))),
    |kind, id| vec![Update::engine(VolumesChange::Machine(id.uid, None)), owner_deleted(kind, id)],
);

pub const VMIS: Decoder = Each(
    |input| {
        input.with_meta(|meta, updates| {
            let vmi = decode::<VmiView>(input.json).and_then(|mut view| input.reading.proofs.vmi(&mut view));
            let malformed = vmi.as_ref().err().cloned();
            updates.push(Update::engine(VmsChange::Vmi(meta.id(), vmi)));
            machine(input, meta, updates).and(malformed.map_or(Ok(()), Err))
        })
    },
    |_, id| {
        let gone = Update::engine(VmsChange::VmiDeleted(id.namespace.clone(), id.uid));
        vec![gone, Update::engine(VolumesChange::Machine(id.uid, None))]
    },
);

pub const MIGRATIONS: Decoder = Each(
    |input| {
        input.with_meta(|meta, updates| {
            *updates = one(VmsChange::Migration(meta.uid, decode::<MigrationView>(input.json)?.facts()));
            Ok(())
        })
    },
    |_, id| one(VmsChange::MigrationDeleted(id.uid)),
);

pub const DATA_VOLUMES: Decoder = Each(
    |input| {
        plainly(input, |meta| {
            Update::engine(VolumesChange::DataVolume(meta.uid, Some(cdi::data_volume(meta, input.json))))
        })
    },
    |_, id| one(VolumesChange::DataVolume(id.uid, None)),
);

pub const DEVICE_CLAIMS: Decoder = Each(
    |input| {
        input.with_meta(|meta, updates| {
            *updates = one(DevicesChange::Claim(devices::claim(meta, input.json)?));
            Ok(())
        })
    },
    |_, id| one(DevicesChange::ClaimDeleted(id.clone())),
);

pub const DEVICE_TEMPLATES: Decoder = Each(
    |input| {
        input.with_meta(|meta, updates| {
            *updates = one(DevicesChange::Template(meta.id(), devices::template(input.json)?));
            Ok(())
        })
    },
    |_, id| one(DevicesChange::TemplateDeleted(id.clone())),
);

pub const DEVICE_CLASSES: Decoder =
    ByName(|name, it| Ok(one(LimitsChange::DeviceClass(name, read(it, devices::class)?.flatten()))));

pub const COUNTED: Decoder = Each(
    |input| {
        input.with_meta(|meta, updates| {
            let kind = input.kind.resource();
            let usage = counted::usage(&kind, input.json);
            let known = usage.clone().unwrap_or_else(|_| counted::least(&kind));
            *updates = one(Event::Counted(Counted::new(meta.id(), kind, known)));
            usage.map(drop)
        })
    },
    |kind, id| one(Event::CountedDeleted(Counted::new(id.clone(), kind.resource(), Usage::default()))),
);

fn read<T>(
    object: Option<(&Meta, &str)>,
    view: fn(&Meta, &str) -> Result<T, FieldError>,
) -> Result<Option<T>, FieldError> {
    object.map(|(meta, json)| view(meta, json)).transpose()
}

pub const CLASSES: Decoder = ByName(|name, it| Ok(one(VolumesChange::Class(name, read(it, storage::class)?))));
pub const VOLUMES: Decoder = ByName(|name, it| Ok(one(VolumesChange::Volume(name, read(it, storage::volume)?))));
pub const PROFILES: Decoder = ByName(|name, it| Ok(one(VolumesChange::Profile(name, read(it, storage::profile)?))));
pub const NODES: Decoder =
    ByName(|name, it| Ok(one(VolumesChange::Node(name, it.map(|(meta, _)| meta.labels.clone())))));
pub const CSI_NODES: Decoder =
    ByName(|name, it| Ok(one(VolumesChange::NodeLimits(name, read(it, storage::node_limits)?))));

pub const CDI_CONFIG: Decoder = Oldest(|json, _| Ok(one(VolumesChange::CdiConfig(json.map(cdi::config).transpose()?))));
pub const KUBEVIRT: Decoder = Oldest(|json, _| {
    Ok(one(VmsChange::KubeVirt(json.map(decode::<KubeVirtView>).transpose()?.map(KubeVirtView::facts))))
});

pub const AAQ: Decoder = Oldest(|json, reading| {
    Ok(vec![Update::Aaq(json.map(|json| AaqView::read(json, reading.own_namespace).map(Box::new)).transpose()?)])
});

pub const CONFIG: Decoder = Oldest(|json, reading| {
    let spec = json.map(decode::<WithSpec<_>>).transpose()?.map(|whole| whole.spec).unwrap_or_default();
    let config = Config::read(&spec, reading.own_namespace)?;
    Ok(vec![
        Update::engine(config.policy.clone()),
        Update::engine(config.queueing.clone()),
        Update::Config(Box::new(config)),
    ])
});

pub const CLUSTER_TLS: Decoder =
    Oldest(|json, _| Ok(vec![Update::ClusterTls(json.map(Tls::of_openshift).transpose()?.unwrap_or_default())]));

fn users(binding: Option<&str>) -> Result<Vec<String>, FieldError> {
    binding.map_or(Ok(Vec::new()), bound_users)
}

pub const KUBEVIRT_USERS: Decoder = Oldest(|json, _| Ok(vec![Update::KubeVirtUsers(users(json)?)]));
pub const CDI_USERS: Decoder = Oldest(|json, _| Ok(vec![Update::CdiUsers(users(json)?)]));

pub const WEBHOOKS: Decoder = ByName(|name, it| {
    if !WEBHOOK_CONFIGURATIONS.contains(&name.as_str()) && name != names::cdi::RENDER_WEBHOOKS {
        return Ok(Vec::new());
    }
    Ok(vec![Update::Webhooks(name, read(it, |_, json| decode(json))?)])
});

pub const DEFINITIONS: Decoder = ByName(|name, _| Ok(vec![Update::Definition(name)]));
pub const VIEWER_ROLE: Decoder = ByName(|_, _| Ok(vec![Update::ViewerRole]));
pub const CREDENTIALS: Decoder = ByName(|_, _| Ok(vec![Update::Credentials]));

pub const NOTICES: Decoder = Each(
    |input| input.with_meta(|_, updates| decode(input.json).map(|event| updates.push(Update::Notice(event)))),
    |_, id| vec![Update::NoticeDeleted(id.clone())],
);

pub const LEASE: Decoder =
    Oldest(|json, _| Ok(vec![Update::Renewed(json.map(published::renewed).transpose()?.flatten())]));
