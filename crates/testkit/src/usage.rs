//! What a process has used, where there is a `/proc` to tell.

use std::fs::read_to_string;

/// Linux reports times in hundredths of a second, whatever its clock's rate.
const MILLIS_PER_TICK: f64 = 10.0;

/// In MiB.
pub struct Memory {
    pub resident: f64,
    pub peak: f64,
}

/// User and system time together, of all threads.
pub fn cpu_millis(pid: u32) -> Option<f64> {
    let stat = read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The command's name may hold spaces. `utime` and `stime` are the 12th and 13th fields after it.
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    times.map(|ticks| Some(ticks.parse::<f64>().ok()? * MILLIS_PER_TICK)).sum()
}

pub fn memory(pid: u32) -> Option<Memory> {
    let status = read_to_string(format!("/proc/{pid}/status")).ok()?;
    let mebibytes = |field: &str| {
        let kibibytes = status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?;
        Some(kibibytes.parse::<f64>().ok()? / 1024.0)
    };
    Some(Memory { resident: mebibytes("VmRSS:")?, peak: mebibytes("VmHWM:")? })
}
