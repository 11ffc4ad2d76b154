//! Whether a pod's volumes can work. Every check goes through [`Reader::resolve`], so none can miss an ephemeral volume.

use super::chain::may_mount;
use super::fact::Fact;
use super::reader::Reader;
use super::settings::HostPath;
use crate::limits::fit::Shortfall;
use crate::limits::ledger::{Account, Charge};
use crate::object::claim;
use crate::object::claim::{Claim, Controller, Ephemeral, Helper, Key, Serves};
use crate::object::pod::Pod;
use crate::object::scopes::Scopes;
use crate::{Name, Usage};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("claim {0:?} does not exist")]
    Missing(Name),
    #[error("the volume of claim {0:?} does not exist, so it cannot be checked for hostPath")]
    VolumeMissing(Name),
    #[error("claim {0:?} is being deleted, and no new pod can use it; create it anew once it has gone")]
    Terminating(Name),
    #[error(
        "claim {0:?} has the name of this pod's ephemeral volume, but belongs to something else; delete it, or rename the pod or the volume"
    )]
    NotOwned(Name),
    #[error("its ephemeral claims cannot be created: {0}")]
    OverQuota(Shortfall),
    #[error("it needs {needed} volumes of CSI driver {driver:?}, and no node can attach more than {limit}")]
    TooMany { driver: Name, needed: usize, limit: usize },
    #[error("claim {0:?} leads to a hostPath volume, which is a directory of the node")]
    HostPath(Name),
    #[error("claim {0:?} is a helper claim, and only the worker that it was made for may mount it")]
    FreeHelper(Name),
}

impl Fault {
    /// The `reason` of its event.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Missing(_) | Self::VolumeMissing(_) => "ClaimMissing",
            Self::Terminating(_) => "ClaimTerminating",
            Self::NotOwned(_) => "ClaimNotOwned",
            Self::OverQuota(_) => "EphemeralClaimOverQuota",
            Self::TooMany { .. } => "TooManyVolumes",
            Self::HostPath(_) => "HostPathVolume",
            Self::FreeHelper(_) => "HelperClaimInUse",
        }
    }

    /// Whether it keeps a pod at the gate.
    pub fn holds(&self, host_path: HostPath) -> bool {
        !matches!(self, Self::HostPath(_)) || host_path == HostPath::Hold
    }

    /// Whether a pod that cannot wait is refused for it, and not only warned.
    pub fn refuses(&self, host_path: HostPath) -> bool {
        matches!(self, Self::FreeHelper(_))
            || (matches!(self, Self::HostPath(_) | Self::VolumeMissing(_)) && host_path == HostPath::Hold)
    }
}

/// What one of a pod's volumes stands for.
pub(super) enum Resolved<'a> {
    Claim(&'a Claim),
    /// An ephemeral claim that does not exist yet.
    Template(&'a Ephemeral),
    Missing,
    Foreign,
}

impl<'a> Reader<'a> {
    pub(super) fn resolve<'p>(&self, pod: &'p Pod) -> Vec<(Key, Resolved<'p>)>
    where
        'a: 'p,
    {
        let names = pod.volumes.iter().flat_map(|volumes| volumes.names(&pod.id.name));
        let resolve = |(name, ephemeral): (Name, Option<&'p Ephemeral>)| {
            let key = (pod.id.namespace.clone(), name);
            let resolved = match (self.claim_named(&key), ephemeral) {
                (Some(claim), Some(_)) if claim.controller != Some(Controller::Pod(pod.id.uid)) => Resolved::Foreign,
                (Some(claim), _) => Resolved::Claim(claim),
                (None, Some(template)) => Resolved::Template(template),
                (None, None) => Resolved::Missing,
            };
            (key, resolved)
        };
        names.map(resolve).collect()
    }

    /// All that is wrong with the volumes of a pod that has not started.
    pub fn faults(&self, pod: &Pod) -> Vec<Fault> {
        let (volumes, mut faults) = (self.resolve(pod), Vec::new());
        for (key, resolved) in &volumes {
            let name = || key.1.clone();
            // A tenant can get CDI's helper charged at will, so it stays closed then too: it was never given room.
            let made_by_cdi = match resolved {
                Resolved::Claim(Claim { helper: Some(Helper { serves, proven: true }), .. }) => Some(serves),
                _ => None,
            };
            let made_by_cdi = made_by_cdi.filter(|serves| !matches!(serves, Serves::State(_)));
            if self.around.free_helper(key).or(made_by_cdi).is_some_and(|serves| !may_mount(pod, serves)) {
                faults.push(Fault::FreeHelper(name()));
            }
            faults.extend(match resolved {
                // CDI makes a worker's scratch claim after the worker, which must own it.
                Resolved::Missing if pod.worker().is_some_and(|worker| worker.proven) => None,
                Resolved::Missing => Some(Fault::Missing(name())),
                Resolved::Foreign => Some(Fault::NotOwned(name())),
                Resolved::Claim(claim) if claim.deleting.is_some() && !self.predates_deletion(pod, claim) => {
                    Some(Fault::Terminating(name()))
                }
                _ => None,
            });
            let policy = self.volumes.policy.host_path;
            faults.extend(match self.volume_of(resolved).filter(|_| policy != HostPath::Allow) {
                Some(Some(volume)) if volume.host_path => Some(Fault::HostPath(name())),
                Some(None) if policy == HostPath::Hold => Some(Fault::VolumeMissing(name())),
                _ => None,
            });
        }
        faults.extend(self.over_quota(pod, &volumes).map(Fault::OverQuota));
        faults.extend(self.too_many(pod, &volumes));
        faults
    }

    /// Timestamps have whole seconds. Within one second, the order of the two writes decides.
    pub(super) fn predates_deletion(&self, pod: &Pod, claim: &Claim) -> bool {
        let Some(deleting) = claim.deleting else { return true };
        let versions = self
            .around
            .pod_state(pod.id.uid)
            .map(|state| state.first_seen)
            .zip(self.volumes.deleted_at.get(&claim.id.uid));
        pod.created < deleting
            || (pod.created == deleting && versions.is_some_and(|(created, deleted)| created < *deleted))
    }

    /// `Some` if it names a volume, with that volume if it exists.
    fn volume_of(&self, resolved: &Resolved<'_>) -> Option<Option<&'a crate::volumes::storage::catalog::Volume>> {
        let name = match resolved {
            Resolved::Claim(claim) => claim.volume.as_ref(),
            Resolved::Template(template) => template.volume.as_ref(),
            _ => None,
        }?;
        self.note(Fact::Volume(name.clone()));
        Some(self.volumes.catalog.volume(name))
    }

    /// The class and the price that a template's claim will have.
    fn forecast(&self, volume: &Ephemeral) -> (Option<Name>, Usage) {
        let catalog = &self.volumes.catalog;
        let mut draft = volume.template.clone();
        draft.class = draft.class.or_else(|| catalog.default_class().cloned());
        let rendered =
            (volume.rendered && self.volumes.policy.rendering).then(|| catalog.render(&draft).ok()).flatten();
        let size = rendered.as_ref().and_then(|rendered| rendered.size).map(|size| size.amount).or(draft.request);
        let class = rendered.map_or(draft.class, |rendered| rendered.class);
        let price = claim::price(class.as_deref(), size.unwrap_or_default());
        (class, price)
    }

    fn over_quota(&self, pod: &Pod, volumes: &[(Key, Resolved<'_>)]) -> Option<Shortfall> {
        let (ledger, namespace) = (self.around.limits().ledger(), &pod.id.namespace);
        let mut wanted: BTreeMap<&Scopes, Usage> = BTreeMap::new();
        for (key, resolved) in volumes {
            // One that has been reserved its room needs no more.
            if let Resolved::Template(template) = resolved
                && !ledger.is_taken(namespace, &Account::Claim(key.1.clone()))
            {
                let sum = wanted.entry(&template.scopes).or_default();
                *sum = sum.plus(&self.forecast(template).1);
            }
        }
        wanted.into_iter().find_map(|(scopes, usage)| {
            let charge = Charge { scopes: scopes.clone(), usage };
            ledger.quotas_for(namespace, &charge).for_each(|(id, _)| self.note(Fact::Quota(id)));
            ledger.shortfall(namespace, None, &charge).or_else(|| {
                self.note(Fact::NativeQuotas(namespace.clone()));
                self.around.limits().natives_in(namespace).find_map(|native| native.shortfall(&charge))
            })
        })
    }

    /// Counts as the scheduler does, and errs towards letting the pod go.
    fn too_many(&self, pod: &Pod, volumes: &[(Key, Resolved<'_>)]) -> Option<Fault> {
        let (catalog, nodes) = (&self.volumes.catalog, &self.volumes.nodes);
        let mut by_driver: BTreeMap<&Name, BTreeMap<(bool, &Name), Vec<&Key>>> = BTreeMap::new();
        for (key, resolved) in volumes {
            let class = match resolved {
                Resolved::Claim(claim) => claim.class.clone(),
                Resolved::Template(template) => self.forecast(template).0,
                _ => continue,
            };
            let identity = match self.volume_of(resolved).flatten() {
                Some(volume) => volume.csi.as_ref().map(|(driver, handle)| (driver, (true, handle))),
                None => class
                    .and_then(|class| catalog.classes.get(&class))
                    .map(|class| (&class.provisioner, (false, &key.1))),
            };
            if let Some((driver, identity)) = identity {
                by_driver.entry(driver).or_default().entry(identity).or_default().push(key);
            }
        }
        let (driver, claims, limit) = by_driver.iter().find_map(|(driver, claims)| {
            let limit = nodes.largest_limit(driver).filter(|limit| claims.len() > *limit)?;
            // A node that has them all attached already takes the pod whatever its limit.
            let is_attached = |key: &&Key| {
                self.pods_using(key).any(|user| {
                    user.pod.volumes.as_ref().is_some_and(|volumes| volumes.scheduled) && user.pod.id.uid != pod.id.uid
                })
            };
            (!claims.values().all(|aliases| aliases.iter().any(is_attached))).then_some((*driver, claims, limit))
        })?;
        // If it wants nodes of a sort that has none yet, an autoscaler may bring one with a higher limit.
        let placement = &pod.volumes.as_ref()?.placement;
        let all_exist = !placement.is_empty() && placement.iter().all(|term| nodes.has_each_sort(term));
        all_exist.then(|| Fault::TooMany { driver: driver.clone(), needed: claims.len(), limit })
    }
}
