//! `/healthz`, `/readyz` and `/metrics`.

use crate::server::{HttpServer, Response, respond, text};
use http::StatusCode;
use std::sync::Arc;
use tokio::net::TcpListener;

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

pub async fn serve(process: Arc<impl Health>, listener: TcpListener) {
    let answer = move |request: http::Request<()>| std::future::ready(answer(&*process, request.uri().path()));
    HttpServer::keeping(MAX_CONNECTIONS).serve(listener, answer).await;
}

fn answer(process: &impl Health, path: &str) -> Response {
    match path {
        "/healthz" => text(StatusCode::OK, "ok"),
        "/readyz" => process
            .unready()
            .map_or_else(|| text(StatusCode::OK, "ok"), |why| text(StatusCode::SERVICE_UNAVAILABLE, why)),
        "/metrics" => {
            let openmetrics = "application/openmetrics-text; version=1.0.0; charset=utf-8";
            respond(StatusCode::OK, openmetrics, process.metrics())
        }
        _ => text(StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics"),
    }
}
