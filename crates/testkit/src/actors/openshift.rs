//! OpenShift's APIs, with nothing behind them: a test writes the status.

use anyhow::Result;
use serde_json::json;

use super::crd::Crd;
use crate::{Kind, Objects, Sandbox};

const KIND: Kind = Kind::new("quota.openshift.io/v1", "ClusterResourceQuota", "clusterresourcequotas");

const CONSTRAINTS: Kind =
    Kind::new("security.openshift.io/v1", "SecurityContextConstraints", "securitycontextconstraints");

impl Sandbox {
    /// The kind of the object `cluster`, which holds the TLS profile.
    pub async fn serve_openshift_settings(&self) -> Result<Objects> {
        self.serve_plainly(Kind::new("config.openshift.io/v1", "APIServer", "apiservers")).await
    }

    pub async fn serve_openshift_constraints(&self) -> Result<Objects> {
        self.serve_plainly(CONSTRAINTS).await
    }

    async fn serve_plainly(&self, kind: Kind) -> Result<Objects> {
        let crd = Crd { kind, short_names: &[], namespaced: false, status_subresource: false };
        super::crd::install(&self.admin(), &[crd]).await.map(|()| self.objects(kind))
    }

    /// Installs a stand-in CRD, and returns a handle on its objects.
    pub async fn serve_openshift_quotas(&self) -> Result<Objects> {
        let crd = Crd { kind: KIND, short_names: &["clusterquota"], namespaced: false, status_subresource: true };
        // OpenShift refuses a selector that tests nothing.
        let tests = |field: &str| format!("size(self.spec.?selector.{field}.orValue({{}})) > 0");
        let rule = [
            tests("?labels.?matchLabels"),
            tests("?annotations"),
            "self.spec.?selector.?labels.?matchExpressions.hasValue()".into(),
        ];
        let open = |properties| json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
        let strings = json!({"type": "object", "additionalProperties": {"type": "string"}});
        let labels = open(
            json!({"matchLabels": strings, "matchExpressions": {"type": "array", "minItems": 1, "items": open(json!({}))}}),
        );
        let mut schema =
            open(json!({"spec": open(json!({"selector": open(json!({"labels": labels, "annotations": strings}))}))}));
        schema["x-kubernetes-validations"] =
            json!([{"rule": rule.join(" || "), "message": "must restrict the selected projects"}]);
        crd.install_with(&self.admin(), schema).await?;
        Ok(self.objects(KIND))
    }
}
