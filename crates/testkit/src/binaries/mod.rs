//! Finds the control plane's programs and the tests' tools, and installs those that are missing.

mod apt;
mod conda;
pub(crate) mod node;
mod releases;
mod tools;

use std::env;
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub use releases::{Releases, platform};
pub use tools::tool;

/// The Kubernetes release that the sandbox installs.
pub const KUBERNETES_VERSION: &str = "1.34.3";

const PROGRAMS: [&str; 6] =
    ["etcd", "etcdctl", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"];

/// Where each program is.
#[derive(Clone, Debug)]
pub struct Binaries {
    pub etcd: PathBuf,
    pub etcdctl: PathBuf,
    pub api_server: PathBuf,
    pub controller_manager: PathBuf,
    pub scheduler: PathBuf,
    pub kubectl: PathBuf,
}

/// Where missing programs come from.
#[derive(Clone, Debug)]
pub enum Source {
    /// conda-forge, through this `micromamba`, `mamba` or `conda`.
    Conda(PathBuf),
    Releases(Releases),
}

impl Binaries {
    /// Takes each program from `KUBEBUILDER_ASSETS`, else from the cache, which it fills if need be.
    pub fn find() -> Result<Self> {
        let source = conda::find().map_or_else(|| Source::Releases(Releases::official()), Source::Conda);
        Self::find_in(env_path("KUBEBUILDER_ASSETS").as_deref(), &cache_folder()?, &source)
    }

    /// As [`Binaries::find`], ignoring the environment.
    pub fn find_in(assets: Option<&Path>, cache: &Path, source: &Source) -> Result<Self> {
        let locate = |program: &str| match assets.map(|folder| folder.join(program)) {
            Some(path) if path.is_file() => Ok(path),
            _ => installed(cache, source).map(|bin| bin.join(program)),
        };
        Ok(Self {
            etcd: locate("etcd")?,
            etcdctl: locate("etcdctl")?,
            api_server: locate("kube-apiserver")?,
            controller_manager: locate("kube-controller-manager")?,
            scheduler: locate("kube-scheduler")?,
            kubectl: locate("kubectl")?,
        })
    }
}

fn env_path(name: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(name)?).ok()
}

pub(crate) fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|candidate| candidate.is_file())
}

fn cache_folder() -> Result<PathBuf> {
    env_path("TOLLGATE_CACHE")
        .or_else(|| Some(env_path("XDG_CACHE_HOME")?.join("tollgate")))
        .or_else(|| Some(env::home_dir()?.join(".cache/tollgate")))
        .context("there is no home folder to keep Kubernetes in: set TOLLGATE_CACHE")
}

/// Returns the cached folder of programs, installing them first unless a whole install is there.
fn installed(cache: &Path, source: &Source) -> Result<PathBuf> {
    let prefix = cache.join(format!("kubernetes-{KUBERNETES_VERSION}"));
    let bin = prefix.join("bin");
    // A conda prefix cannot be moved, so a marker written last stands in for an atomic rename.
    let marker = prefix.join(".complete");
    let has_programs = || PROGRAMS.iter().all(|program| bin.join(program).is_file());
    let is_whole = || marker.exists() && has_programs();
    if is_whole() {
        return Ok(bin);
    }

    let lock = lock(cache).with_context(|| format!("cannot write to {}: set TOLLGATE_CACHE", cache.display()))?;
    if is_whole() {
        return Ok(bin);
    }
    if prefix.exists() {
        fs::remove_dir_all(&prefix).context("cannot remove an unfinished install")?;
    }
    progress(&format!("Installing Kubernetes {KUBERNETES_VERSION} and etcd in {} (once)", prefix.display()));
    match source {
        Source::Conda(client) => {
            let [server, kubectl] = ["server", "client"].map(|part| format!("kubernetes-{part}={KUBERNETES_VERSION}"));
            conda::install(client, &prefix, &["etcd", &server, &kubectl], &lock)
        }
        Source::Releases(releases) => releases.install(&bin),
    }
    .context("cannot install Kubernetes; to use your own binaries, set KUBEBUILDER_ASSETS to their folder")?;
    ensure!(has_programs(), "the install in {} lacks some of {PROGRAMS:?}", bin.display());
    File::create(marker)?;
    Ok(bin)
}

fn lock(cache: &Path) -> Result<File> {
    fs::create_dir_all(cache)?;
    let file = File::options().create(true).read(true).append(true).open(cache.join("install.lock"))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            progress("Waiting for another install to finish");
            file.lock()?;
        }
        Err(TryLockError::Error(error)) => return Err(error.into()),
    }
    Ok(file)
}

/// Returns what the command printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}: install it, or micromamba"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed ({}) {}", output.status, complaint.trim_end());
    Ok(String::from_utf8(output.stdout)?)
}

/// Not `eprintln!`, which the test harness would swallow, leaving a long silence.
fn progress(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
