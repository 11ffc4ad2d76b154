//! Finds the commit that `--version` shows. It is here so that a new commit rebuilds no library.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-env-changed=TOLLGATE_COMMIT");
    let given = env::var("TOLLGATE_COMMIT").ok().filter(|commit| !commit.is_empty());
    if let Some(commit) = &given {
        assert!(is_hash(commit), "TOLLGATE_COMMIT must be a commit's hash, not {commit:?}");
    }
    let commit = given.or_else(of_package).or_else(of_checkout).unwrap_or_else(|| "unknown".into());
    println!("cargo::rustc-env=TOLLGATE_VERSION={} (commit {commit:.12})", env!("CARGO_PKG_VERSION"));
}

fn is_hash(text: &str) -> bool {
    text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Reads a file, and has a change to it start this script again.
fn read(path: &Path) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    println!("cargo::rerun-if-changed={}", path.display());
    Some(text.trim().to_owned())
}

fn of_package() -> Option<String> {
    let info = read(Path::new(".cargo_vcs_info.json"))?;
    info.split_once("\"sha1\"")?.1.split('"').nth(1).filter(|commit| is_hash(commit)).map(String::from)
}

/// Reads git's files, since `cargo install --git` needs no git and a Docker build gets no objects.
fn of_checkout() -> Option<String> {
    // Only at the workspace's root: one further up would be some other project's.
    let root = Path::new("../..");
    let folder: PathBuf = match read(&root.join(".git")) {
        Some(link) => root.join(link.strip_prefix("gitdir: ")?),
        None => root.join(".git"),
    };
    let head = read(&folder.join("HEAD"))?;
    let Some(branch) = head.strip_prefix("ref: ") else { return is_hash(&head).then_some(head) };
    let common = folder.join(read(&folder.join("commondir")).unwrap_or_default());
    let packed = || {
        // The next commit will make a file for the branch.
        println!("cargo::rerun-if-changed={}", common.join("refs").display());
        read(&common.join("packed-refs"))?
            .lines()
            .find_map(|line| line.strip_suffix(branch)?.strip_suffix(' ').map(String::from))
    };
    let in_reftable = || {
        read(&common.join("reftable/tables.list"))?;
        let output = Command::new("git").current_dir(root).args(["rev-parse", "HEAD"]).output().ok()?;
        Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
    };
    read(&common.join(branch)).or_else(packed).or_else(in_reftable).filter(|commit| is_hash(commit))
}
