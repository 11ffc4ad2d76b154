//! A container's probes.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::StatusCode;
use http_body_util::{BodyExt, Empty};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tokio::net::TcpStream;

use super::pod::{Container, LocalPod, port_number};
use crate::vocabulary::text;

/// Probes come far more often than their spec says, so a busy machine needs more time for each.
const SHORTEST_TIMEOUT: u64 = 2;

/// Succeeds if the container has no probe of this kind, or passes it.
pub(super) async fn run(pod: &LocalPod, container: &Container, kind: &str) -> Result<()> {
    let probe = &container.spec[kind];
    let address =
        |action: &str| anyhow::Ok(SocketAddr::from((pod.ip, port_number(&probe[action]["port"], [container])?)));
    if probe["httpGet"]["scheme"] == "HTTP" {
        let within = Duration::from_secs(probe["timeoutSeconds"].as_u64().unwrap_or(0).max(SHORTEST_TIMEOUT));
        let (status, body) = get(address("httpGet")?, text(&probe["httpGet"]["path"]), within).await?;
        ensure!(status.is_success() || status.is_redirection(), "it answered {status}: {body}");
    } else if probe["tcpSocket"].is_object() {
        TcpStream::connect(address("tcpSocket")?).await?;
    } else if !probe.is_null() {
        bail!("the sandbox runs only plain HTTP and TCP probes");
    }
    Ok(())
}

pub(crate) async fn get(address: SocketAddr, path: &str, within: Duration) -> Result<(StatusCode, String)> {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    let fetch = async {
        let response = client.get(format!("http://{address}{path}").parse()?).await?;
        let status = response.status();
        let body = response.into_body().collect().await?.to_bytes();
        Ok((status, String::from_utf8_lossy(&body).into_owned()))
    };
    tokio::time::timeout(within, fetch).await.with_context(|| format!("{path} did not answer"))?
}
