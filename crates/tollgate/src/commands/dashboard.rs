//! `tollgate dashboard`: a live, read-only page on loopback.

use crate::connection::{Selection, block_on};
use crate::{flags, terminal};
use anyhow::Result;
use http::StatusCode;
use std::net::SocketAddr;
use std::process::ExitCode;
use tollgate_api::kind::Kind;
use tollgate_insight::dashboard::Dashboard;
use tollgate_insight::live::Live;
use tollgate_kube::Cluster;
use tollgate_kube::Source;

const NAMESPACE_HELP: &str = "The namespace [default: all if you may list their pods, or else the context's]";

#[derive(clap::Args)]
#[command(mut_arg("namespace", |arg| arg.help(NAMESPACE_HELP)))]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// A loopback address to serve on [default: 127.0.0.1:8642, or a free port if that is taken]
    #[arg(long, value_name = "ADDRESS", value_parser = flags::address)]
    listen: Option<SocketAddr>,
}

async fn may_see_all(cluster: &Cluster) -> bool {
    !cluster.probe(&Source::of(Kind::POD)).await.is_err_and(|error| error.is(StatusCode::FORBIDDEN))
}

pub fn main(Args { selection, listen }: Args) -> Result<ExitCode> {
    block_on(async {
        let dashboard = Dashboard::bind(listen).await?;
        let unspecified = selection.namespace.is_none();
        let (cluster, mut scope) = selection.connect().await?;
        if unspecified && may_see_all(&cluster).await {
            scope.namespace = None;
        }
        let live = Live::open(&cluster, &scope).await?;
        let shown = scope.namespace.map_or_else(|| "all namespaces".into(), |name| format!("namespace {name}"));
        eprintln!("Showing {}. Whoever has this link sees what you may. Ctrl-C ends it.", terminal::clean(&shown));
        terminal::print(&dashboard.link()?)?;
        match dashboard.serve(live).await {}
    })
}
