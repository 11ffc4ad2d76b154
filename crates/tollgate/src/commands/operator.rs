//! `tollgate operator` and its flags. Its environment variables are AAQ's, which is how OLM and HCO pass them.

use crate::connection::{Connection, block_on};
use crate::flags::{address, namespace};
use anyhow::Result;
use std::net::SocketAddr;
use std::process::ExitCode;
use tollgate_api::names::HTTP_PORT;
use tollgate_install::operate::{Options, Origin};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
    /// The namespace to install into
    #[arg(long, short, default_value = "aaq", value_parser = namespace)]
    namespace: String,
    /// The controller's image
    #[arg(long, env = "CONTROLLER_IMAGE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: String,
    /// The version to report in the AAQ's status [default: this program's]
    #[arg(long, value_name = "VERSION", env = "OPERATOR_VERSION")]
    operator_version: Option<String>,
    /// The controller's pull policy where the AAQ sets none
    #[arg(long, value_name = "POLICY", env = "PULL_POLICY", default_value = "IfNotPresent")]
    #[arg(value_parser = ["Always", "IfNotPresent", "Never"])]
    pull_policy: String,
    /// From 3 up, the controller writes debug logs
    #[arg(long, value_name = "LEVEL", env = "VERBOSITY", default_value_t = 1)]
    verbosity: u8,
    /// Where Prometheus runs, and the ServiceMonitor goes [default: --namespace]
    #[arg(long, value_name = "NAMESPACE", env = "MONITORING_NAMESPACE", value_parser = namespace_or_none)]
    monitoring_namespace: Option<String>,
    /// Create an AAQ named aaq, once, unless the cluster has an AAQ or serves the HyperConverged API
    #[arg(long, conflicts_with = "hyperconverged")]
    create_aaq: bool,
    /// Derive the AAQ from the HyperConverged object. Not for a cluster in which HCO does that
    #[arg(long)]
    hyperconverged: bool,
    /// Where to serve /healthz and /readyz [default: port 8080, on every address in a pod, or else on loopback]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    http_listen: Option<SocketAddr>,
}

fn namespace_or_none(text: &str) -> Result<String, &'static str> {
    if text.is_empty() { Ok(String::new()) } else { namespace(text) }
}

pub fn main(args: Args) -> Result<ExitCode> {
    crate::logs::start();
    let set = |text: Option<String>| text.filter(|text| !text.is_empty());
    let options = Options {
        access: args.connection.into(),
        namespace: args.namespace,
        http_listen: args.http_listen.unwrap_or(SocketAddr::new(super::run::default_http_host(), HTTP_PORT)),
        image: args.image,
        version: set(args.operator_version).unwrap_or_else(|| env!("CARGO_PKG_VERSION").into()),
        pull_policy: args.pull_policy,
        debug: args.verbosity >= 3,
        monitoring_namespace: set(args.monitoring_namespace),
        origin: match (args.hyperconverged, args.create_aaq) {
            (true, _) => Origin::HyperConverged,
            (_, true) => Origin::Default,
            _ => Origin::Others,
        },
    };
    block_on(tollgate_install::operate::run(options)).map(|()| ExitCode::SUCCESS)
}
