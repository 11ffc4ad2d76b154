//! Why Tollgate's usage may differ from AAQ's, and which pods each cause applies to.

use crate::world::{ObjectKind, Reference};
use anyhow::{Context, Result};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use tollgate_api::kind::{Kind, escape};
use tollgate_api::names::cdi;
use tollgate_api::view::meta::Meta;
use tollgate_core::limits::ledger::Charge;
use tollgate_core::object::pod::{Pod, Role, Standing};
use tollgate_core::view::View;
use tollgate_core::view::{PodBill, Position};
use tollgate_core::{Resource, Uid, Usage};
use tollgate_kube::Cluster;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Cause {
    VmDevices,
    UnprovenLauncher,
    LargerTarget,
    LargeLauncher,
    FreeAttachment,
    UnprovenWorker,
    OtherGates,
    CountedAsPodResource,
    Sidecars,
    NoStatus,
    Unexplained,
}

impl Cause {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::VmDevices => "VMs pay for their GPUs, other devices and hugepages",
            Self::UnprovenLauncher => {
                "a launcher that is larger than its guest needs, or one too many, also pays as a plain pod"
            }
            Self::LargerTarget => "a migration target pays what it adds to its source",
            Self::LargeLauncher => "a launcher pays what it reserves beyond its guest, and a limit even if it has none",
            Self::FreeAttachment => "the pods that attach hotplugged disks are free",
            Self::UnprovenWorker => "a CDI worker that Tollgate did not see created pays until it ends",
            Self::OtherGates => "a pod that has only other scheduling gates pays as if it ran",
            Self::CountedAsPodResource => "AAQ left this name to native quota, and Tollgate counts it itself",
            Self::Sidecars => "sidecar calculators cannot be asked from here; Tollgate will ask them",
            Self::NoStatus => "AAQ has reported no usage",
            Self::Unexplained => "no known difference accounts for it; AAQ's figure may be behind, so run this again",
        }
    }
}

/// What a pod pays under Tollgate and not under AAQ, or for `FreeAttachment` the other way round.
pub(super) struct Surcharge {
    pub pod: Reference,
    pub cause: Cause,
    pub charge: Charge,
}

/// The pods that AAQ leaves free by a mark that the engine does not keep.
pub(super) struct Marked {
    gated: HashSet<Uid>,
    workers: HashSet<Uid>,
}

impl Marked {
    pub async fn read(cluster: &Cluster) -> Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            scheduling_gates: Vec<IgnoredAny>,
        }
        #[derive(Deserialize)]
        struct Listed {
            metadata: Meta,
            spec: Spec,
        }
        let list = async |by: &str, selector: &str| {
            let query = format!("{by}={}", escape(selector));
            cluster.list::<Listed>(Kind::POD, "", &query).await.context("cannot list pods")
        };
        let unscheduled = list("fieldSelector", "spec.nodeName=").await?;
        let gated = unscheduled.iter().filter(|pod| !pod.spec.scheduling_gates.is_empty());
        let workers = list("labelSelector", &format!("app={}", cdi::APP)).await?;
        Ok(Self {
            gated: gated.map(|pod| pod.metadata.uid).collect(),
            workers: workers.iter().map(|pod| pod.metadata.uid).collect(),
        })
    }
}

fn surcharge(pod: &Pod, cause: Cause, usage: Usage) -> Surcharge {
    Surcharge {
        pod: Reference::of(ObjectKind::Pod, &pod.id),
        cause,
        charge: Charge { scopes: pod.scopes.clone(), usage },
    }
}

pub(super) fn surcharges(engine: View<'_>, marked: &Marked) -> Vec<Surcharge> {
    let mode = engine.limits.settings().mode;
    let bills = engine.all_pods().filter_map(|pod| engine.pod_bill(pod.id.uid));
    let (mut all, mut vms) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for bill in bills.filter(|bill| bill.position == Position::Charged) {
        let pod = bill.pod;
        if marked.gated.contains(&pod.id.uid) {
            all.push(surcharge(pod, Cause::OtherGates, bill.charge.usage));
        } else if mode.waives() && marked.workers.contains(&pod.id.uid) {
            all.push(surcharge(pod, Cause::UnprovenWorker, bill.charge.usage));
        } else if let Some(launcher) = pod.launcher().filter(|_| mode.prices_vms_whole()) {
            vms.entry((&pod.id.namespace, launcher.vmi)).or_default().push(bill);
        } else if pod.launcher().is_some() {
            all.push(surcharge(pod, Cause::LargeLauncher, bill.charge.usage.excess_over(&pod.plain)));
        } else if pod.is_attachment() {
            all.push(surcharge(pod, Cause::FreeAttachment, pod.plain.excess_over(&bill.charge.usage)));
        }
    }
    all.extend(vms.into_values().filter_map(|launchers| of_vm(engine, launchers)).flatten());
    all
}

/// AAQ believes every launcher, so it is compared with what the VM would pay if each had a proof.
fn of_vm(engine: View<'_>, mut launchers: Vec<PodBill<'_>>) -> Option<[Surcharge; 3]> {
    launchers.sort_by_key(|bill| (bill.pod.created, bill.pod.id.version));
    let believed = |mut pod: Pod| {
        if let Some(Role::Launcher(launcher)) = pod.role.as_deref_mut() {
            launcher.standing = Standing::Proven;
        }
        engine.price_unshared(&pod)
    };
    let prices: Vec<Usage> = launchers.iter().map(|bill| believed(bill.pod.clone())).collect::<Option<_>>()?;
    let largest = prices.iter().fold(Usage::default(), |largest, price| largest.larger(price));
    let paid = launchers.iter().fold(Usage::default(), |sum, bill| sum.plus(&bill.charge.usage));
    let (first, last) = (launchers.first()?.pod, launchers.last()?.pod);
    let by_mode = if engine.limits.settings().mode.waives() {
        surcharge(first, Cause::VmDevices, largest.only(Resource::is_device))
    } else {
        surcharge(last, Cause::LargerTarget, largest.excess_over(prices.first()?))
    };
    let beyond = if engine.limits.settings().mode.waives() {
        // A launcher that asks for nothing costs its guest.
        largest.excess_over(&believed(Pod { plain: first.plain.only(Resource::is_device), ..first.clone() })?)
    } else {
        prices.first()?.excess_over(&first.plain)
    };
    Some([
        by_mode,
        surcharge(first, Cause::LargeLauncher, beyond),
        surcharge(last, Cause::UnprovenLauncher, paid.excess_over(&largest)),
    ])
}
