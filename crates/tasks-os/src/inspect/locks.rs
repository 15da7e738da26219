//! Who holds a lock on a file, on Linux.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use super::{procfs, system::pids};

/// The process whose lock keeps `waiter` from locking `file`, which that has open as `fd`.
pub(super) fn holder(waiter: u32, fd: i32, file: &Path) -> Option<u32> {
    let inode = fs::metadata(format!("/proc/{waiter}/fd/{fd}")).ok()?.ino();
    let has_lock = |&pid: &u32| {
        let info = |fd| procfs::read(&format!("/proc/{pid}/fdinfo/{fd}"));
        procfs::descriptors_of(pid, file).filter_map(info).any(|info| info.contains("\nlock:"))
    };
    // The table names the process that took the lock. That may have exited and left it to another,
    // as in `exec 9>file; flock 9`. It names none for a lock on an open file description.
    let taker = procfs::read("/proc/locks").and_then(|table| taker(&table, waiter, inode));
    let is_there = |&pid: &u32| has_lock(&pid) || is_closed_to_us(pid);
    taker.filter(is_there).or_else(|| pids().into_iter().filter(|&it| it != waiter).find(has_lock))
}

fn is_closed_to_us(pid: u32) -> bool {
    fs::read_dir(format!("/proc/{pid}/fd"))
        .is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
}

/// In `/proc/locks`, the rows of those who wait for a lock follow its own, and have an arrow:
/// `1: -> FLOCK ADVISORY WRITE <pid> <major>:<minor>:<inode> 0 EOF`.
fn taker(table: &str, waiter: u32, inode: u64) -> Option<u32> {
    let (mut taker, file) = (None, format!(":{inode}"));
    for row in table.lines() {
        let mut fields = row.split_whitespace().filter(|&field| field != "->").skip(4);
        let pid = fields.next().and_then(|pid| pid.parse().ok());
        if !row.contains("->") {
            taker = pid;
        } else if pid == Some(waiter) && fields.next()?.ends_with(&file) {
            return taker;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiter_is_matched_with_the_lock_that_it_waits_behind() {
        let table = "1: POSIX  ADVISORY  WRITE 10 fe:00:77 0 9\n\
                     2: POSIX  ADVISORY  WRITE 11 fe:00:77 10 19\n\
                     2: -> POSIX  ADVISORY  WRITE 12 fe:00:77 10 19\n\
                     2:  -> POSIX  ADVISORY  WRITE 13 fe:00:77 10 19\n\
                     3: OFDLCK ADVISORY  WRITE -1 fe:00:78 0 EOF\n\
                     3: -> POSIX  ADVISORY  WRITE 14 fe:00:78 0 EOF\n";
        let takers = [(13, 77), (13, 7), (10, 77), (14, 78)].map(|(pid, it)| taker(table, pid, it));
        assert_eq!(takers, [Some(11), None, None, None]);
    }
}
