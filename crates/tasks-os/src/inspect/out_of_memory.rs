//! Whether the system killed a process for lack of memory. Only Linux tells.
//!
//! The process just dies of `KILL`. Everyone may read how many such kills there have been, but
//! only a privileged user may read the kernel's log, which names the victims.

use super::procfs;

/// The count of such kills on this machine, at one moment.
#[derive(Clone, Copy, Debug)]
pub struct MemoryKills(Option<u64>);

/// How sure it is that a process was killed for lack of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKill {
    /// The kernel's log names it.
    Certain,
    /// Some process was, while this one ran.
    Likely,
}

impl MemoryKills {
    /// Reads the count.
    pub fn now() -> Self {
        let count = |text: String| text.split_once("\noom_kill ")?.1.lines().next()?.parse().ok();
        Self(procfs::read("/proc/vmstat").and_then(count))
    }

    /// Whether that is why a process which began after this count died of `KILL`. Its `pid` is not
    /// known if a shell reported its death.
    pub fn explains(self, pid: Option<u32>) -> Option<MemoryKill> {
        let kills = Self::now().0?.checked_sub(self.0?).filter(|&kills| kills > 0)? as usize;
        judge(pid, kills, &victims())
    }
}

/// There have been this many `kills` since the process began. The log may name fewer.
fn judge(pid: Option<u32>, kills: usize, victims: &[u32]) -> Option<MemoryKill> {
    match (pid, victims.len().checked_sub(kills)) {
        (Some(pid), Some(older)) => victims[older..].contains(&pid).then_some(MemoryKill::Certain),
        _ => Some(MemoryKill::Likely),
    }
}

/// The victims that the kernel's log still names, oldest first.
#[cfg(target_os = "linux")]
fn victims() -> Vec<u32> {
    use std::{
        fs::{self, File},
        io::{BufRead, BufReader},
        os::unix::fs::OpenOptionsExt,
    };

    // The log has the pids of the first namespace, which has this fixed id.
    let shares_pids = fs::read_link("/proc/self/ns/pid").is_ok_and(|it| it == *"pid:[4026531836]");
    let log = File::options().read(true).custom_flags(libc::O_NONBLOCK).open("/dev/kmsg");
    let (true, Ok(log)) = (shares_pids, log) else { return Vec::new() };
    let victim =
        |line: String| line.split_once(": Killed process ")?.1.split(' ').next()?.parse().ok();
    BufReader::new(log).lines().map_while(Result::ok).filter_map(victim).collect()
}

#[cfg(not(target_os = "linux"))]
fn victims() -> Vec<u32> {
    Vec::new()
}

#[cfg(test)]
mod tests {
    use super::{MemoryKill::*, *};

    #[test]
    fn the_log_decides_if_it_names_every_victim_and_the_pid_is_known() {
        assert_eq!(judge(Some(7), 2, &[5, 7, 9]), Some(Certain));
        assert_eq!(judge(Some(7), 1, &[7, 9]), None);
        assert_eq!(judge(Some(7), 1, &[]), Some(Likely));
        assert_eq!(judge(None, 1, &[9]), Some(Likely));
    }
}
