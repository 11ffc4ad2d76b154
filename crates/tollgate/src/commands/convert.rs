//! `tollgate convert`: prints manifests on standard output, and what to know about them on standard error.

use crate::connection::{Selection, block_on};
use crate::terminal::{Output, clean, print, table};
use anyhow::{Result, bail, ensure};
use std::path::PathBuf;
use std::process::ExitCode;
use tollgate_api::kind::Kind;
use tollgate_insight::check::{Check, Input, Options};
use tollgate_insight::convert::{Comparison, Conversion, Source, adopt, leave};
use tollgate_insight::live::{Cause, Snapshot};
use tollgate_insight::report::Figure;

#[derive(clap::Args)]
#[command(after_help = "It changes nothing in the cluster.")]
pub struct Args {
    /// Read a file, a directory, or - for standard input, and no cluster. May be repeated
    #[arg(long, short, value_name = "PATH", num_args = 1.., conflicts_with = "all_namespaces")]
    filename: Vec<PathBuf>,
    /// Read the directories within directories too
    #[arg(long, short = 'R', requires = "filename")]
    recursive: bool,
    /// Go back, from Tollgate's quotas to native ones
    #[arg(long)]
    to_native: bool,
    #[command(flatten)]
    selection: Selection,
}

fn account(Conversion { warnings, differences, usage, steps, .. }: &Conversion) -> String {
    let row = |Comparison { quota, resource, native, ours, hard }: &Comparison| {
        let [native, ours, hard] =
            [*native, *ours, Some(*hard)].map(|it| it.map_or_else(|| "-".into(), |it| Figure::of(resource, it).text));
        [quota.to_string(), resource.to_string(), native, ours, hard]
    };
    let step = |(index, (words, commands)): (usize, &(String, Vec<String>))| {
        format!(
            "\n  {}. {}{}",
            index + 1,
            clean(words),
            String::from_iter(commands.iter().map(|it| format!("\n     {}", clean(it))))
        )
    };
    let usage =
        (!usage.is_empty()).then(|| table(["QUOTA", "RESOURCE", "NATIVE", "TOLLGATE", "LIMIT"], usage.iter().map(row)));
    let parts = [
        ("What would differ:", String::from_iter(differences.iter().map(|it| format!("\n  - {}", clean(it))))),
        (
            "Today's usage, as each counts it:",
            String::from_iter(usage.iter().flat_map(|it| it.lines()).map(|it| format!("\n  {it}"))),
        ),
        ("Next steps:", String::from_iter(steps.iter().enumerate().map(step))),
    ];
    let parts =
        parts.into_iter().filter(|(_, body)| !body.is_empty()).map(|(heading, body)| format!("{heading}{body}"));
    Vec::from_iter(warnings.iter().map(|it| format!("warning: {}", clean(it))).chain(parts)).join("\n\n")
}

async fn of_cluster(selection: Selection, convert: fn(Source<'_>) -> Conversion) -> Result<Conversion> {
    let (cluster, scope) = selection.connect().await?;
    let (snapshot, served) = (Snapshot::load(&cluster, &scope).await?, cluster.discover().await?);
    let across = [Kind::CLUSTER_QUOTA, Kind::SHARED_QUOTA, Kind::OPENSHIFT_QUOTA, Kind::NAMESPACE]
        .into_iter()
        .filter(|_| scope.namespace.is_none());
    for kind in [Kind::NATIVE_QUOTA, Kind::QUOTA, Kind::POD, Kind::CLAIM].into_iter().chain(across) {
        match snapshot.lacks(kind) {
            Some(Cause::Forbidden) => bail!("you may not list {}", kind.plural),
            Some(Cause::Failed(why)) => bail!("cannot list {}: {why}", kind.plural),
            Some(Cause::Absent) | None => {}
        }
    }
    let is_openshift = Some(served.kind(Kind::OPENSHIFT_QUOTA.plural, Kind::OPENSHIFT_QUOTA.group).is_some());
    let has_kubevirt = served.kind(Kind::VMI.plural, Kind::VMI.group).is_some();
    Ok(convert(Source { declared: &snapshot.world, running: &snapshot.world, is_openshift, has_kubevirt }))
}

pub fn main(Args { filename, recursive, to_native, selection }: Args) -> Result<ExitCode> {
    let convert = if to_native { leave } else { adopt };
    let conversion = if filename.is_empty() {
        block_on(of_cluster(selection, convert))?
    } else {
        let namespace = selection.namespace.unwrap_or(Options::default().namespace);
        let [declared, running] =
            Check::new(Input::read(&filename, recursive)?, Options { namespace, ..Options::default() })?.worlds()?;
        convert(Source { declared: &declared, running: &running, is_openshift: None, has_kubevirt: false })
    };
    let manifests = conversion.manifests.iter().map(|manifest| Output::Yaml.render(manifest, String::new));
    let manifests = manifests.map(|yaml| Ok(format!("---\n{}\n", yaml?.trim_end()))).collect::<Result<String>>()?;
    if !manifests.is_empty() {
        print(&manifests)?;
    }
    Some(account(&conversion)).into_iter().filter(|text| !text.is_empty()).for_each(|text| eprintln!("{text}"));
    let sought = if to_native { "quota of Tollgate's" } else { "ResourceQuota or ClusterResourceQuota" };
    ensure!(!manifests.is_empty() || !conversion.warnings.is_empty(), "found no {sought} to convert");
    Ok(ExitCode::SUCCESS)
}
