//! kube-proxy's part. The API server sends its traffic for Services through this HTTP CONNECT proxy.
//!
//! EndpointSlices refuse loopback addresses, so the pods are selected here.

use crate::cluster::EGRESS_SOCKET;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio::task::JoinSet;

use super::Host;
use super::pod::{LocalPod, port_number};
use crate::vocabulary::{items, text};
use crate::{Background, Kind, Objects};

pub(super) fn serve(host: Arc<Host>) -> Result<Background> {
    let listener =
        UnixListener::bind(host.guardian.folder().join(EGRESS_SOCKET)).context("a sandbox can have one kubelet")?;
    Ok(Background::spawn(async move {
        let mut connections = JoinSet::new();
        for turn in 0.. {
            match listener.accept().await {
                Ok((stream, _)) => drop(connections.spawn(relay(host.clone(), stream, turn))),
                Err(_) => tokio::task::yield_now().await,
            }
            while connections.try_join_next().is_some() {}
        }
    }))
}

async fn relay(host: Arc<Host>, stream: UnixStream, turn: usize) -> Result<()> {
    let mut client = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        ensure!(client.read_line(&mut head).await? > 0, "the API server hung up");
    }
    // As with kube-proxy, a refused connection is not tried elsewhere.
    let connect = async {
        let service = head.split(' ').nth(1).context("no address")?.parse()?;
        anyhow::Ok(TcpStream::connect(endpoint(&host, service, turn).await?).await?)
    };
    match connect.await {
        Ok(mut upstream) => {
            upstream.set_nodelay(true)?;
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            copy_bidirectional(&mut client, &mut upstream).await?;
        }
        Err(error) => client.write_all(format!("HTTP/1.1 503 {error}\r\n\r\n").as_bytes()).await?,
    }
    Ok(())
}

async fn endpoint(host: &Host, address: SocketAddr, turn: usize) -> Result<SocketAddr> {
    let services = Objects::cluster(&host.client, Kind::SERVICE).list().await?;
    let service = services.iter().find(|each| each["spec"]["clusterIP"] == address.ip().to_string());
    let service = service.context("no Service has that address")?;
    let port = items(&service["spec"]["ports"]).iter().find(|port| port["port"] == address.port());
    let target = &port.context("the Service has no such port")?["targetPort"];
    let selector = service["spec"]["selector"].as_object().context("the Service selects nothing")?;

    let selects = |pod: &&Arc<LocalPod>| {
        let object = pod.object();
        pod.namespace == text(&service["metadata"]["namespace"])
            && selector.iter().all(|(key, value)| object["metadata"]["labels"][key] == *value)
    };
    let pods = host.pods.lock().clone();
    let serving = pods
        .iter()
        .filter(selects)
        .filter(|pod| pod.is_serving() || service["spec"]["publishNotReadyAddresses"] == true);
    // Pods that are being deleted get new connections only while there are no others.
    let (leaving, staying): (Vec<_>, Vec<_>) = serving.partition(|pod| pod.is_deleted());
    let candidates = if staying.is_empty() { leaving } else { staying };
    ensure!(!candidates.is_empty(), "the Service has no ready pod");
    let pod = candidates[turn % candidates.len()];
    Ok(SocketAddr::from((pod.ip, port_number(target, &pod.containers)?)))
}
