//! A sidecar calculator that charges pods for licence seats. Copy it, and change [`price`].
//!
//!     cargo run --example sidecar -- /tmp/sockets

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use serde_json::{Value, json};
use tokio::net::UnixListener;
use tonic::body::Body;
use tonic::server::{Grpc, UnaryService};
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

/// A resource list, or `None` for a pod that is not this calculator's concern. An error makes the pod wait.
pub type Price = Result<Option<BTreeMap<String, Value>>, String>;
pub type Calculator = Arc<dyn Fn(&Value, &[Value]) -> Price + Send + Sync>;

/// A pod annotated `example.com/seats: "3"` costs three `requests.example.com/seats`.
///
/// An annotation is easy to try out, but a tenant can edit it while the pod runs. Price yours by a field that cannot
/// change, such as `runtimeClassName`.
pub fn price(pod: &Value, _namespace: &[Value]) -> Price {
    let Some(seats) = pod["metadata"]["annotations"].get("example.com/seats") else { return Ok(None) };
    let Some([container]) = pod["spec"]["containers"].as_array().map(Vec::as_slice) else {
        return Err("a licensed pod must have exactly one container".into());
    };
    if let Some(field) = ["initContainers", "resources", "overhead"].iter().find(|field| !pod["spec"][field].is_null())
    {
        return Err(format!("a licensed pod must not have {field}, which this calculator does not charge"));
    }
    // This replaces the plain price, so whatever else the pod should pay has to be in it too.
    let mut price = BTreeMap::from([("pods".into(), json!("1")), ("requests.example.com/seats".into(), seats.clone())]);
    for kind in ["requests", "limits"] {
        for (name, amount) in container["resources"][kind].as_object().into_iter().flatten() {
            price.insert(format!("{kind}.{name}"), amount.clone());
        }
    }
    Ok(Some(price))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let folder = std::env::args_os().nth(1).map_or("/var/run/aaq-sockets".into(), PathBuf::from);
    serve(UnixListener::bind(socket_in(&folder))?, Arc::new(price)).await
}

/// Any name will do that no other calculator has, and no earlier run has left behind.
pub fn socket_in(folder: &Path) -> PathBuf {
    folder.join(format!("sidecar-{:08x}.sock", fastrand::u32(..)))
}

pub async fn serve(listener: UnixListener, calculator: Calculator) -> std::io::Result<()> {
    loop {
        let (stream, calculator) = (listener.accept().await?.0, calculator.clone());
        let service = hyper::service::service_fn(move |request| route(request, calculator.clone()));
        let http = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
        tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
    }
}

type Reply<T, E> = Pin<Box<dyn Future<Output = Result<T, E>> + Send>>;

fn route(request: http::Request<Incoming>, calculator: Calculator) -> Reply<http::Response<Body>, Infallible> {
    match request.uri().path() {
        "/evaluate.PodUsage/PodUsageFunc" => call(request, move |question| answer(question, &calculator)),
        "/evaluate.PodUsage/HealthCheck" => call(request, |()| HealthCheckResponse { healthy: true }),
        other => Box::pin(std::future::ready(Ok(Status::unimplemented(other).into_http()))),
    }
}

fn answer(request: PodUsageRequest, calculator: &Calculator) -> PodUsageResponse {
    let read = |pod: &Json| serde_json::from_slice::<Value>(&pod.json).map_err(|error| error.to_string());
    let namespace: Result<Vec<Value>, String> = request.pods_state.iter().map(read).collect();
    let price = read(&request.pod.unwrap_or_default()).and_then(|pod| calculator(&pod, &namespace?));
    let (list, error) = match price {
        Ok(list) => (list, Error::default()),
        Err(message) => (None, Error { error: true, message }),
    };
    let resource_list = Some(Json { json: json!(list).to_string().into_bytes() });
    PodUsageResponse { resource_list, matched: list.is_some(), error: Some(error) }
}

fn call<Q: Message + Default + 'static, A: Message + 'static>(
    request: http::Request<Incoming>,
    function: impl Fn(Q) -> A + Clone + Send + 'static,
) -> Reply<http::Response<Body>, Infallible> {
    Box::pin(async { Ok(Grpc::new(ProstCodec::<A, Q>::default()).unary(Method(function), request).await) })
}

/// A gRPC method from a function, which may block.
struct Method<F>(F);

impl<Q, A, F> UnaryService<Q> for Method<F>
where
    Q: Send + 'static,
    A: Send + 'static,
    F: Fn(Q) -> A + Clone + Send + 'static,
{
    type Response = A;
    type Future = Reply<Response<A>, Status>;

    fn call(&mut self, request: Request<Q>) -> Self::Future {
        let function = self.0.clone();
        let work = tokio::task::spawn_blocking(move || Response::new(function(request.into_inner())));
        Box::pin(async { work.await.map_err(|error| Status::internal(error.to_string())) })
    }
}

/// A pod or a resource list.
#[derive(Message)]
struct Json {
    #[prost(bytes, tag = "1")]
    json: Vec<u8>,
}

#[derive(Message)]
struct PodUsageRequest {
    #[prost(message, tag = "1")]
    pod: Option<Json>,
    #[prost(message, repeated, tag = "2")]
    pods_state: Vec<Json>,
}

#[derive(Message)]
struct PodUsageResponse {
    #[prost(message, tag = "1")]
    resource_list: Option<Json>,
    #[prost(bool, tag = "2")]
    matched: bool,
    #[prost(message, tag = "3")]
    error: Option<Error>,
}

#[derive(Message)]
struct Error {
    #[prost(bool, tag = "1")]
    error: bool,
    #[prost(string, tag = "2")]
    message: String,
}

#[derive(Message)]
struct HealthCheckResponse {
    #[prost(bool, tag = "1")]
    healthy: bool,
}
