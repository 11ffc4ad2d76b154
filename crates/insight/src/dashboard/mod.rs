//! `tollgate dashboard`: a live, read-only page, served on loopback.
//!
//! The `board` samples a [`Live`] world. `api` cuts from it the few rows that are on the screen, so that the
//! browser's work does not grow with the cluster. `page/` holds what the browser runs.

mod answers;
mod api;
mod assets;
mod board;
mod guard;
mod history;
mod query;
mod server;

use crate::live::Live;
use anyhow::{Context, Result, ensure};
use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use tokio::net::TcpListener;

/// Tried first, so that the browser finds the theme that it has stored.
const USUAL_PORT: u16 = 8642;

/// A dashboard that has its address and its key, and does not answer yet.
pub struct Dashboard {
    listener: TcpListener,
    key: guard::Key,
}

impl Dashboard {
    /// With no address, takes the usual port or else a free one.
    pub async fn bind(address: Option<SocketAddr>) -> Result<Self> {
        let listen = async |address: SocketAddr| {
            ensure!(
                address.ip().is_loopback(),
                "{address} is not on loopback, and the dashboard reads with your credentials; \
                 listen on 127.0.0.1, and use a tunnel such as ssh -L from another machine"
            );
            TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
        };
        let listener = match listen(address.unwrap_or((Ipv4Addr::LOCALHOST, USUAL_PORT).into())).await {
            Err(_) if address.is_none() => listen((Ipv4Addr::LOCALHOST, 0).into()).await?,
            bound => bound?,
        };
        Ok(Self { listener, key: guard::Key::generate().context("cannot make a key")? })
    }

    /// The address to open. The key is in the fragment, which a browser sends to nobody.
    pub fn link(&self) -> Result<String> {
        Ok(format!("http://{}/#key={}", self.listener.local_addr()?, self.key.reveal()))
    }

    pub async fn serve(self, live: Live) -> Infallible {
        let server = Arc::new(server::Server { key: self.key, board: board::Board::new(live) });
        tokio::select! {
            never = server.board.follow() => never,
            never = server.clone().serve(self.listener) => never,
        }
    }
}
