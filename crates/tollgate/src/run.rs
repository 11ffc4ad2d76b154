//! `tollgate run`: its flags, its logs and its runtime.

use crate::connection::{Connection, block_on};
use anyhow::Result;
use http::Uri;
use std::io::IsTerminal;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use tollgate_service::Options;
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
    /// Tollgate's own namespace, which holds its Lease and Secrets
    #[arg(long, short, default_value = "aaq", value_parser = namespace)]
    namespace: String,
    /// Where to serve the webhooks, over TLS [default: port 8443, on loopback unless in a pod]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Where to serve /healthz, /readyz and /metrics [default: port 8080, on loopback unless in a pod]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    http_listen: Option<SocketAddr>,
    /// Stand alone, and install what is missing. The base URL at which the API server reaches --listen
    #[arg(long, value_name = "URL", value_parser = webhook_url)]
    webhook_url: Option<Uri>,
    /// The address at which other replicas reach this one [default: that of --listen]
    #[arg(long, value_name = "IP", env = "POD_IP")]
    advertise: Option<IpAddr>,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    let valid = (1..=63).contains(&text.len()) && text.bytes().all(allowed) && text.trim_matches('-') == text;
    valid.then(|| text.into()).ok_or("a namespace has up to 63 lower-case letters, digits and inner dashes")
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let full = match text.split_once(':') {
        Some(("", port)) if !port.contains(':') => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.into(),
    };
    full.parse().map_err(|_| "expected an address and a port, such as 127.0.0.1:8443")
}

fn webhook_url(text: &str) -> Result<Uri, &'static str> {
    let usable = |url: &Uri| url.scheme_str() == Some("https") && !text.contains(['?', '#', '@']);
    text.parse().ok().filter(usable).ok_or("expected an https URL with no user or query, such as https://10.0.0.5:8443")
}

pub fn main(args: Args) -> Result<()> {
    // kube logs each failed call, which Tollgate reports itself with its context.
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info,kube_client=off"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    if std::io::stderr().is_terminal() {
        logs.init();
    } else {
        logs.json().flatten_event(true).init();
    }

    let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() && args.webhook_url.is_none();
    let default = |port| SocketAddr::from((if in_pod { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST }, port));
    let options = Options {
        access: args.connection.into(),
        namespace: args.namespace,
        listen: args.listen.unwrap_or(default(8443)),
        http_listen: args.http_listen.unwrap_or(default(8080)),
        webhook_url: args.webhook_url,
        advertise: args.advertise,
    };
    block_on(tollgate_service::run(options))
}
