//! The Job that KubeVirt runs after a broken migration.
//!
//! Kubernetes creates its pod, as it does a tenant's. So Tollgate signs the Job when KubeVirt creates it, and the pod
//! earns its own proof from that. The signature covers the whole template and the number of pods, so a copy can run nothing else.

use super::meta::Meta;
use crate::names::annotation;
use crate::proof::{Keyring, Signed};
use serde::Deserialize;
use serde_json::Value;
use tollgate_core::object::pod::Standing;
use tollgate_core::selector::Labels;
use tollgate_core::{Time, Usage};

/// The API server adds these to a template after the mutating webhooks.
const GENERATED_LABELS: [&str; 4] =
    ["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct JobView {
    pub metadata: Meta,
    spec: Spec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    completions: Option<i64>,
    parallelism: Option<i64>,
    backoff_limit: Option<i64>,
    template: Template,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: Meta,
    spec: Value,
}

impl JobView {
    fn with_subject<T>(&self, with: impl FnOnce(&Signed<'_>) -> T) -> T {
        let Spec { completions, parallelism, backoff_limit, template: Template { metadata, spec } } = &self.spec;
        let mut labels: Labels = metadata.labels.clone();
        labels.retain(|key, _| !GENERATED_LABELS.contains(&key.as_str()));
        let template = serde_json::json!([labels, metadata.annotations, spec, completions, parallelism, backoff_limit])
            .to_string();
        let fields = vec![self.metadata.namespace.as_str(), self.metadata.name.as_str(), "job", &template];
        with(&Signed { fields, size: &Usage::default() })
    }

    pub fn prove(&self, keys: &Keyring, now: Time) -> String {
        self.with_subject(|signed| keys.prove(signed, now))
    }

    pub fn is_proven(&self, keys: &Keyring) -> bool {
        let check = |proof| self.with_subject(|signed| keys.check(proof, signed, self.metadata.created()));
        self.metadata.annotation(annotation::PROOF).is_some_and(|proof| check(proof) == Standing::Proven)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_copy_that_would_run_more_pods_is_not_proven() {
        let keys = Keyring::new([&b"key"[..]]);
        let job = |completions: i64, proof: &str| {
            let metadata = json!({"name": "recover-a", "creationTimestamp": "1970-01-01T00:00:00Z", "annotations": {annotation::PROOF: proof}});
            JobView::deserialize(json!({"metadata": metadata, "spec": {"completions": completions}})).unwrap()
        };
        let proof = job(1, "").prove(&keys, Time(0));
        assert!(job(1, &proof).is_proven(&keys) && !job(10_000, &proof).is_proven(&keys));
    }
}
