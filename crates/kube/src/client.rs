//! Single calls to the API server. Each has a deadline, and none is retried behind the caller's back.

use crate::throttle::Throttle;
use anyhow::{Context, anyhow};
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Request, StatusCode};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_api::protobuf;
use tollgate_api::view::discovery;
use tollgate_core::ids::ObjectRef;
use tollgate_core::policy::counts::Discovery;

pub const JSON: &str = "application/json";
pub const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
pub const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

const DEADLINE: Duration = Duration::from_secs(15);

/// Which cluster to reach, and as whom.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Status { code: StatusCode, message: String },
    /// The request may or may not have been carried out.
    #[error("{0}")]
    NoAnswer(String),
    #[error("unreadable answer: {0}")]
    Garbled(String),
}

#[derive(Clone, Copy)]
pub enum Patch {
    Json,
    Merge,
    Strategic,
}

impl Patch {
    fn request(self, path: &str) -> http::request::Builder {
        let content_type = match self {
            Self::Json => "application/json-patch+json",
            Self::Merge => "application/merge-patch+json",
            Self::Strategic => "application/strategic-merge-patch+json",
        };
        Request::patch(path).header(CONTENT_TYPE, content_type)
    }
}

/// For each path, a digest of the last apply that was found to change nothing, with the version that it was tried on.
type Settled = Arc<Mutex<HashMap<String, [u64; 2]>>>;

#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    deadline: Duration,
    throttle: Arc<Throttle>,
    pub(crate) settled: Settled,
    pub url: http::Uri,
    /// That of the kubeconfig's context, or of the pod.
    pub default_namespace: String,
}

impl ApiError {
    pub fn is(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Status { code, .. } if *code == wanted)
    }

    /// The object has changed, appeared or gone since it was last seen. Its watch will bring the news.
    pub fn is_outdated(&self) -> bool {
        (self.is(StatusCode::CONFLICT) || self.is(StatusCode::NOT_FOUND)) && !self.is_from_webhook()
    }

    /// A webhook has denied the write, under any code, or could not be called. Either way nothing was stored.
    pub fn is_from_webhook(&self) -> bool {
        let beginnings = ["admission webhook \"", "Internal error occurred: failed calling webhook \""];
        matches!(self, Self::Status { message, .. } if beginnings.iter().any(|words| message.starts_with(words)))
    }

    /// For a write that a watch would make needless if it were up to date.
    pub fn unless_outdated(self) -> Result<(), Self> {
        if self.is_outdated() { Ok(()) } else { Err(self) }
    }

    /// The server is there, and asks to be tried later.
    pub fn is_busy(&self) -> bool {
        matches!(self, Self::Status { code, .. } if *code == StatusCode::TOO_MANY_REQUESTS || code.is_server_error())
    }

    pub(crate) fn no_answer(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::NoAnswer(anyhow::Error::new(error).root_cause().to_string())
    }

    pub(crate) fn from_body(code: StatusCode, body: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Status {
            message: String,
        }
        let json = protobuf::to_json(body, protobuf::STATUS);
        let body = json.as_ref().map_or(body, String::as_bytes);
        let message = serde_json::from_slice(body).map_or_else(|_| code.to_string(), |status: Status| status.message);
        Self::Status { code, message }
    }
}

impl Access {
    async fn config(&self) -> anyhow::Result<kube::Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let advice = "pass a valid file with --kubeconfig, and one of its contexts with --context";
        let unusable = |error: kube::config::KubeconfigError| {
            let cause = error.to_string();
            anyhow!("cannot use the kubeconfig: {}; {advice}", cause.lines().next().unwrap_or_default())
        };
        let file = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path).map_err(unusable)?,
            None => match (Kubeconfig::read(), kube::Config::incluster()) {
                (Err(_), Ok(in_cluster)) => return Ok(in_cluster),
                (file, _) => file.map_err(unusable)?,
            },
        };
        kube::Config::from_custom_kubeconfig(file, &options).await.map_err(unusable)
    }
}

impl Cluster {
    pub async fn connect(access: &Access) -> anyhow::Result<Self> {
        let _ = crate::certificate::provider().install_default();
        let mut config = access.config().await?;
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(5));
        config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("tollgate/", env!("CARGO_PKG_VERSION")))));
        let (url, default_namespace) = (config.cluster_url.clone(), config.default_namespace.clone());
        let client =
            config.try_into().context("cannot use the kubeconfig's credentials; check its user and certificates")?;
        Ok(Self {
            client,
            deadline: DEADLINE,
            throttle: Arc::default(),
            settled: Default::default(),
            url,
            default_namespace,
        })
    }

    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// Sends a request and returns its answer's body unread. The caller sets the deadline.
    pub(crate) async fn open(&self, request: http::request::Builder, body: Vec<u8>) -> Result<Body, ApiError> {
        Ok(self.exchange(request, body).await?.into_body())
    }

    pub(crate) async fn exchange(
        &self,
        request: http::request::Builder,
        body: Vec<u8>,
    ) -> Result<http::Response<Body>, ApiError> {
        let request = request.body(Body::from(body)).map_err(ApiError::no_answer)?;
        let uri = request.uri().clone();
        self.throttle.wait(uri.path()).await;
        let response = self.client.send(request).await.map_err(ApiError::no_answer)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        if status == StatusCode::TOO_MANY_REQUESTS {
            self.throttle.note(uri.path(), response.headers());
        }
        Err(ApiError::from_body(status, &response.into_body().collect_bytes().await.unwrap_or_default()))
    }

    pub(crate) async fn in_time<T>(&self, call: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        let late = |_| ApiError::NoAnswer(format!("no answer within {:.0?}", self.deadline));
        tokio::time::timeout(self.deadline, call).await.map_err(late)?
    }

    async fn call(&self, request: http::request::Builder, body: Vec<u8>) -> Result<Bytes, ApiError> {
        self.in_time(async { self.open(request, body).await?.collect_bytes().await.map_err(ApiError::no_answer) }).await
    }

    pub(crate) async fn fetch(&self, path: &str, accept: &str) -> Result<Bytes, ApiError> {
        self.call(Request::get(path).header(ACCEPT, accept), Vec::new()).await
    }

    pub(crate) async fn send<T: DeserializeOwned>(
        &self,
        request: http::request::Builder,
        body: &impl Serialize,
    ) -> Result<T, ApiError> {
        parse(&self.call(request, serde_json::to_vec(body).map_err(garbled)?).await?)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        parse(&self.fetch(path, JSON).await?)
    }

    /// Every kind that the API server serves.
    pub async fn discover(&self) -> Result<Discovery, ApiError> {
        let mut served = Discovery::default();
        for path in ["/api", "/apis"] {
            let document = self.fetch(path, discovery::MEDIA_TYPE).await?;
            discovery::read(&String::from_utf8_lossy(&document), &mut served).map_err(garbled)?;
        }
        Ok(served)
    }

    pub async fn get_opt<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiError> {
        match self.get(path).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(None),
            other => other.map(Some),
        }
    }

    /// All of a collection, read in pages. `query` is empty, or such as `labelSelector=a%3Db`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        kind: Kind,
        namespace: &str,
        query: &str,
    ) -> Result<Vec<T>, ApiError> {
        let (mut all, mut next) = (Vec::new(), String::new());
        loop {
            let path = format!(
                "{}?limit=500&continue={}&{query}",
                kind.path(namespace, ""),
                tollgate_api::kind::escape(&next)
            );
            next = self.read_page(&path, JSON, |item| all.push(parse(item.as_bytes()))).await?.r#continue;
            if next.is_empty() {
                return all.into_iter().collect();
            }
        }
    }

    pub async fn create<T: DeserializeOwned>(
        &self,
        kind: Kind,
        namespace: &str,
        object: &impl Serialize,
    ) -> Result<T, ApiError> {
        self.send(Request::post(kind.path(namespace, "")).header(CONTENT_TYPE, JSON), object).await
    }

    /// Asks whether a create would be admitted, and stores nothing.
    pub async fn try_create(&self, kind: Kind, namespace: &str, object: &impl Serialize) -> Result<(), ApiError> {
        let request = Request::post(format!("{}?dryRun=All", kind.path(namespace, ""))).header(CONTENT_TYPE, JSON);
        self.send::<serde::de::IgnoredAny>(request, object).await.map(drop)
    }

    /// The same for a merge patch. Returns the warnings that came with the answer.
    pub async fn try_patch(&self, path: &str, patch: &impl Serialize) -> Result<Vec<String>, ApiError> {
        let request = Patch::Merge.request(&format!("{path}?dryRun=All"));
        let response = self.in_time(self.exchange(request, serde_json::to_vec(patch).map_err(garbled)?)).await?;
        let warnings = response.headers().get_all(http::header::WARNING).iter();
        Ok(warnings.map(|text| String::from_utf8_lossy(text.as_bytes()).into()).collect())
    }

    /// Conditional on the `resourceVersion` in `object`.
    pub async fn replace<T: DeserializeOwned>(&self, path: &str, object: &impl Serialize) -> Result<T, ApiError> {
        self.send(Request::put(path).header(CONTENT_TYPE, JSON), object).await
    }

    /// Returns the object as the patch has left it.
    pub async fn patched<T: DeserializeOwned>(
        &self,
        path: &str,
        how: Patch,
        patch: &impl Serialize,
    ) -> Result<T, ApiError> {
        self.send(how.request(path), patch).await
    }

    pub async fn patch(&self, path: &str, how: Patch, patch: &impl Serialize) -> Result<(), ApiError> {
        let request = how.request(path).header(ACCEPT, METADATA);
        self.call(request, serde_json::to_vec(patch).map_err(garbled)?).await.map(drop)
    }

    /// Asks the Eviction API for exactly this pod. A disruption budget that is in the way answers 429.
    pub async fn evict(&self, pod: &ObjectRef, grace_seconds: u64) -> Result<(), ApiError> {
        let path = Kind::POD.path(&pod.namespace, &pod.name) + "/eviction";
        let eviction = serde_json::json!({
            "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name},
            "deleteOptions": {"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": grace_seconds},
        });
        self.send::<serde::de::IgnoredAny>(Request::post(path).header(CONTENT_TYPE, JSON), &eviction).await.map(drop)
    }

    /// Deletes exactly this object, and not a namesake. One that is gone already is no error.
    pub async fn delete(&self, kind: Kind, id: &ObjectRef) -> Result<(), ApiError> {
        self.delete_within(kind, id, None).await
    }

    /// Deletes all objects of a cluster-scoped kind that `query` selects.
    pub async fn delete_all(&self, kind: Kind, query: &str) -> Result<(), ApiError> {
        self.call(Request::delete(format!("{}?{query}", kind.path("", ""))), Vec::new()).await.map(drop)
    }

    /// Deletes exactly this object, with another grace period than the object's own.
    pub async fn delete_within(&self, kind: Kind, id: &ObjectRef, grace_seconds: Option<u64>) -> Result<(), ApiError> {
        let request = Request::delete(kind.path(&id.namespace, &id.name)).header(CONTENT_TYPE, JSON);
        let options = serde_json::json!({"preconditions": {"uid": id.uid}, "gracePeriodSeconds": grace_seconds});
        self.send::<serde::de::IgnoredAny>(request, &options).await.map(drop).or_else(ApiError::unless_outdated)
    }
}

pub(crate) fn garbled(error: impl std::fmt::Display) -> ApiError {
    ApiError::Garbled(error.to_string())
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, ApiError> {
    serde_json::from_slice(body).map_err(garbled)
}
