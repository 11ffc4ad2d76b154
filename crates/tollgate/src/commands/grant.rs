//! `tollgate grant`: raises a quota's limits for a time.

use crate::connection::{Connection, block_on};
use crate::terminal::{clean, print};
use anyhow::{Context, Result, ensure};
use jiff::{Span, SpanRelativeTo, Timestamp};
use serde_json::value::RawValue;
use std::process::ExitCode;
use tollgate_api::crd::QuantityText;
use tollgate_api::crd::sharing::{Grant, GrantSpec, QuotaReference};
use tollgate_api::kind::Kind;
use tollgate_api::view::meta::Head;
use tollgate_api::view::quota::QuotaView;
use tollgate_api::view::sharing::GrantView;
use tollgate_core::Amount;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_insight::report::ObjectKind;
use tollgate_kube::Cluster;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("end").required(true))]
pub struct Args {
    /// The quota, as arq/NAME, acrq/NAME or shq/NAME
    #[arg(value_name = "KIND/NAME", value_parser = quota)]
    quota: (QuotaKind, String),
    /// What to add to its limits, such as requests.cpu=16
    #[arg(value_name = "RESOURCE=AMOUNT", required = true, value_parser = extra)]
    extra: Vec<(String, String)>,
    /// How long it lasts, such as 90m, 36h or 7d
    #[arg(long = "for", value_name = "DURATION", group = "end", value_parser = duration)]
    lasts: Option<jiff::SignedDuration>,
    /// When it ends, such as 2027-01-08T17:00:00Z
    #[arg(long, value_name = "TIME", group = "end", value_parser = time)]
    until: Option<Timestamp>,
    /// When it starts [default: at once]
    #[arg(long, value_name = "TIME", value_parser = time)]
    from: Option<Timestamp>,
    /// Why it is given
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// The name of the Grant [default: that of the quota, and a random ending]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// The namespace of an arq [default: that of the kubeconfig's context]
    #[arg(long, short, value_name = "NAME", value_parser = crate::flags::namespace)]
    namespace: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

fn quota(text: &str) -> Result<(QuotaKind, String), &'static str> {
    let (kind, name) = text.split_once('/').filter(|(_, name)| !name.trim_matches('.').is_empty()).unzip();
    let kind = kind.and_then(|kind| kind.parse::<ObjectKind>().ok()?.api().as_quota());
    kind.zip(name.map(String::from)).ok_or("write arq/NAME, acrq/NAME or shq/NAME")
}

fn extra(text: &str) -> Result<(String, String)> {
    let (resource, amount) = text.split_once('=').context("write RESOURCE=AMOUNT, such as requests.cpu=16")?;
    ensure!(amount.parse::<Amount>()? > Amount::ZERO, "the amount must be more than zero");
    Ok((resource.into(), amount.into()))
}

fn duration(text: &str) -> Result<jiff::SignedDuration, &'static str> {
    let span = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    span.ok().filter(|time| time.as_secs() > 0).ok_or("write a duration of a second or more, such as 90m, 36h or 7d")
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    text.parse().map_err(|_| "write a date, a time and a zone, such as 2027-01-08T17:00:00Z or 2027-01-08T18:00+01:00")
}

pub fn main(args: Args) -> Result<ExitCode> {
    let ((kind, name), now) = (args.quota, Timestamp::now());
    let after = |lasts| args.from.unwrap_or(now).checked_add(lasts).ok();
    let until = args.until.or(args.lasts.and_then(after)).context("--for is too long")?;
    let extra: std::collections::BTreeMap<_, _> =
        args.extra.iter().cloned().map(|(name, it)| (name, QuantityText::Text(it))).collect();
    ensure!(extra.len() == args.extra.len(), "a resource is named twice");
    block_on(async {
        let (cluster, api) = (Cluster::connect(&args.connection.into()).await?, Kind::from(kind));
        let namespace =
            kind.is_namespaced().then(|| args.namespace.unwrap_or_else(|| cluster.default_namespace.clone()));
        let path = api.path(namespace.as_deref().unwrap_or_default(), &name);
        let stored = cluster.get_opt::<Box<RawValue>>(&path).await.context("cannot read the quota")?;
        let stored = stored.map(|json| QuotaView::read(kind, json.get())).transpose()?;

        let (from, until) = (args.from.map(|from| format!("{from:.0}")), format!("{until:.0}"));
        let quota = QuotaReference { kind: api.kind.into(), namespace, name: name.clone() };
        let mut object = Grant::new("", GrantSpec { quota, extra, from, until, reason: args.reason });
        (object.metadata.generate_name, object.metadata.name) =
            (args.name.is_none().then(|| format!("{name}-")), args.name);
        // One that would do nothing is a slip here. A file may hold one ahead of its quota.
        let grant = GrantView::read(&serde_json::to_string(&object)?)?.grant?;
        let finding = grant.finding(stored.as_ref().map(|view| &view.quota), now.into());
        ensure!(finding.is_ready, "nothing was granted: {}", finding.message);
        let made: Head = cluster.create(Kind::GRANT, "", &object).await.context("cannot create the grant")?;
        print(&clean(&format!("grant/{} created; {}.", made.metadata.name, finding.message)))?;
        Ok(ExitCode::SUCCESS)
    })
}
