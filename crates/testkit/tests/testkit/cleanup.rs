//! Nothing outlives a sandbox, however its owner ends.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::{AsyncBufReadExt, BufReader};
use tollgate_testkit::{PATIENCE, Sandbox, eventually};

/// With this set, the test binary is the owner of a sandbox, until it is signalled.
pub const OWNER: &str = "SANDBOX_OWNER";

#[tokio::main]
pub async fn own_a_sandbox() -> Result<std::process::ExitCode> {
    // A shell starts a background job with SIGINT ignored, and children inherit that.
    let mut interrupt = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    let sandbox = Sandbox::start().await?;
    println!("{}", sandbox.folder().display());
    interrupt.recv().await;
    // Like the signal's default action, this runs no destructor.
    std::process::exit(130)
}

struct Process {
    pid: i32,
    parent: u32,
    group: i32,
    command: String,
}

/// Every process but zombies, which only an init can clear away.
fn processes() -> Result<Vec<Process>> {
    let listing = Command::new("ps").args(["-A", "-ww", "-o", "pid=,ppid=,pgid=,stat=,args="]).output()?.stdout;
    let mut found = Vec::new();
    for line in String::from_utf8_lossy(&listing).lines() {
        if let [pid, parent, group, state, command @ ..] = &line.split_whitespace().collect::<Vec<_>>()[..]
            && !state.starts_with('Z')
        {
            found.push(Process {
                pid: pid.parse()?,
                parent: parent.parse()?,
                group: group.parse()?,
                command: command.join(" "),
            });
        }
    }
    Ok(found)
}

/// The guardian of the sandbox in `folder`, and the members of the group that it names.
fn processes_of(folder: &Path) -> Result<Vec<Process>> {
    let mut all = processes()?;
    let suffix = format!(" {}", folder.display());
    let guardian = all.iter().find(|process| process.command.ends_with(&suffix)).context("no guardian")?;
    let (pid, group) = (guardian.pid, guardian.command.rsplit(' ').nth(1).context("no group")?.parse::<i32>()?);
    all.retain(|process| process.pid == pid || process.group == group);
    ensure!(all.len() == 6, "expected four components, the guardian and its anchor");
    Ok(all)
}

fn check_gone(folder: &Path, started: &[Process]) -> Result<()> {
    for process in processes()? {
        ensure!(started.iter().all(|ours| ours.pid != process.pid), "{} still runs", process.command);
    }
    ensure!(!folder.exists(), "{} is still there", folder.display());
    Ok(())
}

pub async fn a_panic_leaves_nothing() -> Result<()> {
    let sandbox = Sandbox::start().await?;
    let folder = sandbox.folder().to_owned();
    let started = processes_of(&folder)?;
    let owner = tokio::spawn(async move {
        let _sandbox = sandbox;
        panic!("on purpose");
    });
    assert!(owner.await.unwrap_err().is_panic());
    check_gone(&folder, &started)
}

pub async fn ctrl_c_leaves_nothing() -> Result<()> {
    signal_leaves_nothing(Signal::INT).await
}

pub async fn sigkill_leaves_nothing() -> Result<()> {
    signal_leaves_nothing(Signal::KILL).await
}

/// Signals the owner's whole group, as a terminal or a CI runner does, while one child is frozen.
async fn signal_leaves_nothing(signal: Signal) -> Result<()> {
    let mut owner = tokio::process::Command::new(std::env::current_exe()?)
        .env(OWNER, "")
        .stdout(Stdio::piped())
        .process_group(0)
        .kill_on_drop(true)
        .spawn()?;
    let pid = owner.id().context("it has ended")?;
    let mut lines = BufReader::new(owner.stdout.take().context("no pipe")?).lines();
    let folder = PathBuf::from(lines.next_line().await?.context("it printed no folder")?);
    let started = processes_of(&folder)?;
    assert!(started.iter().all(|process| process.parent == pid));

    let scheduler =
        started.iter().find(|process| process.command.contains("kube-scheduler")).context("no scheduler")?;
    kill_process(Pid::from_raw(scheduler.pid).context("bad pid")?, Signal::STOP)?;
    kill_process_group(Pid::from_raw(pid.try_into()?).context("bad pid")?, signal)?;
    tokio::time::timeout(PATIENCE, owner.wait()).await.context("the owner has not ended")??;
    eventually("everything to go", || async { check_gone(&folder, &started) }).await
}
