//! `tollgate run` and its flags.

use crate::connection::{Connection, block_on};
use crate::flags::{address, namespace};
use anyhow::Result;
use http::Uri;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use tollgate_service::Options;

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
    /// The folder in which sidecar calculators put their sockets
    #[arg(long, value_name = "DIR")]
    sidecar_dir: Option<PathBuf>,
}

fn webhook_url(text: &str) -> Result<Uri, &'static str> {
    let usable = |url: &Uri| url.scheme_str() == Some("https") && !text.contains(['?', '#', '@']);
    text.parse().ok().filter(usable).ok_or("expected an https URL with no user or query, such as https://10.0.0.5:8443")
}

pub fn main(args: Args) -> Result<ExitCode> {
    crate::logs::start();
    let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() && args.webhook_url.is_none();
    let default = |port| SocketAddr::from((if in_pod { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST }, port));
    let options = Options {
        access: args.connection.into(),
        namespace: args.namespace,
        listen: args.listen.unwrap_or(default(8443)),
        http_listen: args.http_listen.unwrap_or(default(8080)),
        webhook_url: args.webhook_url,
        advertise: args.advertise,
        sidecar_dir: args.sidecar_dir,
    };
    block_on(tollgate_service::run(options)).map(|()| ExitCode::SUCCESS)
}
