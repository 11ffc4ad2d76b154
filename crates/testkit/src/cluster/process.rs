//! A child process that logs to a file and can be stopped, frozen and started again.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use super::guardian::Guardian;
use crate::wait_for;

/// Generous, since several sandboxes may be starting on a small machine.
const START_TIMEOUT: Duration = Duration::from_secs(90);

pub(crate) struct Process {
    name: String,
    log: PathBuf,
    command: Mutex<Command>,
    child: Mutex<Child>,
    _guardian: Arc<Guardian>,
}

impl Process {
    pub fn spawn(guardian: &Arc<Guardian>, name: &str, mut command: Command) -> Result<Self> {
        let log = guardian.folder().join(format!("{name}.log"));
        let file = File::options().create(true).append(true).open(&log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        guardian.adopt(&mut command);
        let child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Self {
            name: name.into(),
            log,
            command: Mutex::new(command),
            child: Mutex::new(child),
            _guardian: guardian.clone(),
        })
    }

    /// Kills the process if it still runs, and runs the same command again.
    pub fn respawn(&self) -> Result<()> {
        self.kill()?;
        *self.child.lock() = self.command.lock().spawn()?;
        Ok(())
    }

    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().ok().flatten()
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        // The lock keeps the child from being reaped, and its pid reused, between check and signal.
        let mut child = self.child.lock();
        if let Some(status) = child.try_wait()? {
            bail!("{} has already ended ({status})", self.name);
        }
        Ok(kill_process(Pid::from_child(&child), signal)?)
    }

    pub fn kill(&self) -> Result<()> {
        let mut child = self.child.lock();
        child.kill()?;
        child.wait()?;
        Ok(())
    }

    /// Waits until `probe` succeeds. Gives up at once if the process ends, quoting its log.
    pub async fn wait_ready<F>(&self, probe: impl Fn() -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let outcome = wait_for(&format!("{} to be ready", self.name), START_TIMEOUT, || async {
            match self.exit_status() {
                Some(status) => Ok(Some(status)),
                None => probe().await.map(|()| None),
            }
        })
        .await;
        match outcome {
            Ok(None) => Ok(()),
            Ok(Some(status)) => bail!("{} ended ({status})\n{}", self.name, self.log_tail()),
            Err(error) => bail!("{error:#}\n{}", self.log_tail()),
        }
    }

    pub fn log_file(&self) -> &std::path::Path {
        &self.log
    }

    pub fn logs(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn log_tail(&self) -> String {
        let logs = self.logs();
        let lines: Vec<_> = logs.lines().collect();
        let tail = lines[lines.len().saturating_sub(60)..].join("\n");
        format!("--- end of the log of {} ---\n{tail}", self.name)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}
