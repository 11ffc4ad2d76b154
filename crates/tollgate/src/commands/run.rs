//! `tollgate run` and its flags.

use crate::connection::{Connection, block_on};
use crate::flags::{address, namespace};
use anyhow::Result;
use http::Uri;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::net::Ipv6Addr;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use tollgate_api::names::{HTTP_PORT, WEBHOOK_PORT};
use tollgate_controller::Options;
use tollgate_core::election::timing::Timing;
use tollgate_install::standalone::Standalone;
use tollgate_kube::installer::Installer;
use tollgate_kube::process::is_in_pod;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
    /// Tollgate's own namespace, which holds its Lease and Secrets
    #[arg(long, short, default_value = "aaq", value_parser = namespace)]
    namespace: String,
    /// Where to serve the webhooks, over TLS [default: port 8443, on POD_IP in a pod, or else on loopback]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Where to serve /healthz, /readyz and /metrics [default: port 8080, on every address in a pod, or else on loopback]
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
    /// After SIGTERM, go on answering for this long, while a Service or balancer stops sending requests
    #[arg(long, value_name = "SECONDS", default_value_t = 0, value_parser = clap::value_parser!(u64).range(..=300))]
    drain: u64,
    /// For tests alone: the seconds that the Lease lasts, and that a write may take. Limits need the defaults
    #[arg(long, hide = true, value_name = "LEASE,WRITE", value_parser = timing)]
    unsafe_timing: Option<Timing>,
}

fn timing(text: &str) -> Result<Timing, &'static str> {
    let seconds = |text: &str| text.parse::<u8>().ok().map(|seconds| Duration::from_secs(seconds.into()));
    let read = |(lease, write)| Timing::new(seconds(lease)?, seconds(write)?);
    text.split_once(',').and_then(read).ok_or("expected two numbers of seconds, the first above 5")
}

fn webhook_url(text: &str) -> Result<Uri, &'static str> {
    let usable = |url: &Uri| url.scheme_str() == Some("https") && !text.contains(['?', '#', '@']);
    text.parse().ok().filter(usable).ok_or("expected an https URL with no user or query, such as https://10.0.0.5:8443")
}

/// The pod's own address, which may be IPv6. Outside a pod, loopback.
fn default_host() -> IpAddr {
    let own = std::env::var("POD_IP").ok().and_then(|address| address.parse().ok());
    own.unwrap_or(if is_in_pod() { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST }.into())
}

/// In a pod, every address: the kubelet dials the pod's own, and `kubectl port-forward` dials localhost.
pub fn default_http_host() -> IpAddr {
    match default_host() {
        own if own.is_loopback() => own,
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    }
}

pub fn main(args: Args) -> Result<ExitCode> {
    crate::logs::start();
    // Some container runtimes start a process with 1,024, fewer than the connections that a replica takes.
    let descriptors = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors });
    let stands_alone = args.webhook_url.is_some();
    let default = |host, port| SocketAddr::new(if stands_alone { Ipv4Addr::LOCALHOST.into() } else { host }, port);
    let options = Options {
        access: args.connection.into(),
        namespace: args.namespace,
        listen: args.listen.unwrap_or(default(default_host(), WEBHOOK_PORT)),
        http_listen: args.http_listen.unwrap_or(default(default_http_host(), HTTP_PORT)),
        advertise: args.advertise,
        sidecar_dir: args.sidecar_dir,
        drain: Duration::from_secs(args.drain),
        timing: args.unsafe_timing.unwrap_or_default(),
    };
    let installer = args.webhook_url.map(|url| Box::new(Standalone::at(url)) as Box<dyn Installer>);
    block_on(tollgate_controller::run(options, installer)).map(|()| ExitCode::SUCCESS)
}
