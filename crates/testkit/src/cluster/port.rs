//! Loopback ports for child processes, which cannot be handed a bound socket.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use anyhow::{Context, Result};
use tokio::net::TcpSocket;

/// A TCP port that no other sandbox takes while this value lives, even when nothing listens on it.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    /// The UDP port of the same number is the lock: it spans processes and needs no cleaning up.
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        // Below the ephemeral range, or an outgoing connection could take the port during a restart.
        (0..1000).find_map(|_| Self::claim(fastrand::u16(12_000..30_000)).ok()).context("no loopback port is free")
    }

    fn claim(number: u16) -> std::io::Result<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let claim = UdpSocket::bind(address)?;
        let trial = TcpSocket::new_v4()?;
        trial.set_reuseaddr(true)?;
        trial.bind(address)?;
        Ok(Self { address, _claim: claim })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}
