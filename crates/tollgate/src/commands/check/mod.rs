//! `tollgate check`: whether manifests fit their quotas.

mod findings;
mod text;

use crate::connection::{Connection, block_on};
use crate::flags::namespace;
use crate::terminal::{Output, clean, print};
use anyhow::Result;
use clap::ValueEnum;
use findings::{Finding, Rules};
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use tollgate_api::names::DEFAULT_NAMESPACE;
use tollgate_core::settings::Mode;
use tollgate_insight::check::{Check, Input, Options, Report, Warning};
use tollgate_kube::Cluster;

const DOES_NOT_FIT: u8 = 1;
const CANNOT_CHECK: u8 = 2;
const MAX_WARNINGS_SHOWN: usize = 100;

#[derive(clap::Args)]
#[command(
    after_help = "Exit code: 0 if all fits; 1 if something would wait, be refused or has no price; 2 for bad input."
)]
pub struct Args {
    /// A file, a directory, or - for standard input. May be repeated
    #[arg(long, short, value_name = "PATH", required = true, num_args = 1..)]
    filename: Vec<PathBuf>,
    /// Read the directories within directories too
    #[arg(long, short = 'R')]
    recursive: bool,
    /// The namespace of objects that have none [default: default, or with --live the context's]
    #[arg(long, short, value_parser = namespace)]
    namespace: Option<String>,
    /// How VMs are priced [default: as the AAQ resource says, or DedicatedVirtualResources]
    #[arg(long, value_enum, ignore_case = true)]
    mode: Option<ModeName>,
    /// Show the outcome in every VM mode, side by side
    #[arg(long)]
    compare_modes: bool,
    /// Start from a cluster's quotas and present usage
    #[arg(long)]
    live: bool,
    /// How many nodes a DaemonSet runs on
    #[arg(long, value_name = "COUNT")]
    nodes: Option<u32>,
    /// Do not fail for objects that could not be priced. They are still named
    #[arg(long)]
    allow_unpriced: bool,
    /// Fail for warnings too, and for a workload that no quota covers
    #[arg(long)]
    strict: bool,
    /// A further kind that makes no pods or claims, as KIND or KIND.GROUP. May be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    ignore_kind: Vec<String>,
    /// The form of the output
    #[arg(long, short, value_enum, default_value = "table")]
    output: Form,
    /// The namespace that Tollgate runs in
    #[arg(long, value_name = "NAME", env = "TOLLGATE_NAMESPACE", default_value = DEFAULT_NAMESPACE, value_parser = namespace)]
    tollgate_namespace: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Form {
    Table,
    Json,
    Yaml,
    Github,
    Sarif,
}

impl Form {
    /// `None` for those that show findings in place.
    fn plain(self) -> Option<Output> {
        match self {
            Self::Table => Some(Output::Table),
            Self::Json => Some(Output::Json),
            Self::Yaml => Some(Output::Yaml),
            Self::Github | Self::Sarif => None,
        }
    }

    fn print_in_place(self, findings: &[Finding], verdict: Option<String>) -> Result<()> {
        match self {
            Self::Github => print(&Vec::from_iter(findings::github(findings).into_iter().chain(verdict)).join("\n")),
            Self::Sarif => Output::Json.print(&findings::sarif(findings), String::new),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "verbatim")]
enum ModeName {
    DedicatedVirtualResources,
    VirtualResources,
    VmiPodUsage,
    GuestEffectiveResources,
    IgnoreVmiCalculator,
}

impl From<ModeName> for Mode {
    fn from(name: ModeName) -> Self {
        match name {
            ModeName::DedicatedVirtualResources => Self::DedicatedVirtualResources,
            ModeName::VirtualResources => Self::VirtualResources,
            ModeName::VmiPodUsage => Self::VmiPodUsage,
            ModeName::GuestEffectiveResources => Self::GuestEffectiveResources,
            ModeName::IgnoreVmiCalculator => Self::IgnoreVmiCalculator,
        }
    }
}

/// The report for the mode in force and, on request, one for each mode.
#[derive(serde::Serialize)]
struct Answer {
    #[serde(flatten)]
    report: Report,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    modes: Vec<Report>,
}

/// Exit code 1 is an answer here, so no error may end in it.
pub fn main(args: Args) -> Result<ExitCode> {
    let form = args.output;
    Ok(check(args).unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "error: {}", clean(&format!("{error:#}")));
        let _ = form.print_in_place(&[Finding::from(&error)], None);
        ExitCode::from(CANNOT_CHECK)
    }))
}

fn check(args: Args) -> Result<ExitCode> {
    let (form, rules) = (args.output, Rules { strict: args.strict, allow_unpriced: args.allow_unpriced });
    let answer = block_on(answer(Input::read(&args.filename, args.recursive)?, args))?;
    let (report, findings) = (&answer.report, findings::of(&answer.report, rules));
    let failures = findings.iter().filter(|finding| finding.fails).count();
    let strictly = (rules.strict && report.fits && failures > 0).then(|| text::strictly(report, failures));
    if let Some(output) = form.plain() {
        warn(&report.warnings);
        let text =
            || if answer.modes.is_empty() { text::report(report) } else { text::comparison(report, &answer.modes) };
        output.print(&answer, || text() + &strictly.unwrap_or_default())?;
    } else {
        form.print_in_place(&findings, strictly.is_none().then(|| text::verdict(report)))?;
    }
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::from(DOES_NOT_FIT) })
}

async fn answer(input: Input, args: Args) -> Result<Answer> {
    let cluster = if args.live { Some(Cluster::connect(&args.connection.into()).await?) } else { None };
    let namespace = args.namespace.or(cluster.as_ref().map(|cluster| cluster.default_namespace.clone()));
    let options = Options {
        namespace: namespace.unwrap_or(Options::default().namespace),
        own_namespace: args.tollgate_namespace,
        nodes: args.nodes.map(u64::from),
        ignored_kinds: args.ignore_kind,
    };
    let check = Check::new(input, options)?;
    let run = async |mode: Option<ModeName>| -> Result<Report> {
        let present = match &cluster {
            Some(cluster) => Some(check.read_cluster(cluster).await?),
            None => None,
        };
        Ok(check.run(mode.map(Mode::from), present)?)
    };
    let mut answer = Answer { report: run(args.mode).await?, modes: Vec::new() };
    for mode in ModeName::value_variants().iter().filter(|_| args.compare_modes) {
        let is_done = answer.report.mode == format!("{:?}", Mode::from(*mode));
        answer.modes.push(if is_done { answer.report.clone() } else { run(Some(*mode)).await? });
    }
    Ok(answer)
}

fn warn(warnings: &[Warning]) {
    let more =
        warnings.len().checked_sub(MAX_WARNINGS_SHOWN + 1).map(|more| format!("{} more; -o json has all", more + 1));
    for line in warnings.iter().take(MAX_WARNINGS_SHOWN).map(Warning::to_string).chain(more) {
        let _ = writeln!(std::io::stderr(), "warning: {}", clean(&line));
    }
}
