//! The fresh claim of a rescue, and what would keep the old one from going or the fresh one from coming.

use crate::sweep::list;
use anyhow::{Context, Result, bail, ensure};
use http::StatusCode;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResourceList, ObjectMeta, OwnerReference};
use kube::ResourceExt;
use serde_json::value::RawValue;
use tollgate_api::kind::{Kind, escape};
use tollgate_api::names::{FINALIZER, annotation, cdi, kubevirt};
use tollgate_api::proof::Keyring;
use tollgate_api::view::meta::Head;
use tollgate_api::view::pod;
use tollgate_api::view::quota::StoredQuota;
use tollgate_api::view::rescue::Record;
use tollgate_core::amount::resource::Meter;
use tollgate_core::limits::quota::{Limit, QuotaKind};
use tollgate_core::{Amount, Uid};
use tollgate_kube::Cluster;

const KUBERNETES_FINALIZER: &str = "kubernetes.io/pvc-protection";
/// A claim that came with the first two would be taken for one that has lost its volume.
const SPENT_ANNOTATIONS: [&str; 4] = [
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    annotation::DISMISSED,
    annotation::PROOF,
];

pub async fn check_unused(cluster: &Cluster, claim: &PersistentVolumeClaim) -> Result<()> {
    let (namespace, name) = (claim.namespace().unwrap_or_default(), claim.name_any());
    for json in list::<Box<RawValue>>(cluster, Kind::POD, &namespace, "").await? {
        let pod = pod::read(json.get(), &Keyring::default())?;
        let uses_it =
            pod.volumes.as_ref().is_some_and(|volumes| volumes.scheduled) && pod.claim_keys().any(|key| key.1 == name);
        ensure!(!uses_it, "pod {} uses the claim; stop its VM or delete it, and run this again", pod.id.name);
    }
    let foreign = claim.finalizers().iter().find(|name| ![FINALIZER, KUBERNETES_FINALIZER].contains(&name.as_str()));
    foreign
        .map_or(Ok(()), |name| bail!("the claim cannot go while it has the finalizer {name}; wait for its controller"))
}

/// KubeVirt gives a VM blank state in place of a Terminating claim, and of two claims it would take either.
pub async fn check_only_state(cluster: &Cluster, claim: &PersistentVolumeClaim) -> Result<()> {
    let Some(vm) = claim.labels().get(kubevirt::STATE_LABEL) else { return Ok(()) };
    let others =
        list::<PersistentVolumeClaim>(cluster, Kind::CLAIM, &claim.namespace().unwrap_or_default(), "").await?;
    let is_state = |other: &&PersistentVolumeClaim| {
        other.labels().get(kubevirt::STATE_LABEL) == Some(vm) && other.metadata.deletion_timestamp.is_none()
    };
    others.iter().filter(is_state).find(|other| other.name_any() != claim.name_any()).map_or(Ok(()), |other| {
        let (name, label) = (other.name_any(), kubevirt::STATE_LABEL);
        bail!("VM {vm} has the state claim {name} by now; stop the VM, and take the label {label} off that claim first")
    })
}

async fn is_alive(cluster: &Cluster, namespace: &str, owner: &OwnerReference) -> Result<bool> {
    let version: Vec<String> = owner.api_version.split('/').map(escape).collect();
    let root = format!("/{}/{}", if version.len() > 1 { "apis" } else { "api" }, version.join("/"));
    let served = cluster.get_opt::<APIResourceList>(&root).await?.unwrap_or_default().resources;
    let Some(kind) = served.iter().find(|kind| kind.kind == owner.kind && !kind.name.contains('/')) else {
        return Ok(false);
    };
    let within = if kind.namespaced { format!("/namespaces/{}", escape(namespace)) } else { String::new() };
    let found = cluster.get_opt::<Head>(&format!("{root}{within}/{}/{}", kind.name, escape(&owner.name))).await?;
    Ok(found.is_some_and(|found| found.metadata.uid == Uid::parse(&owner.uid) && !found.metadata.is_deleting()))
}

/// It keeps only its living owners, since the garbage collector would delete it again for want of the others.
pub async fn fresh(cluster: &Cluster, record: &Record, volume: &PersistentVolume) -> Result<PersistentVolumeClaim> {
    let (old, namespace) = (&record.claim, record.claim.namespace().unwrap_or_default());
    let (mut annotations, mut owners) = (old.annotations().clone(), Vec::new());
    annotations.retain(|key, _| !SPENT_ANNOTATIONS.contains(&key.as_str()));
    annotations.insert(annotation::RESCUED.into(), "true".into());
    for owner in old.owner_references() {
        let unreadable = || format!("cannot read the claim's owner, {} {}", owner.kind, owner.name);
        if is_alive(cluster, &namespace, owner).await.with_context(unreadable)? {
            owners.push(owner.clone());
        } else if owner.kind == Kind::DATA_VOLUME.kind {
            // KubeVirt makes a VM's DataVolume anew, and CDI would refuse a claim that is not that one's.
            annotations.insert(cdi::POPULATED_FOR.into(), owner.name.clone());
        }
    }
    let mut spec = old.spec.clone().unwrap_or_default();
    // An expansion that has not finished asks for more than the volume has, and would never be bound.
    let requested = spec.resources.as_mut().and_then(|resources| resources.requests.as_mut()?.get_mut("storage"));
    let capacity = volume.spec.as_ref().and_then(|spec| spec.capacity.as_ref()?.get("storage"));
    if let Some((requested, capacity)) = requested.zip(capacity)
        && requested.0.parse::<Amount>().ok() > capacity.0.parse().ok()
    {
        *requested = capacity.clone();
    }
    let metadata = ObjectMeta {
        name: old.metadata.name.clone(),
        namespace: Some(namespace),
        labels: old.metadata.labels.clone(),
        annotations: Some(annotations),
        owner_references: Some(owners),
        ..ObjectMeta::default()
    };
    Ok(PersistentVolumeClaim { metadata, spec: Some(spec), status: None })
}

/// Fails if the fresh claim would be refused even once the old one has given its room back.
pub async fn check_admitted(cluster: &Cluster, fresh: &PersistentVolumeClaim) -> Result<()> {
    let namespace = fresh.namespace().unwrap_or_default();
    let answer = super::patiently(async || match cluster.try_create(Kind::CLAIM, &namespace, fresh).await {
        Err(error) if error.is(StatusCode::SERVICE_UNAVAILABLE) => Err(error.into()),
        answer => Ok(answer),
    });
    match answer.await? {
        Err(error) if !error.is(StatusCode::CONFLICT) && !error.to_string().contains("exceeded quota") => {
            bail!("the new claim would be refused: {error}")
        }
        _ => {}
    }
    for json in list::<Box<RawValue>>(cluster, Kind::NATIVE_QUOTA, &namespace, "").await? {
        let native = StoredQuota::read(QuotaKind::Native, json.get())?;
        let is_passed = |limit: &&Limit| {
            limit.resource.meter() == Meter::Claim && native.used(&limit.name).is_some_and(|used| used > limit.hard)
        };
        if let Some(limit) = native.view.quota.limits.iter().find(is_passed).filter(|_| native.manager().is_none()) {
            bail!(
                "ResourceQuota {} is over its limit on {}, and would refuse the new claim; raise it first",
                native.view.meta.name,
                limit.name
            );
        }
    }
    Ok(())
}
