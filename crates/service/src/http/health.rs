//! `/healthz`, `/readyz` and `/metrics`.

use super::{Response, accept, protocol, respond, text};
use http::StatusCode;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use std::convert::Infallible;
use std::sync::Arc;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

const MAX_CONNECTIONS: usize = 256;

/// A process, as its probes and Prometheus see it.
pub trait Health: Send + Sync + 'static {
    /// Why it should get no requests, if there is a reason.
    fn unready(&self) -> Option<&'static str>;

    /// In the OpenMetrics format.
    fn metrics(&self) -> String {
        "# EOF\n".into()
    }
}

pub async fn serve(state: Arc<impl Health>, listener: TcpListener) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let (stream, place) = accept(&listener, &places).await;
        let state = state.clone();
        let service =
            service_fn(move |request| std::future::ready(Ok::<_, Infallible>(answer(&*state, request.uri().path()))));
        tokio::spawn(async move {
            let _ = protocol().serve_connection(TokioIo::new(stream), service).await;
            drop(place);
        });
    }
}

fn answer(state: &impl Health, path: &str) -> Response {
    match path {
        "/healthz" => text(StatusCode::OK, "ok"),
        "/readyz" => {
            state.unready().map_or_else(|| text(StatusCode::OK, "ok"), |why| text(StatusCode::SERVICE_UNAVAILABLE, why))
        }
        "/metrics" => {
            let openmetrics = "application/openmetrics-text; version=1.0.0; charset=utf-8";
            respond(StatusCode::OK, openmetrics, state.metrics())
        }
        _ => text(StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics"),
    }
}
