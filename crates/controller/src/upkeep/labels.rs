//! Labels the namespaces for which the webhook configurations have no place. See [`tollgate_core::policy::naming`].

use crate::quotas::store::Quotas;
use crate::registration::Registration;
use serde_json::json;
use std::collections::BTreeMap;
use tollgate_api::kind::Kind;
use tollgate_api::names::COUNTING_LABELS;
use tollgate_api::view::meta::Head;
use tollgate_core::Name;
use tollgate_kube::work::WorkQueue;
use tollgate_kube::{ApiError, Cluster, Patch};

const AT_ONCE: usize = 4;

pub struct Labeller {
    pub cluster: &'static Cluster,
    pub registration: &'static Registration,
    pub quotas: &'static Quotas,
    pub namespaces: WorkQueue<Name>,
}

impl Labeller {
    /// The leader's part. It never ends.
    pub async fn run(&self) {
        self.namespaces.clear();
        let attend = |name: Name| async move {
            let outcome = self.write(&name).await;
            let is_refused =
                outcome.as_ref().is_err_and(|error| !error.downcast_ref().is_some_and(ApiError::is_outdated));
            if self.registration.set_refused(&name, is_refused) {
                self.quotas.edited_around(&[name]);
            }
            outcome
        };
        self.namespaces.run(AT_ONCE, attend).await;
    }

    /// Only on the version that was read, so that a former leader's write cannot land much later.
    async fn write(&self, name: &Name) -> anyhow::Result<()> {
        let path = Kind::NAMESPACE.path("", name);
        let Some(Head { metadata }) = self.cluster.get_opt(&path).await? else { return Ok(()) };
        let wanted = COUNTING_LABELS.into_iter().zip(self.registration.naming().labels_for(name));
        let changes = wanted.filter(|(key, wanted)| metadata.label(key).is_some() != *wanted);
        let labels: BTreeMap<_, _> = changes.map(|(key, wanted)| (key, wanted.then_some("true"))).collect();
        if labels.is_empty() {
            return Ok(());
        }
        let patch = json!({"metadata": {"resourceVersion": metadata.resource_version, "labels": labels}});
        let Head { metadata } = self.cluster.patched(&path, Patch::Merge, &patch).await?;
        anyhow::ensure!(
            labels.iter().all(|(key, value)| metadata.label(key) == *value),
            "a webhook or policy undoes the label"
        );
        Ok(())
    }
}
