//! A stand-in for a Service.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;

use super::server::Server;

/// Hands each new TCP connection to the next endpoint that accepts it.
pub struct Balancer {
    server: Server,
    endpoints: Arc<Mutex<VecDeque<SocketAddr>>>,
}

impl Balancer {
    /// Starts with no endpoints, since replicas need its URL before they exist.
    pub async fn start() -> Result<Self> {
        let endpoints = Arc::new(Mutex::new(VecDeque::new()));
        let shared = endpoints.clone();
        let server = Server::tcp(move |stream| {
            let mut endpoints = shared.lock();
            let candidates = endpoints.clone();
            endpoints.rotate_left(candidates.len().min(1));
            relay(stream, candidates)
        })
        .await?;
        Ok(Self { server, endpoints })
    }

    pub fn address(&self) -> SocketAddr {
        self.server.address
    }

    /// For [`TollgateOptions::webhook_url`](crate::TollgateOptions::webhook_url).
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// As with a Service, open connections stay where they are.
    pub fn set_endpoints(&self, endpoints: impl IntoIterator<Item = SocketAddr>) {
        *self.endpoints.lock() = endpoints.into_iter().collect();
    }

    pub fn drop_connections(&self) {
        self.server.drop_connections();
    }
}

async fn relay(mut client: TcpStream, candidates: VecDeque<SocketAddr>) -> Result<()> {
    for endpoint in candidates {
        if let Ok(mut upstream) = TcpStream::connect(endpoint).await {
            upstream.set_nodelay(true)?;
            copy_bidirectional(&mut client, &mut upstream).await?;
            return Ok(());
        }
    }
    bail!("no endpoint accepts connections")
}
