//! What a cluster holds now, for a check to start from.

use super::input::{Document, Identity};
use super::kinds::{KNOWN, Role};
use super::objects::{Maker, maker, makers};
use super::plan::{PodSpec, autoscalers, counts_of, job_has_ended, plural};
use super::report::{Place, Warning};
use super::{Check, kinds, templates};
use crate::live::{Cause, Scope, Snapshot};
use crate::world::World;
use anyhow::{Context, Result, bail};
use futures::stream;
use futures::stream::StreamExt;
use http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::{BTreeSet, HashMap, HashSet};
use tollgate_api::kind::{Kind, escape};
use tollgate_api::view::meta::Meta;
use tollgate_core::amount::resource::Meter;
use tollgate_core::limits::quota::QuotaKey;
use tollgate_core::policy::counts::Discovery;
use tollgate_core::{Amount, Name, Resource, Uid, Usage};
use tollgate_kube::Cluster;

const READS_AT_ONCE: usize = 16;

pub struct Present {
    pub(super) world: World,
    pub(super) existing: Existing,
}

/// What a check needs of a cluster beyond what the engine does.
#[derive(Default)]
pub(super) struct Existing {
    /// LimitRanges, instance types and the like.
    pub defaults: Vec<Document>,
    /// All of those could be read, and the storage classes too.
    pub complete: bool,
    /// The pods of each workload.
    pub pods: HashMap<Maker, Vec<Uid>>,
    /// What each container of each pod asks for.
    pub containers: HashMap<Uid, Vec<(Name, Usage)>>,
    /// The input's objects that exist, with what applying them adds to the object counts.
    pub counted: HashMap<Identity, Usage>,
    /// The input's Jobs that have run already.
    pub ended: HashSet<Identity>,
    /// The input's workloads whose template differs from the stored one.
    pub rolling: HashSet<Identity>,
    pub autoscalers: Vec<Document>,
    /// The workloads that only an autoscaler of the input names.
    pub scaled: Vec<Document>,
    /// What the statuses of quotas say of their object counts.
    pub counts: HashMap<(QuotaKey, Resource), Amount>,
    /// `None` if the API server did not say.
    pub served: Option<Discovery>,
    pub warnings: Vec<Warning>,
}

impl Check {
    /// Reads a cluster with the caller's rights. It writes nothing.
    pub async fn read_cluster(&self, cluster: &Cluster) -> Result<Present> {
        let namespaced = |id: &&Identity| kinds::find(id).is_some_and(|known| known.namespaced);
        let ids = self.documents.iter().map(|document| &document.id);
        let mut namespaces: BTreeSet<&Name> = ids.clone().filter(namespaced).map(|id| &id.namespace).collect();
        // Of other kinds it is not known whether they have a namespace, so they come second.
        if namespaces.is_empty() {
            namespaces.extend(ids.map(|id| &id.namespace).filter(|name| !name.is_empty()));
        }
        let Snapshot { world, unseen } = look(cluster, &namespaces, &self.options.own_namespace).await?;

        let mut existing = Existing { complete: true, served: cluster.discover().await.ok(), ..Existing::default() };
        for gap in unseen.iter().filter(|gap| ![Kind::SECRET, Kind::EVENT, Kind::LEASE].contains(&gap.kind)) {
            existing.complete &= ![Kind::CLASS, Kind::PROFILE, Kind::CDI_CONFIG].contains(&gap.kind);
            existing.warnings.push(Warning::general(format!("cannot read {}, so {}", gap.kind.plural, gap.effect())));
        }
        existing.read_defaults(cluster, &namespaces).await?;
        existing.read_pods(cluster, &namespaces).await?;
        existing.read_autoscalers(cluster, &namespaces, &self.documents).await?;
        existing.read_namesakes(cluster, &world, &self.documents).await;
        Ok(Present { world, existing })
    }
}

/// The whole cluster or, for a tenant, the input's one namespace.
async fn look(cluster: &Cluster, namespaces: &BTreeSet<&Name>, own_namespace: &str) -> Result<Snapshot> {
    let load = async |namespace: Option<String>| {
        let scope = Scope { namespace, own_namespace: own_namespace.into() };
        let snapshot = Snapshot::load(cluster, &scope).await?;
        for kind in [Kind::POD, Kind::CLAIM, Kind::QUOTA, Kind::NATIVE_QUOTA] {
            match snapshot.lacks(kind) {
                Some(Cause::Forbidden) => bail!("you may not list {}", kind.plural),
                Some(Cause::Failed(why)) => bail!("cannot list {}: {why}", kind.plural),
                Some(Cause::Absent) | None => {}
            }
        }
        Ok(snapshot)
    };
    match (load(None).await, namespaces.first()) {
        (Ok(snapshot), _) => Ok(snapshot),
        (Err(_), Some(only)) if namespaces.len() == 1 => load(Some(only.to_string())).await,
        (Err(error), _) => Err(error.context("--live reads all namespaces unless the input has just one")),
    }
}

impl Existing {
    async fn read_defaults(&mut self, cluster: &Cluster, namespaces: &BTreeSet<&Name>) -> Result<()> {
        let wanted = KNOWN.iter().filter(|known| known.role == Role::Default).flat_map(|known| {
            let within =
                if known.namespaced { namespaces.iter().map(|name| name.as_str()).collect() } else { vec![""] };
            within.into_iter().map(|namespace| (known.kind, namespace))
        });
        let read = async |(kind, namespace)| (kind, cluster.list::<Box<RawValue>>(kind, namespace, "").await);
        let lists: Vec<_> = stream::iter(wanted).map(read).buffered(READS_AT_ONCE).collect().await;
        for (kind, list) in lists {
            match list {
                Ok(items) => {
                    for item in items {
                        let implied = (kind.api_version().into(), kind.kind.into());
                        Document::split_as(in_the_cluster(), item.get().into(), implied, &mut self.defaults)?;
                    }
                }
                Err(error) if error.is(StatusCode::NOT_FOUND) => {}
                Err(error) if error.is(StatusCode::FORBIDDEN) => {
                    self.complete = false;
                    self.warnings
                        .push(Warning::general(format!("you may not list {}; only the input's count", kind.plural)));
                }
                Err(error) => bail!("cannot list {}: {error}", kind.plural),
            }
        }
        Ok(())
    }

    async fn read_pods(&mut self, cluster: &Cluster, namespaces: &BTreeSet<&Name>) -> Result<()> {
        #[derive(Deserialize)]
        struct Pod {
            metadata: Meta,
            spec: PodSpec,
        }
        let read = async |namespace: &&Name| cluster.list::<Pod>(Kind::POD, namespace, "").await;
        let mut lists = stream::iter(namespaces).map(read).buffered(READS_AT_ONCE);
        while let Some(list) = lists.next().await {
            for Pod { metadata: pod, spec } in list.context("cannot list pods")? {
                self.containers.insert(pod.uid, spec.by_container());
                let controller = pod.owner_references.iter().find(|owner| owner.controller == Some(true));
                let owners = controller
                    .into_iter()
                    .flat_map(|owner| makers(&pod.namespace, &(owner.kind.clone(), owner.name.clone())));
                for maker in owners.chain([(pod.namespace.clone(), "Pod".into(), pod.name.clone())]) {
                    self.pods.entry(maker).or_default().push(pod.uid);
                }
            }
        }
        Ok(())
    }

    async fn read_autoscalers(
        &mut self,
        cluster: &Cluster,
        namespaces: &BTreeSet<&Name>,
        input: &[Document],
    ) -> Result<()> {
        let kind = Kind::new("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers");
        let read = async |namespace: &&Name| cluster.list::<Box<RawValue>>(kind, namespace, "").await;
        let lists: Vec<_> = stream::iter(namespaces).map(read).buffered(READS_AT_ONCE).collect().await;
        // Whoever may list pods may as a rule list these too.
        for item in lists.into_iter().flatten().flatten() {
            let implied = (kind.api_version().into(), kind.kind.into());
            Document::split_as(in_the_cluster(), item.get().into(), implied, &mut self.autoscalers)?;
        }
        let written: HashSet<Maker> = input.iter().map(|document| maker(&document.id)).collect();
        for target in autoscalers(input, &[])?.into_keys().filter(|target| !written.contains(target)) {
            let (namespace, kind, name) = target;
            let Some(known) = KNOWN.iter().find(|known| known.role == Role::Workload && known.kind.kind == kind) else {
                continue;
            };
            if let Ok(json) = cluster.get::<Box<RawValue>>(&known.kind.path(&namespace, &name)).await {
                Document::split(in_the_cluster(), json.get().into(), &mut self.scaled)?;
            }
        }
        self.counted.extend(self.scaled.iter().map(|document| (document.id.clone(), Usage::default())));
        Ok(())
    }

    async fn read_namesakes(&mut self, cluster: &Cluster, world: &World, documents: &[Document]) {
        let published = world.published();
        for (key, stored) in published.quotas.iter().chain(&published.copies).chain(&published.natives) {
            let limits = stored
                .view
                .quota
                .limits
                .iter()
                .filter(|it| it.resource.meter() == Meter::Object || it.resource.is_of_device_class());
            self.counts.extend(
                limits.filter_map(|limit| Some(((key.clone(), limit.resource.clone()), stored.used(&limit.name)?))),
            );
        }
        let counting: HashSet<_> = self.counts.keys().map(|(key, _)| key.namespace.as_ref()).collect();
        let is_job = |id: &Identity| id.group == "batch" && id.kind == "Job";
        let rolls =
            |id: &Identity| id.group == "apps" && ["Deployment", "StatefulSet", "DaemonSet"].contains(&&*id.kind);
        let matters = |document: &&Document| {
            let namespace = &document.id.namespace;
            let is_counted = counting.contains(&None) || counting.contains(&Some(namespace));
            !namespace.is_empty() && !document.generated && (is_counted || is_job(&document.id) || rolls(&document.id))
        };
        let read = async |document| (document, read_namesake(cluster, document).await);
        let found: Vec<_> =
            stream::iter(documents.iter().filter(matters)).map(read).buffered(READS_AT_ONCE).collect().await;
        // One that cannot be read counts as new.
        for (document, stored) in found.into_iter().filter_map(|(document, stored)| Some((document, stored?))) {
            if let (Ok(after), Ok(before)) = (counts_of(document), counts_of(&stored)) {
                self.counted.insert(document.id.clone(), after.excess_over(&before));
            }
            let [stored, written] = [&stored, document].map(|it| serde_json::from_str(it.json()).unwrap_or_default());
            self.ended.extend((is_job(&document.id) && job_has_ended(&stored)).then(|| document.id.clone()));
            self.rolling
                .extend((rolls(&document.id) && templates::changes(&stored, &written)).then(|| document.id.clone()));
        }
    }
}

fn in_the_cluster() -> Place {
    Place { file: "the cluster".into(), line: None }
}

async fn read_namesake(cluster: &Cluster, document: &Document) -> Option<Document> {
    let Identity { group, kind, namespace, name } = &document.id;
    let version = document.api_version.rsplit('/').next().unwrap_or_default();
    let root = if group.is_empty() { "api" } else { "apis" };
    let steps = [root, group, version, "namespaces", namespace, &plural(kind), name];
    let path: String = steps.iter().filter(|step| !step.is_empty()).map(|step| format!("/{}", escape(step))).collect();
    let (json, mut stored) = (cluster.get::<Box<RawValue>>(&path).await.ok()?, Vec::new());
    Document::split(in_the_cluster(), json.get().into(), &mut stored).ok()?;
    stored.pop()
}
