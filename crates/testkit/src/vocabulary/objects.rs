//! Objects of any kind as plain JSON, so that tests need none of the product's types.

use anyhow::{Context, Result, bail};
use http::{Method, header};
use http_body_util::BodyExt;
use kube::Client;
use kube::core::Status;
use serde_json::{Value, json};

use super::{items, merge};

const JSON: &str = "application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";

/// A kind of object, and where it is served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Kind {
    pub const AAQ: Self = Self::new("aaq.kubevirt.io/v1alpha1", "AAQ", "aaqs");
    pub const ARQ: Self =
        Self::new("aaq.kubevirt.io/v1alpha1", "ApplicationAwareResourceQuota", "applicationawareresourcequotas");
    pub const ACRQ: Self = Self::new(
        "aaq.kubevirt.io/v1alpha1",
        "ApplicationAwareClusterResourceQuota",
        "applicationawareclusterresourcequotas",
    );
    pub const AACRQ: Self = Self::new(
        "aaq.kubevirt.io/v1alpha1",
        "ApplicationAwareAppliedClusterResourceQuota",
        "applicationawareappliedclusterresourcequotas",
    );
    pub const SHARED_QUOTA: Self = Self::new("tollgate.dev/v1alpha1", "SharedQuota", "sharedquotas");
    pub const GRANT: Self = Self::new("tollgate.dev/v1alpha1", "Grant", "grants");
    pub const TOLLGATE_CONFIG: Self = Self::new("tollgate.dev/v1alpha1", "TollgateConfig", "tollgateconfigs");
    pub const KUBEVIRT: Self = Self::new("kubevirt.io/v1", "KubeVirt", "kubevirts");
    pub const VM: Self = Self::new("kubevirt.io/v1", "VirtualMachine", "virtualmachines");
    pub const VMI: Self = Self::new("kubevirt.io/v1", "VirtualMachineInstance", "virtualmachineinstances");
    pub const MIGRATION: Self =
        Self::new("kubevirt.io/v1", "VirtualMachineInstanceMigration", "virtualmachineinstancemigrations");
    pub const DATA_VOLUME: Self = Self::new("cdi.kubevirt.io/v1beta1", "DataVolume", "datavolumes");
    pub const CDI_CONFIG: Self = Self::new("cdi.kubevirt.io/v1beta1", "CDIConfig", "cdiconfigs");
    pub const CRD: Self = Self::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions");
    pub const CLAIM: Self = Self::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap", "configmaps");
    pub const DEPLOYMENT: Self = Self::new("apps/v1", "Deployment", "deployments");
    pub const JOB: Self = Self::new("batch/v1", "Job", "jobs");
    pub const LIMIT_RANGE: Self = Self::new("v1", "LimitRange", "limitranges");
    pub const LEASE: Self = Self::new("coordination.k8s.io/v1", "Lease", "leases");
    pub const SECRET: Self = Self::new("v1", "Secret", "secrets");
    pub const SERVICE: Self = Self::new("v1", "Service", "services");
    pub const NAMESPACE: Self = Self::new("v1", "Namespace", "namespaces");
    pub const NODE: Self = Self::new("v1", "Node", "nodes");
    pub const POD: Self = Self::new("v1", "Pod", "pods");
    pub const PRIORITY_CLASS: Self = Self::new("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses");
    pub const RESOURCE_QUOTA: Self = Self::new("v1", "ResourceQuota", "resourcequotas");
    pub const VOLUME: Self = Self::new("v1", "PersistentVolume", "persistentvolumes");
    pub const MUTATING_WEBHOOKS: Self =
        Self::new("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations");
    pub const VALIDATING_WEBHOOKS: Self = Self::new(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "validatingwebhookconfigurations",
    );

    pub const fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { api_version, kind, plural }
    }
}

/// The objects of one kind, as one user. Bodies need no `apiVersion` or `kind`.
#[derive(Clone)]
pub struct Objects {
    client: Client,
    kind: Kind,
    path: String,
}

impl Objects {
    pub fn cluster(client: &Client, kind: Kind) -> Self {
        Self::under(client, kind, "")
    }

    pub fn namespaced(client: &Client, kind: Kind, namespace: &str) -> Self {
        Self::under(client, kind, &format!("/namespaces/{namespace}"))
    }

    fn under(client: &Client, kind: Kind, scope: &str) -> Self {
        let root = if kind.api_version.contains('/') { "apis" } else { "api" };
        let path = format!("/{root}/{}{scope}/{}", kind.api_version, kind.plural);
        Self { client: client.clone(), kind, path }
    }

    pub async fn get(&self, name: &str) -> Result<Value> {
        self.call(Method::GET, &format!("/{name}"), JSON, Value::Null).await
    }

    pub async fn get_opt(&self, name: &str) -> Result<Option<Value>> {
        unless_absent(self.get(name).await)
    }

    pub async fn list(&self) -> Result<Vec<Value>> {
        Ok(items(&self.call(Method::GET, "", JSON, Value::Null).await?["items"]).to_vec())
    }

    /// The API server delays this by 2 s while the kind's CRD is under 5 s old. [`Objects::apply`] is spared.
    pub async fn create(&self, object: Value) -> Result<Value> {
        self.call(Method::POST, "", JSON, self.typed(object)).await
    }

    pub async fn dry_run(&self, object: Value) -> Result<Value> {
        self.call(Method::POST, "?dryRun=All", JSON, self.typed(object)).await
    }

    /// Also returns the warnings that kubectl would print.
    pub async fn dry_run_with_warnings(&self, object: Value) -> Result<(Value, Vec<String>)> {
        self.exchange(Method::POST, "?dryRun=All", JSON, self.typed(object)).await
    }

    /// Creates or updates by server-side apply: fields that an earlier apply set and this one omits go.
    pub async fn apply(&self, name: &str, object: Value) -> Result<Value> {
        Ok(self.apply_with_warnings(name, object).await?.0)
    }

    /// Also returns the warnings that kubectl would print.
    pub async fn apply_with_warnings(&self, name: &str, object: Value) -> Result<(Value, Vec<String>)> {
        let mut object = self.typed(object);
        merge(&mut object, json!({"metadata": {"name": name}}));
        let suffix = format!("/{name}?fieldManager=sandbox&force=true");
        self.exchange(Method::PATCH, &suffix, "application/apply-patch+yaml", object).await
    }

    /// Sends a JSON merge patch.
    pub async fn patch(&self, name: &str, patch: Value) -> Result<Value> {
        self.call(Method::PATCH, &format!("/{name}"), MERGE_PATCH, patch).await
    }

    /// Merges `status` through the status subresource.
    pub async fn patch_status(&self, name: &str, status: Value) -> Result<Value> {
        self.patch(&format!("{name}/status"), json!({"status": status})).await
    }

    /// Asks for deletion. An object that is gone already is no error.
    pub async fn delete(&self, name: &str) -> Result<()> {
        unless_absent(self.call(Method::DELETE, &format!("/{name}"), JSON, Value::Null).await).map(drop)
    }

    /// Deletes with these `DeleteOptions`, and returns the warnings that kubectl would print.
    pub async fn delete_with(&self, name: &str, options: Value) -> Result<Vec<String>> {
        Ok(self.exchange(Method::DELETE, &format!("/{name}"), JSON, options).await?.1)
    }

    pub async fn wait_gone(&self, name: &str) -> Result<()> {
        crate::eventually(&format!("{} {name} to go", self.kind.kind), || async {
            match self.get_opt(name).await? {
                Some(object) => bail!(
                    "it is there, with finalizers {} and status {}",
                    object["metadata"]["finalizers"],
                    object["status"]
                ),
                None => Ok(()),
            }
        })
        .await
    }

    fn typed(&self, mut object: Value) -> Value {
        merge(&mut object, json!({"apiVersion": self.kind.api_version, "kind": self.kind.kind}));
        object
    }

    async fn call(&self, method: Method, suffix: &str, content_type: &str, body: Value) -> Result<Value> {
        Ok(self.exchange(method, suffix, content_type, body).await?.0)
    }

    async fn exchange(
        &self,
        method: Method,
        suffix: &str,
        content_type: &str,
        body: Value,
    ) -> Result<(Value, Vec<String>)> {
        let bytes = if body.is_null() { Vec::new() } else { serde_json::to_vec(&body)? };
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{}{suffix}", self.path))
            .header(header::CONTENT_TYPE, content_type)
            .body(bytes.into())?;
        let (head, body) = self.client.send(request).await?.into_parts();
        let body = body.collect().await?.to_bytes();
        if !head.status.is_success() {
            let status = serde_json::from_slice(&body).unwrap_or_else(|_| {
                Status::failure(&String::from_utf8_lossy(&body), "").with_code(head.status.as_u16())
            });
            return Err(kube::Error::Api(status.boxed()).into());
        }
        let warnings = head.headers.get_all(header::WARNING).iter().map(|value| {
            let value = String::from_utf8_lossy(value.as_bytes());
            // The form is `299 - "text"`, quoted much as JSON is.
            serde_json::from_str(value.trim_start_matches("299 - ")).unwrap_or_else(|_| value.into_owned())
        });
        Ok((serde_json::from_slice(&body)?, warnings.collect()))
    }
}

/// The API server's answer to a request that it should have refused.
pub fn refusal<T>(outcome: Result<T, impl Into<anyhow::Error>>) -> Result<Status> {
    let error = outcome.err().context("the request was accepted")?.into();
    api_status(&error).cloned().ok_or(error)
}

/// The API server's answer, if that is what this error is.
pub fn api_status(error: &anyhow::Error) -> Option<&Status> {
    match error.downcast_ref()? {
        kube::Error::Api(status) => Some(status),
        _ => None,
    }
}

fn unless_absent(outcome: Result<Value>) -> Result<Option<Value>> {
    match outcome {
        Err(error) if api_status(&error).is_some_and(|status| status.code == 404) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// A controller owner reference to `owner`.
pub fn controlled_by(owner: &Value) -> Value {
    json!({
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": true,
        "blockOwnerDeletion": true,
    })
}
