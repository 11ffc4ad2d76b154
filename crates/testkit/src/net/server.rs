//! The accept loop that the fixtures share.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::ServerConfig;
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::{Background, Sandbox};

pub(super) type Body = UnsyncBoxBody<Bytes, anyhow::Error>;

/// A free port on loopback.
pub(super) const ANYWHERE: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0));

pub(super) struct Server {
    pub address: SocketAddr,
    connections: Arc<Mutex<JoinSet<Result<()>>>>,
    _accepting: Background,
}

impl Server {
    pub async fn tcp<F>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> Result<Self>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self::tcp_at(ANYWHERE, serve).await
    }

    async fn tcp_at<F>(address: SocketAddr, serve: impl Fn(TcpStream) -> F + Send + 'static) -> Result<Self>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let listener = TcpListener::bind(address).await?;
        let address = listener.local_addr()?;
        let connections = Arc::new(Mutex::new(JoinSet::new()));
        let open = connections.clone();
        let accepting = Background::spawn(async move {
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    tokio::task::yield_now().await;
                    continue;
                };
                let _ = stream.set_nodelay(true);
                let mut open = open.lock();
                while open.try_join_next().is_some() {}
                open.spawn(serve(stream));
            }
        });
        Ok(Self { address, connections, _accepting: accepting })
    }

    /// Serves HTTP/1.1 under the sandbox's certificate. A handler's error closes the connection unanswered.
    pub async fn https<F>(
        sandbox: &Sandbox,
        handle: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    ) -> Result<Self>
    where
        F: Future<Output = Result<Response<Body>>> + Send + 'static,
    {
        Self::https_at(ANYWHERE, sandbox.pki.server.clone(), handle).await
    }

    pub async fn https_at<F>(
        address: SocketAddr,
        tls: Arc<ServerConfig>,
        handle: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    ) -> Result<Self>
    where
        F: Future<Output = Result<Response<Body>>> + Send + 'static,
    {
        let tls = TlsAcceptor::from(tls);
        Self::tcp_at(address, move |stream| {
            let (handshake, service) = (tls.accept(stream), service_fn(handle.clone()));
            async move {
                let stream = TokioIo::new(handshake.await?);
                Ok(http1::Builder::new().serve_connection(stream, service).await?)
            }
        })
        .await
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    pub fn drop_connections(&self) {
        self.connections.lock().abort_all();
    }
}

pub(super) fn json_response(status: StatusCode, body: &Value) -> Result<Response<Body>> {
    let body = Full::from(format!("{body}\n")).map_err(anyhow::Error::from).boxed_unsync();
    Ok(Response::builder().status(status).header(header::CONTENT_TYPE, "application/json").body(body)?)
}
