//! Installs from the projects' own releases, checking the published checksums.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ring::digest;

use super::{KUBERNETES_VERSION, PROGRAMS, progress};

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
        let os = if OS == "macos" { "darwin" } else { OS };
        let arch = match ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            "powerpc64" => "ppc64le",
            other => other,
        };
        Self {
            kubernetes: format!("https://dl.k8s.io/release/v{KUBERNETES_VERSION}/bin/{os}/{arch}"),
            etcd: format!("https://github.com/etcd-io/etcd/releases/download/v{ETCD_VERSION}"),
            etcd_archive: format!("etcd-v{ETCD_VERSION}-{os}-{arch}"),
        }
    }

    pub(super) fn install(&self, bin: &Path) -> Result<()> {
        fs::create_dir_all(bin)?;
        let scratch = tempfile::tempdir_in(bin)?;
        let keep = |from: &Path, program: &str| {
            fs::set_permissions(from, Permissions::from_mode(0o755))?;
            fs::rename(from, bin.join(program))
        };

        for program in PROGRAMS.into_iter().filter(|program| *program != "etcd") {
            let url = format!("{}/{program}", self.kubernetes);
            let published = fetch_text(&format!("{url}.sha256"))?;
            let file = scratch.path().join(program);
            download(&url, published.split_whitespace().next().unwrap_or_default(), &file)?;
            keep(&file, program)?;
        }

        let name = format!("{}.tar.gz", self.etcd_archive);
        let sums = fetch_text(&format!("{}/SHA256SUMS", self.etcd))?;
        let (checksum, _) = sums
            .lines()
            .filter_map(|line| line.split_once(' '))
            .find(|(_, file)| file.trim_matches([' ', '*']) == name)
            .with_context(|| format!("etcd's SHA256SUMS does not list {name}"))?;
        download(&format!("{}/{name}", self.etcd), checksum, &scratch.path().join(&name))?;
        let member = format!("{}/etcd", self.etcd_archive);
        run(Command::new("tar").current_dir(&scratch).args(["-xzf", &name, &member]))?;
        Ok(keep(&scratch.path().join(member), "etcd")?)
    }
}

/// curl already knows the user's proxies and certificate authorities.
fn curl(url: &str) -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--location", "--proto-redir", "=https", "--retry", "3", "--connect-timeout", "30", url]);
    curl.stderr(std::io::stderr());
    curl
}

fn fetch_text(url: &str) -> Result<String> {
    run(curl(url).args(["--silent", "--show-error"])).with_context(|| format!("cannot fetch {url}"))
}

fn download(url: &str, checksum: &str, file: &Path) -> Result<()> {
    progress(&format!("Downloading {url}"));
    run(curl(url).args(["--progress-bar", "--output"]).arg(file)).with_context(|| format!("cannot fetch {url}"))?;
    let actual = sha256(file)?;
    ensure!(actual.eq_ignore_ascii_case(checksum), "{url} has checksum {actual}, but {checksum:?} is published");
    Ok(())
}

fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}: install it, or micromamba"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed ({}) {complaint}", output.status);
    Ok(String::from_utf8(output.stdout)?)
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
