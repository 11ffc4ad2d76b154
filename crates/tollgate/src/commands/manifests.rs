//! `tollgate manifests`: the YAML that installs Tollgate, or the `AAQ` that a `HyperConverged` object asks for.

use crate::flags;
use crate::terminal::print;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tollgate_api::names::DEFAULT_NAMESPACE;
use tollgate_install::hyperconverged::MAX_FILE_BYTES;
use tollgate_install::manifests::Options;
use tollgate_install::{hyperconverged, manifests};

/// A release is built knowing where its image is published.
const PUBLISHED_IMAGE: Option<&str> = option_env!("TOLLGATE_IMAGE");

const INSTALL_FLAGS: [&str; 4] = ["namespace", "image", "hyperconverged", "monitoring_namespace"];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  tollgate manifests --image IMAGE | kubectl apply --server-side -f -")]
pub struct Args {
    /// Where Tollgate runs
    #[arg(long, short, default_value = DEFAULT_NAMESPACE, value_parser = flags::namespace)]
    namespace: String,
    /// The image of the operator and the controller [default: this release's]
    #[arg(long, value_parser = image)]
    image: Option<String>,
    /// Have the operator derive the AAQ from a HyperConverged object, where no HCO does
    #[arg(long)]
    hyperconverged: bool,
    /// Where Prometheus runs [default: Tollgate's namespace]
    #[arg(long, value_name = "NAMESPACE", value_parser = flags::namespace)]
    monitoring_namespace: Option<String>,
    /// Print only the custom resource definitions
    #[arg(long, conflicts_with = "from_hyperconverged")]
    crds_only: bool,
    /// Print only the AAQ that the HyperConverged object in this file asks for; - reads standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = INSTALL_FLAGS)]
    from_hyperconverged: Option<PathBuf>,
}

fn image(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c);
    let is_valid =
        text.len() <= 512 && text.chars().all(is_allowed) && text.ends_with(|c: char| c.is_ascii_alphanumeric());
    let is_reference = is_valid && !text.contains("//") && !text.starts_with(['.', '/', ':', '@', '-']);
    is_reference.then(|| text.into()).ok_or("expected an image such as registry.example/tollgate:1.0")
}

pub fn main(args: Args) -> Result<ExitCode> {
    let objects = if let Some(file) = &args.from_hyperconverged {
        let derived = read(file).and_then(|text| hyperconverged::from_file(&text));
        let Some(aaq) = derived.with_context(|| format!("cannot derive an AAQ from {}", file.display()))? else {
            eprintln!("This HyperConverged does not enable application-aware quota, so it asks for no AAQ.");
            return Ok(ExitCode::SUCCESS);
        };
        vec![aaq]
    } else if args.crds_only {
        manifests::crds()
    } else {
        manifests::install(&options(args))
    };
    print(&documents(&objects)?)?;
    Ok(ExitCode::SUCCESS)
}

fn options(args: Args) -> Options {
    let defaults = Options::default();
    let image = args.image.or(PUBLISHED_IMAGE.map(String::from)).unwrap_or_else(|| {
        eprintln!("note: no registry has {}; load it onto the nodes, or push it and pass --image", defaults.image);
        defaults.image.clone()
    });
    Options {
        namespace: args.namespace,
        image,
        hyperconverged: args.hyperconverged,
        monitoring_namespace: args.monitoring_namespace.unwrap_or_default(),
        ..defaults
    }
}

fn read(file: &Path) -> Result<String> {
    let source: Box<dyn Read> =
        if file == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "it is larger than {} MiB", MAX_FILE_BYTES >> 20);
    String::from_utf8(bytes).ok().context("it is not UTF-8 text")
}

fn documents(objects: &[Value]) -> Result<String> {
    objects.iter().map(|object| Ok(format!("---\n{}", serde_saphyr::to_string(object)?))).collect()
}
