//! `/healthz`, `/readyz` and `/metrics`.

use crate::connections::Connection;
use crate::server::{HttpServer, Response, respond, text};
use http::StatusCode;
use std::sync::{Arc, OnceLock};
use tokio::net::TcpListener;

const MAX_CONNECTIONS: usize = 256;

/// Who may see a scrape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Any pod, so no series may name a namespace or a quota.
    Anyone,
    Administrators,
}

/// A process, as its probes and Prometheus see it.
pub trait Health: Send + Sync + 'static {
    /// Why it should get no requests, if there is a reason.
    fn unready(&self) -> Option<&'static str> {
        None
    }

    /// In the OpenMetrics format.
    fn metrics(&self, _: Audience) -> String {
        "# EOF\n".into()
    }
}

/// The process is alive from the start, and not ready until it has been set.
pub async fn serve(process: Arc<OnceLock<impl Health>>, listener: TcpListener) {
    let answer = move |request: http::Request<()>, connection: &Connection| {
        let audience = if connection.is_local() { Audience::Administrators } else { Audience::Anyone };
        std::future::ready(answer(process.get(), request.uri().path(), audience))
    };
    HttpServer::keeping(MAX_CONNECTIONS).serve(listener, answer).await;
}

pub fn scraped(metrics: String) -> Response {
    respond(StatusCode::OK, "application/openmetrics-text; version=1.0.0; charset=utf-8", metrics)
}

fn answer(process: Option<&impl Health>, path: &str, audience: Audience) -> Response {
    let unavailable = |why| text(StatusCode::SERVICE_UNAVAILABLE, why);
    match (path, process) {
        ("/healthz", _) => text(StatusCode::OK, "ok"),
        ("/readyz" | "/metrics", None) => unavailable("waiting for the API server"),
        ("/readyz", Some(process)) => process.unready().map_or_else(|| text(StatusCode::OK, "ok"), unavailable),
        ("/metrics", Some(process)) => scraped(process.metrics(audience)),
        _ => text(StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics"),
    }
}
