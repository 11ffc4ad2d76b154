//! The HTTP server behind the webhooks, the health endpoints and the dashboard.

use crate::connections::{Connection, Connections};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};

pub type Response = http::Response<Full<Bytes>>;

pub fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn text(status: StatusCode, line: impl std::fmt::Display) -> Response {
    respond(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

/// The limits of one server.
#[derive(Clone, Copy, Debug)]
pub struct HttpServer {
    /// Beyond this many, each new connection [closes another](Connections::evict_one).
    pub max_connections: usize,
    /// The most bytes of a request's line and headers.
    pub max_head: usize,
    /// This also bounds how long a connection may be idle.
    pub head_within: Duration,
    /// If set, a connection carries one request and lasts no longer than this.
    pub single_use: Option<Duration>,
}

impl HttpServer {
    /// For callers that keep their connections. The API server drops an idle one after 90 s. If we were first, a request
    /// could cross with the close.
    pub const fn keeping(max_connections: usize) -> Self {
        Self { max_connections, max_head: 64 << 10, head_within: Duration::from_secs(120), single_use: None }
    }

    pub fn protocol(self) -> http1::Builder {
        let mut protocol = http1::Builder::new();
        protocol.timer(TokioTimer::new()).header_read_timeout(self.head_within).max_buf_size(self.max_head);
        protocol.keep_alive(self.single_use.is_none());
        protocol
    }

    /// Gives each connection to a task of its own. Those go on when this is dropped.
    pub async fn accept<F>(self, listener: TcpListener, converse: impl Fn(TcpStream, Connection) -> F) -> Infallible
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let connections = Arc::new(Connections::default());
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let Ok(own) = stream.local_addr() else { continue };
                    let _ = stream.set_nodelay(true);
                    if connections.len() >= self.max_connections {
                        connections.evict_one();
                        // Its descriptor is free only once its task has run.
                        tokio::task::yield_now().await;
                    }
                    let (connection, evicted) = connections.add(own, peer);
                    let conversation = converse(stream, connection);
                    let conversation = tokio::time::timeout(self.single_use.unwrap_or(Duration::MAX), conversation);
                    tokio::spawn(async move {
                        tokio::select! { _ = conversation => {}, _ = evicted => {} }
                    });
                }
                // Most likely the process is out of descriptors.
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    connections.evict_one();
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    /// Serves requests in the clear, and reads no body.
    pub async fn serve<F>(
        self,
        listener: TcpListener,
        answer: impl Fn(http::Request<()>, &Connection) -> F + Clone + Send + Sync + 'static,
    ) -> Infallible
    where
        F: Future<Output = Response> + Send + 'static,
    {
        let converse = |stream, connection: Connection| {
            let answer = answer.clone();
            let service = service_fn(move |request: http::Request<_>| {
                connection.note_use(false);
                futures::FutureExt::map(answer(request.map(drop), &connection), Ok::<_, Infallible>)
            });
            self.protocol().serve_connection(TokioIo::new(stream), service)
        };
        self.accept(listener, converse).await
    }
}
