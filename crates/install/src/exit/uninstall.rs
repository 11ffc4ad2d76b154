//! `tollgate uninstall`: says what would go, and then removes it. It is safe to repeat after an interruption.

use super::installed::Part;
use super::{Retained, held, installed, namespace};
use crate::suspend::holders::protected_claims;
use crate::suspend::{gates, locate, quotas, record};
use crate::sweep::{Pass, until_done};
use anyhow::{Result, bail};
use serde_json::json;
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tollgate_api::kind::Kind;
use tollgate_api::names;
use tollgate_api::names::DEFAULT_NAMESPACE;
use tollgate_api::names::{CONTROLLER, OPERATOR, OPERATOR_FINALIZER};
use tollgate_api::view::meta::Meta;
use tollgate_core::settings::Suspension;
use tollgate_kube::{Cluster, Patch};

/// How long Kubernetes gets to finish the deletes.
const GONE_WITHIN: Duration = Duration::from_secs(30);

/// What becomes of the users' quotas and settings, and of the key behind the proofs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Keep,
    Delete,
}

/// What uninstalling would do, as the cluster was when it was read.
#[derive(Debug)]
pub struct Plan {
    pub namespace: String,
    pub fate: Fate,
    pub waiting_pods: usize,
    pub protected_claims: usize,
    /// Those that were deleted and are still held. They go when our finalizer does, and their volumes are kept.
    pub postponed_claims: Vec<Part>,
    /// Managed quotas and copies.
    pub derived: usize,
    pub quotas: usize,
    pub deleted: Vec<Part>,
    /// Each with the reason.
    pub kept: Vec<(Part, String)>,
    /// What may install Tollgate again.
    pub warnings: Vec<String>,
}

fn keeper(part: &Part, meta: &Meta) -> Option<String> {
    let owner = meta.owner_references.iter().find(|owner| owner.kind != Kind::AAQ.kind);
    let manager =
        meta.label("app.kubernetes.io/managed-by").filter(|manager| ["Helm", "hco-operator"].contains(manager));
    let keeper = owner.map(|owner| format!("{} {}", owner.kind, owner.name)).or(manager.map(String::from))?;
    Some(format!("{part} is managed by {keeper}, which may bring it back; remove it there too"))
}

impl Plan {
    /// Writes nothing. With no `namespace`, it is found.
    pub async fn read(cluster: &Cluster, namespace: Option<String>, fate: Fate) -> Result<Self> {
        let namespace = match (namespace, locate::namespace(cluster).await?) {
            (Some(given), Some(found)) if given != found => {
                bail!("Tollgate is installed in namespace {found}, not in {given}; leave out --namespace")
            }
            (given, found) => given.or(found).unwrap_or_else(|| DEFAULT_NAMESPACE.into()),
        };
        let installations = record::installations(cluster).await?;
        let mut parts = installed::configurations();
        parts.extend(installations.iter().map(|aaq| Part::new(Kind::AAQ, "", &aaq.name)));
        parts.extend(installed::machinery(cluster, &namespace).await?);
        let mut doomed = installed::present(cluster, &parts).await?;
        let top = doomed
            .iter()
            .filter(|(part, _)| part.kind == Kind::AAQ || (part.kind, &*part.name) == (Kind::DEPLOYMENT, OPERATOR));
        let warnings = top.filter_map(|(part, meta)| keeper(part, meta)).collect();

        let (key, home) =
            (Part::new(Kind::SECRET, &namespace, names::KEYS_SECRET), Part::new(Kind::NAMESPACE, "", &namespace));
        let data = installed::present(cluster, &[installed::definitions(), vec![key.clone()]].concat()).await?;
        let mut kept = Vec::new();
        match fate {
            Fate::Delete => doomed.extend(data),
            Fate::Keep => kept.extend(data.into_iter().map(|(part, _)| {
                let why =
                    if part == key { "running VMs' prices rest on it" } else { "your quotas and settings need it" };
                (part, why.into())
            })),
        }
        if let Some(meta) = home.read(cluster).await?.filter(|meta| !meta.is_deleting()) {
            let reason = match fate {
                Fate::Keep => Some("it holds the key".into()),
                // With nothing of ours in it, it may never have been ours.
                Fate::Delete if doomed.iter().all(|(part, _)| part.namespace.is_empty()) => {
                    Some("nothing in it is Tollgate's".into())
                }
                Fate::Delete => {
                    namespace::reason_to_keep(cluster, &namespace, doomed.iter().map(|(_, meta)| meta.uid).collect())
                        .await
                }
            };
            match reason {
                Some(reason) => kept.push((home, reason)),
                None => doomed.push((home, meta)),
            }
        }

        let claims = protected_claims(cluster).await?;
        let postponed = claims.iter().filter(|claim| claim.deleted && claim.is_held);
        Ok(Self {
            waiting_pods: gates::waiting(cluster, &Suspension::Everywhere).await?.len(),
            protected_claims: claims.len(),
            postponed_claims: postponed
                .map(|claim| Part::new(Kind::CLAIM, &claim.id.namespace, &claim.id.name))
                .collect(),
            derived: held::derived(cluster).await?.len(),
            quotas: quotas::all(cluster).await?.len(),
            deleted: doomed.into_iter().map(|(part, _)| part).collect(),
            namespace,
            fate,
            kept,
            warnings,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.deleted.is_empty() && self.waiting_pods + self.protected_claims + self.derived == 0
    }

    /// Returns once all is gone but the namespace, which Kubernetes finishes by itself.
    pub async fn carry_out(&self, cluster: &Cluster) -> Result<BTreeSet<Retained>> {
        let machinery = installed::machinery(cluster, &self.namespace).await?;
        let named = |name: &str, kinds: &[Kind]| -> Vec<Part> {
            machinery.iter().filter(|part| part.name == name && kinds.contains(&part.kind)).cloned().collect()
        };
        // Without its rights, not even a process on a node that cannot be reached puts anything back.
        // The controller keeps those in its namespace for now, so that it can give up the Lease.
        let operator = named(OPERATOR, &[Kind::DEPLOYMENT, Kind::CLUSTER_ROLE_BINDING, Kind::ROLE_BINDING]);
        let controller = named(CONTROLLER, &[Kind::DEPLOYMENT, Kind::CLUSTER_ROLE_BINDING]);
        super::announce(cluster, |_| true).await?;
        installed::delete(cluster, &operator).await?;
        let retained = super::free(cluster, &self.namespace, &controller).await?;

        // Or the CRDs of an AAQ that was never taken over would go with their owner, and every quota with them.
        crate::takeover::disown_definitions(cluster).await?;
        let (home, mut parts): (Vec<_>, Vec<_>) =
            self.deleted.iter().cloned().partition(|part| part.kind == Kind::NAMESPACE);
        let installations: Vec<Part> = parts.iter().filter(|part| part.kind == Kind::AAQ).cloned().collect();
        installed::delete(cluster, &installations).await?;
        finalize(cluster).await?;
        // Something else may make a new AAQ, as HCO does.
        parts.retain(|part| part.kind != Kind::AAQ && !machinery.contains(part));
        parts.extend(machinery);
        installed::delete(cluster, &parts).await?;
        // A tenant may have a namesake of those, and keep it with a finalizer.
        parts.retain(|part| part.kind.group != crate::monitoring::SERVICE_MONITOR.group);
        until_gone(cluster, &parts).await?;
        installed::delete(cluster, &home).await.map(|_| retained)
    }
}

/// Takes the operator's finalizer off each `AAQ` that is being deleted, since no operator will.
async fn finalize(cluster: &Cluster) -> Result<usize> {
    let write = |aaq: Meta| {
        let others: Vec<_> = aaq.finalizers.iter().filter(|finalizer| *finalizer != OPERATOR_FINALIZER).collect();
        let patch = json!({"metadata": {"resourceVersion": aaq.resource_version, "finalizers": others}});
        let part = Part::new(Kind::AAQ, "", &aaq.name);
        (part.to_string(), async move { cluster.patch(&part.path(), Patch::Merge, &patch).await })
    };
    until_done("remove the finalizer of", || async {
        let writes = record::installations(cluster).await?.into_iter().filter(Meta::is_deleting).map(write).collect();
        Ok(Pass::of(writes).await)
    })
    .await
}

async fn until_gone(cluster: &Cluster, parts: &[Part]) -> Result<()> {
    let deadline = Instant::now() + GONE_WITHIN;
    while let Some((part, meta)) = installed::present(cluster, parts).await?.first() {
        if !meta.is_deleting() {
            bail!("something has put {part} back; stop it, and run this again");
        } else if Instant::now() >= deadline {
            bail!("{part} is still being deleted; it waits for {}", meta.finalizers.join(", "));
        }
        sleep(Duration::from_millis(250)).await;
    }
    Ok(())
}
