//! Somebody else's admission webhook.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use rustls::ServerConfig;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::server::{ANYWHERE, Server, json_response};
use crate::vocabulary::merge;
use crate::{Kind, Namespace, Objects, Sandbox, eventually, refusal};

const PROBE_PATH: &str = "/probe";
const PROBE_ANSWER: &str = "the webhook is registered";

/// A webhook's answer.
#[derive(Clone, Debug)]
pub enum Verdict {
    Allow,
    /// Allows, with this list of JSON Patch operations.
    Patch(Value),
    Deny(String),
    /// Denies with another code than 403.
    DenyAs(u16),
}

/// What a webhook is called for: by default, the creation of pods in every namespace, failing closed.
#[derive(Clone, Debug)]
#[must_use]
pub struct Registration {
    kind: Kind,
    name: String,
    webhook: Value,
}

impl Registration {
    /// The API server calls mutating webhooks in the order of these names.
    pub fn mutating(name: &str) -> Self {
        Self::new(Kind::MUTATING_WEBHOOKS, name)
    }

    pub fn validating(name: &str) -> Self {
        Self::new(Kind::VALIDATING_WEBHOOKS, name)
    }

    fn new(kind: Kind, name: &str) -> Self {
        let webhook = json!({
            "name": format!("{name}.sandbox.tollgate.dev"),
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        });
        Self { kind, name: name.into(), webhook }.on(&["CREATE"], &["pods"])
    }

    pub fn on(self, operations: &[&str], resources: &[&str]) -> Self {
        self.merge(json!({"rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": operations, "resources": resources}]}))
    }

    pub fn only_in(self, namespace: &Namespace) -> Self {
        self.merge(json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name()}}}))
    }

    /// Merges any fields into the webhook's entry.
    pub fn merge(mut self, patch: Value) -> Self {
        merge(&mut self.webhook, patch);
        self
    }
}

#[derive(Deserialize)]
struct Review<R> {
    request: R,
}

/// As much of a review's `request` as a handler reads.
trait Contents: DeserializeOwned + Send + 'static {
    fn uid(&self) -> Value;
}

#[derive(Deserialize)]
struct UidOnly {
    uid: Value,
}

impl Contents for UidOnly {
    fn uid(&self) -> Value {
        self.uid.clone()
    }
}

impl Contents for Value {
    fn uid(&self) -> Value {
        self["uid"].clone()
    }
}

/// A TLS server that answers admission reviews with a closure.
pub struct Webhook {
    server: Server,
    calls: Arc<AtomicUsize>,
}

impl Webhook {
    /// `handler` gets each review's `request`.
    pub async fn start<F>(sandbox: &Sandbox, handler: impl Fn(Value) -> F + Send + Sync + 'static) -> Result<Self>
    where
        F: Future<Output = Verdict> + Send + 'static,
    {
        Self::reading(ANYWHERE, sandbox.pki.server.clone(), handler).await
    }

    /// A webhook that is in a pod, with a certificate of its own.
    pub(crate) async fn start_at(
        address: SocketAddr,
        tls: ServerConfig,
        handler: fn(&Value) -> Verdict,
    ) -> Result<Self> {
        Self::reading(address, Arc::new(tls), move |request: Value| std::future::ready(handler(&request))).await
    }

    /// A webhook that allows everything, at the least cost: it keeps nothing of a request.
    pub async fn allowing(sandbox: &Sandbox) -> Result<Self> {
        Self::reading(ANYWHERE, sandbox.pki.server.clone(), |_: UidOnly| async { Verdict::Allow }).await
    }

    async fn reading<R, F>(
        address: SocketAddr,
        tls: Arc<ServerConfig>,
        handler: impl Fn(R) -> F + Send + Sync + 'static,
    ) -> Result<Self>
    where
        R: Contents,
        F: Future<Output = Verdict> + Send + 'static,
    {
        let calls = Arc::new(AtomicUsize::new(0));
        let (handler, counter) = (Arc::new(handler), calls.clone());
        let server = Server::https_at(address, tls, move |call: Request<Incoming>| {
            let (handler, counter) = (handler.clone(), counter.clone());
            async move {
                let is_probe = call.uri().path() == PROBE_PATH;
                let body = call.into_body().collect().await?.to_bytes();
                let request = serde_json::from_slice::<Review<R>>(&body)?.request;
                let uid = request.uid();
                let verdict = if is_probe {
                    Verdict::Deny(PROBE_ANSWER.into())
                } else {
                    counter.fetch_add(1, Ordering::Relaxed);
                    handler(request).await
                };
                json_response(StatusCode::OK, &reply(uid, verdict))
            }
        })
        .await?;
        Ok(Self { server, calls })
    }

    pub fn address(&self) -> SocketAddr {
        self.server.address
    }

    /// How often the handler has been called.
    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    /// Returns once the API server calls the webhook.
    pub async fn register(&self, sandbox: &Sandbox, registration: &Registration) -> Result<()> {
        self.register_at(sandbox, registration, &self.server.url()).await
    }

    /// As [`Webhook::register`], for a webhook that is reached at another URL, such as a balancer's.
    pub async fn register_at(&self, sandbox: &Sandbox, registration: &Registration, url: &str) -> Result<()> {
        let at = |registration: Registration, url: &str| {
            registration.merge(json!({"clientConfig": {"url": url, "caBundle": sandbox.pki.ca_bundle}})).webhook
        };
        // A configuration is loaded whole, so a second entry shows when, without troubling the handler.
        let labels = probe_labels(registration);
        let probe = Registration::new(registration.kind, "registration-probe")
            .on(&["CREATE"], &["configmaps"])
            .merge(json!({"objectSelector": {"matchLabels": labels}}));
        let webhooks = [at(registration.clone(), url), at(probe, &format!("{}{PROBE_PATH}", self.server.url()))];
        sandbox.objects(registration.kind).apply(&registration.name, json!({"webhooks": webhooks})).await?;
        eventually("the API server to call the webhook", || async {
            let message = refusal(send_probe(sandbox, registration).await)?.message;
            ensure!(message.contains(PROBE_ANSWER), "{message}");
            Ok(())
        })
        .await
    }

    /// Returns once the API server no longer calls the webhook.
    pub async fn unregister(&self, sandbox: &Sandbox, registration: &Registration) -> Result<()> {
        sandbox.objects(registration.kind).delete(&registration.name).await?;
        eventually("the API server to forget the webhook", || send_probe(sandbox, registration)).await
    }
}

fn probe_labels(registration: &Registration) -> Value {
    json!({format!("sandbox.tollgate.dev/{}", registration.kind.kind): registration.name})
}

async fn send_probe(sandbox: &Sandbox, registration: &Registration) -> Result<()> {
    let probe = json!({"metadata": {"generateName": "probe-", "labels": probe_labels(registration)}});
    Objects::namespaced(&sandbox.admin(), Kind::CONFIG_MAP, "default").dry_run(probe).await.map(drop)
}

fn reply(uid: Value, verdict: Verdict) -> Value {
    let mut response = match verdict {
        Verdict::Allow => json!({"allowed": true}),
        Verdict::Patch(patch) => {
            json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())})
        }
        Verdict::Deny(message) => json!({"allowed": false, "status": {"code": 403, "message": message}}),
        Verdict::DenyAs(code) => json!({"allowed": false, "status": {"code": code, "message": "not now"}}),
    };
    response["uid"] = uid;
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}
