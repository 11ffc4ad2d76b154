//! A link on which the answers come late.

use super::server::Server;
use anyhow::Result;
use parking_lot::Mutex;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

pub(crate) struct LaggingLink {
    server: Server,
    lag: Arc<Mutex<Duration>>,
}

impl LaggingLink {
    pub async fn to(upstream: SocketAddr) -> Result<Self> {
        let lag = Arc::<Mutex<Duration>>::default();
        let shared = lag.clone();
        Ok(Self { server: Server::tcp(move |client| relay(client, upstream, shared.clone())).await?, lag })
    }

    pub fn address(&self) -> SocketAddr {
        self.server.address
    }

    pub fn set_lag(&self, lag: Duration) {
        *self.lag.lock() = lag;
    }
}

async fn relay(mut client: TcpStream, upstream: SocketAddr, lag: Arc<Mutex<Duration>>) -> Result<()> {
    let mut upstream = TcpStream::connect(upstream).await?;
    upstream.set_nodelay(true)?;
    let ((mut questions, mut to_client), (mut answers, mut to_upstream)) = (client.split(), upstream.split());
    let (sender, mut delayed) = mpsc::unbounded_channel();
    let take = async {
        let mut piece = vec![0; 64 << 10];
        while let length @ 1.. = answers.read(&mut piece).await? {
            sender.send((Instant::now() + *lag.lock(), piece[..length].to_vec()))?;
        }
        Ok(())
    };
    let deliver = async {
        while let Some((due, piece)) = delayed.recv().await {
            sleep_until(due).await;
            to_client.write_all(&piece).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = copy(&mut questions, &mut to_upstream) => Ok(ended.map(drop)?),
        ended = take => ended,
        ended = deliver => ended,
    }
}
