//! Makes sure that a sandbox's processes and files go when their owner does, even by SIGKILL.

use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

/// Blocks on a pipe that only the owner holds, so it wakes however the owner ends.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r _
kill -s KILL -- "-$1"
rm -rf "$2" || { sleep 1; rm -rf "$2"; }
"#;

/// A private folder and a process group, with a shell that waits to remove both.
///
/// A group rather than a list of pids: a child is in it from its first instruction, and its id cannot
/// be reused while a member lives.
pub(crate) struct Guardian {
    folder: PathBuf,
    /// Leads the group, so that it exists while no other member runs.
    anchor: Child,
    shell: Child,
}

impl Guardian {
    pub fn start() -> Result<Self> {
        Self::start_in(&scratch_space())
    }

    pub fn start_in(parent: &Path) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("tollgate-sandbox-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in(parent)
            .context("cannot make the sandbox's folder")?;
        let anchor = detached(&mut Command::new("cat"))?;
        let shell =
            detached(Command::new("sh").args(["-c", SCRIPT, "guardian", &anchor.id().to_string()]).arg(folder.path()))?;
        Ok(Self { folder: folder.keep(), anchor, shell })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// While a process holds this, the folder stays.
    pub fn hold(&self) -> Result<Stdio> {
        Ok(self.shell.stdin.as_ref().context("the guardian has no pipe")?.as_fd().try_clone_to_owned()?.into())
    }

    /// Makes the process that `command` starts die with the sandbox.
    pub fn adopt(&self, command: &mut Command) {
        command.process_group(self.anchor.id().cast_signed());
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        // Waiting closes the child's pipe first.
        let _ = self.shell.wait();
        let _ = self.anchor.wait();
    }
}

/// Starts a child in a group of its own, out of reach of Ctrl-C.
fn detached(command: &mut Command) -> Result<Child> {
    command
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// Memory if there is plenty: a container's default 64 MB would not hold etcd's log.
fn scratch_space() -> PathBuf {
    const MEMORY: &str = "/dev/shm";
    match rustix::fs::statvfs(MEMORY) {
        Ok(space) if space.f_bavail.saturating_mul(space.f_frsize) >= 2 << 30 => MEMORY.into(),
        _ => std::env::temp_dir(),
    }
}
