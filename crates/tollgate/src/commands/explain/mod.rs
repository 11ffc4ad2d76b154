//! `tollgate explain`: what an object costs, why it waits, and what would let it start.

mod brief;
mod text;

use crate::connection::{Selection, block_on};
use crate::terminal::Output;
use anyhow::{Result, bail};
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use std::process::ExitCode;
use tollgate_api::kind::Kind;
use tollgate_insight::live::{Scope, Snapshot};
use tollgate_insight::report::{Explanation, ObjectKind, Reference, State, explain, fetch, probe};
use tollgate_kube::Cluster;

#[derive(clap::Args)]
#[command(
    after_help = "Kinds: pod, vm, vmi, pvc, dv, deployment, statefulset, daemonset, job, arq (or quota) and acrq"
)]
pub struct Args {
    /// The object, such as vm/web, or only its kind
    #[arg(value_name = "KIND/NAME", value_parser = Kinds, hide_possible_values = true)]
    object: String,
    /// Its name, if that comes apart from the kind
    name: Option<String>,
    #[command(flatten)]
    selection: Selection,
    /// Show all the figures behind the answer
    #[arg(long, short)]
    verbose: bool,
    /// The form of the output
    #[arg(long, short, value_enum, default_value = "table")]
    output: Output,
}

/// Takes any text, and offers the kinds for completion.
#[derive(Clone)]
struct Kinds;

impl TypedValueParser for Kinds {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(ObjectKind::ALL.into_iter().map(|kind| kind.short().into())))
    }
}

impl Args {
    fn target(&self) -> Result<(ObjectKind, String)> {
        let (kind, name) = match (self.object.split_once('/'), &self.name) {
            (Some((kind, name)), None) if !name.is_empty() && !name.contains('/') => (kind, name),
            (None, Some(name)) if !name.is_empty() && !name.contains('/') => (self.object.as_str(), name.as_str()),
            _ => bail!("name one object as KIND/NAME or KIND NAME, such as vm/web"),
        };
        let kind: ObjectKind = kind.parse()?;
        if self.selection.all_namespaces && kind.is_namespaced() {
            bail!("an object cannot be found by name across all namespaces; name its namespace with -n");
        }
        Ok((kind, name.into()))
    }
}

/// `None` if the caller may not see enough of the other namespaces.
async fn across_namespaces(cluster: &Cluster, scope: &Scope) -> Option<Snapshot> {
    let snapshot = Snapshot::load(cluster, &Scope { namespace: None, ..scope.clone() }).await.ok()?;
    let needed = [Kind::NAMESPACE, Kind::POD, Kind::CLAIM, Kind::QUOTA, Kind::CLUSTER_QUOTA];
    needed.iter().all(|kind| snapshot.lacks(*kind).is_none()).then_some(snapshot)
}

async fn find(selection: Selection, kind: ObjectKind, name: &str) -> Result<Explanation> {
    let unconfined = selection.namespace.is_none();
    let (cluster, scope) = selection.connect().await?;
    let object = Reference::new(kind, scope.namespace.as_deref().unwrap_or_default(), name);
    // First, so that the lists are at least as new.
    let mut fetched = fetch(&cluster, &object).await?;
    if !kind.is_namespaced()
        && unconfined
        && let Some(all) = across_namespaces(&cluster, &scope).await
    {
        return Ok(explain(&all, &object, &fetched)?);
    }
    let outage = async { probe(&cluster, scope.namespace.as_deref()?).await };
    let (outage, snapshot) = tokio::join!(outage, Snapshot::load(&cluster, &scope));
    fetched.outage = outage;
    let found = explain(&snapshot?, &object, &fetched)?;
    // The line and the consumers of a quota that namespaces share reach into the others.
    if found.state != State::Admitted
        && (found.binding_quota.is_some() || !found.waiting.is_empty())
        && found.quotas.iter().any(|it| !it.quota.kind.is_namespaced())
        && let Some(all) = across_namespaces(&cluster, &scope).await
    {
        return Ok(explain(&all, &object, &fetched)?);
    }
    Ok(found)
}

pub fn main(args: Args) -> Result<ExitCode> {
    let (kind, name) = args.target()?;
    let explanation = block_on(find(args.selection, kind, &name))?;
    args.output.print(&explanation, || if args.verbose { text::of(&explanation) } else { brief::of(&explanation) })?;
    Ok(ExitCode::SUCCESS)
}
