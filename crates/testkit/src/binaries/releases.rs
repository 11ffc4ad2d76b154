//! Installs from the projects' own releases, checking the published checksums.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ring::digest;

use super::{KUBERNETES_VERSION, PROGRAMS, output_of, progress};

const ETCD_VERSION: &str = "3.5.21";

/// The addresses of the release files for one platform.
#[derive(Clone, Debug)]
pub struct Releases {
    /// The folder that holds each Kubernetes program beside its `.sha256` file.
    pub kubernetes: String,
    /// The folder that holds etcd's archives and their `SHA256SUMS`.
    pub etcd: String,
    /// The archive's name less `.tar.gz`, which is also the folder inside it.
    pub etcd_archive: String,
}

impl Releases {
    /// The official releases for this machine. Kubernetes publishes its servers for Linux only.
    pub fn official() -> Self {
        let (os, arch) = platform();
        Self {
            kubernetes: format!("https://dl.k8s.io/release/v{KUBERNETES_VERSION}/bin/{os}/{arch}"),
            etcd: format!("https://github.com/etcd-io/etcd/releases/download/v{ETCD_VERSION}"),
            etcd_archive: format!("etcd-v{ETCD_VERSION}-{os}-{arch}"),
        }
    }

    pub(super) fn install(&self, bin: &Path) -> Result<()> {
        fs::create_dir_all(bin)?;
        let scratch = tempfile::tempdir_in(bin)?;
        for program in PROGRAMS.into_iter().filter(|program| !program.starts_with("etcd")) {
            let url = format!("{}/{program}", self.kubernetes);
            let published = fetch_text(&format!("{url}.sha256"))?;
            let file = scratch.path().join(program);
            download(&url, published.split_whitespace().next().unwrap_or_default(), &file)?;
            keep(&file, &bin.join(program))?;
        }

        let archive = Archive {
            folder: self.etcd.clone(),
            name: format!("{}.tar.gz", self.etcd_archive),
            sums: "SHA256SUMS".into(),
            member: format!("{}/etcd", self.etcd_archive),
        };
        archive.extract_with(&bin.join("etcd"), &["etcdctl"])
    }
}

/// This machine's system and architecture, as Go and OCI name them.
pub fn platform() -> (&'static str, &'static str) {
    let arch = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    };
    (if OS == "macos" { "darwin" } else { OS }, arch)
}

/// A released `.tar.gz` with one program that we want.
pub(super) struct Archive {
    /// The address of the folder that holds it and `sums`.
    pub folder: String,
    pub name: String,
    /// A file in the format of `sha256sum`.
    pub sums: String,
    pub member: String,
}

impl Archive {
    pub fn extract(&self, program: &Path) -> Result<()> {
        self.extract_with(program, &[])
    }

    /// The programs `beside` it in the archive go beside it too.
    fn extract_with(&self, program: &Path, beside: &[&str]) -> Result<()> {
        let Self { folder, name, sums, member } = self;
        let scratch = tempfile::tempdir_in(program.parent().context("the program has no folder")?)?;
        let published = fetch_text(&format!("{folder}/{sums}"))?;
        let (checksum, _) = published
            .lines()
            .filter_map(|line| line.split_once(' '))
            .find(|(_, file)| file.trim_matches([' ', '*']) == name)
            .with_context(|| format!("{folder}/{sums} does not list {name}"))?;
        download(&format!("{folder}/{name}"), checksum, &scratch.path().join(name))?;
        let others =
            beside.iter().map(|other| (Path::new(member).with_file_name(other), program.with_file_name(other)));
        others.chain([(member.into(), program.into())]).try_for_each(|(member, program)| {
            output_of(Command::new("tar").current_dir(&scratch).args(["-xzf", name]).arg(&member))?;
            keep(&scratch.path().join(member), &program)
        })
    }
}

fn keep(from: &Path, program: &Path) -> Result<()> {
    fs::set_permissions(from, Permissions::from_mode(0o755))?;
    Ok(fs::rename(from, program)?)
}

/// curl already knows the user's proxies and certificate authorities.
fn curl(url: &str) -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--location", "--proto-redir", "=https", "--retry", "3", "--connect-timeout", "30", url]);
    curl.stderr(std::io::stderr());
    curl
}

fn fetch_text(url: &str) -> Result<String> {
    output_of(curl(url).args(["--silent", "--show-error"])).with_context(|| format!("cannot fetch {url}"))
}

fn download(url: &str, checksum: &str, file: &Path) -> Result<()> {
    progress(&format!("Downloading {url}"));
    output_of(curl(url).args(["--progress-bar", "--output"]).arg(file))
        .with_context(|| format!("cannot fetch {url}"))?;
    let actual = sha256(file)?;
    ensure!(actual.eq_ignore_ascii_case(checksum), "{url} has checksum {actual}, but {checksum:?} is published");
    Ok(())
}

fn sha256(path: &Path) -> Result<String> {
    let mut file = File::open(path)?;
    let mut hash = digest::Context::new(&digest::SHA256);
    let mut buffer = vec![0; 1 << 16];
    while let read @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..read]);
    }
    Ok(hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}
