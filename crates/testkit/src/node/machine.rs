//! The machine around a real node: what it must have, and what must be the same afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::binaries::on_path;

/// Settings that the kernel changes by itself, or that act when they are read.
const RESTLESS: [&str; 4] = ["ns_last_pid", "perf_event_max_sample_rate", "stat_refresh", "quota"];

/// The caller's own cgroup in each version 1 hierarchy. A node goes below these, and so stays within the caller's limits.
pub(super) fn own_cgroups() -> Vec<PathBuf> {
    let lines = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let folder = |line: &str| {
        let (option, place) = line.split_once(':')?.1.split_once(':').filter(|(option, _)| !option.is_empty())?;
        Some(format!("/sys/fs/cgroup/{}{place}", option.trim_start_matches("name=")).into())
    };
    lines.lines().filter_map(folder).collect()
}

/// Everything below a folder.
pub(super) fn walk(folder: &Path) -> Vec<PathBuf> {
    let below = |entry: fs::DirEntry| {
        let inner = if entry.file_type().is_ok_and(|kind| kind.is_dir()) { walk(&entry.path()) } else { Vec::new() };
        [entry.path()].into_iter().chain(inner)
    };
    fs::read_dir(folder).into_iter().flatten().flatten().flat_map(below).collect()
}

/// The machine's sysctls, mounts, interfaces and cgroups, at one moment.
pub struct Machine {
    settings: BTreeMap<PathBuf, String>,
    parts: BTreeSet<String>,
}

impl Machine {
    /// Names all that a real node lacks here.
    pub fn check_able() -> Result<()> {
        let status = fs::read_to_string("/proc/self/status").context("a real node needs Linux")?;
        let capabilities =
            status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
        let can = |bit: u8| capabilities.is_some_and(|set| set >> bit & 1 == 1);
        let file_systems = fs::read_to_string("/proc/filesystems")?;
        let has_hierarchy = |name| own_cgroups().iter().any(|group| group.join(name).exists());
        let needs = [
            ("root", rustix::process::geteuid().is_root()),
            ("CAP_SYS_ADMIN", can(21)),
            ("CAP_NET_ADMIN", can(12)),
            (
                "cgroup v1, with its memory and cpu controllers",
                ["memory.stat", "cpu.shares"].into_iter().all(has_hierarchy),
            ),
            ("overlayfs", file_systems.contains("overlay")),
        ];
        let programs = ["bash", "unshare", "mount", "ip", "hostname"].map(|name| (name, on_path(name).is_some()));
        let missing: Vec<_> = needs.into_iter().chain(programs).filter(|(_, has)| !has).map(|(what, _)| what).collect();
        ensure!(missing.is_empty(), "a real node cannot run here, for want of: {}", missing.join("; "));
        Ok(())
    }

    /// Call it while no node runs in this thread.
    pub fn read() -> Result<Self> {
        let mut files = walk("/proc/sys".as_ref());
        files.retain(|file| {
            let is_setting = file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o200 != 0);
            is_setting && !file.iter().any(|part| RESTLESS.iter().any(|name| part == *name))
        });
        files.push("/sys/module/nf_conntrack/parameters/hashsize".into());
        let settings =
            files.into_iter().filter_map(|file| Some((file.clone(), fs::read_to_string(file).ok()?))).collect();

        let mounts = fs::read_to_string("/proc/thread-self/mountinfo")?;
        let interfaces = fs::read_to_string("/proc/thread-self/net/dev")?;
        let interfaces =
            interfaces.lines().filter_map(|line| Some(format!("interface {}", line.split_once(':')?.0.trim())));
        let groups = own_cgroups().into_iter().flat_map(|group| walk(&group)).filter(|path| path.is_dir());
        let parts = (mounts.lines().map(|line| format!("mount {line}")))
            .chain(interfaces)
            .chain(groups.map(|group| format!("cgroup {}", group.display())));
        Ok(Self { settings, parts: parts.collect() })
    }

    pub fn check_unchanged(&self) -> Result<()> {
        let now = Self::read()?;
        let changed = self.settings.iter().filter(|(file, value)| now.settings.get(*file) != Some(value));
        let changed: Vec<_> =
            changed.map(|(file, _)| file.display().to_string()).chain(&self.parts ^ &now.parts).collect();
        ensure!(changed.is_empty(), "the machine has changed: {}", changed.join(", "));
        Ok(())
    }
}
