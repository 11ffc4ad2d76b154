//! A stand-in for a Service.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;
use tokio::sync::watch;

use super::server::Server;

/// Hands each new TCP connection to the next endpoint that accepts it.
pub struct Balancer {
    server: Server,
    endpoints: Arc<Mutex<VecDeque<SocketAddr>>>,
    crossing: watch::Sender<()>,
}

impl Balancer {
    /// Starts with no endpoints, since replicas need its URL before they exist.
    pub async fn start() -> Result<Self> {
        let endpoints = Arc::new(Mutex::new(VecDeque::new()));
        let (shared, crossing) = (endpoints.clone(), watch::Sender::new(()));
        let signal = crossing.clone();
        let server = Server::tcp(move |stream| {
            let mut endpoints = shared.lock();
            let candidates = endpoints.clone();
            endpoints.rotate_left(candidates.len().min(1));
            relay(stream, candidates, signal.subscribe())
        })
        .await?;
        Ok(Self { server, endpoints, crossing })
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

    /// On each open connection, what the endpoint sends next arrives only once the client has sent more. On a real
    /// network, two messages cross like this once in a while.
    pub fn cross_next_messages(&self) {
        self.crossing.send_replace(());
    }

    pub fn drop_connections(&self) {
        self.server.drop_connections();
    }
}

async fn relay(
    mut client: TcpStream,
    candidates: VecDeque<SocketAddr>,
    mut crossing: watch::Receiver<()>,
) -> Result<()> {
    for endpoint in candidates {
        if let Ok(mut upstream) = TcpStream::connect(endpoint).await {
            upstream.set_nodelay(true)?;
            tokio::select! {
                biased;
                Ok(()) = crossing.changed() => client.peek(&mut [0]).await?,
                copied = copy_bidirectional(&mut client, &mut upstream) => return Ok(copied.map(drop)?),
            };
            copy_bidirectional(&mut client, &mut upstream).await?;
            return Ok(());
        }
    }
    bail!("no endpoint accepts connections")
}
