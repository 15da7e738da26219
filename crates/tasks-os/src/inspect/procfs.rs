//! Reading Linux's `/proc`. A process may end at any moment, so whatever is missing reads as empty.

use std::{fs, io::Read};

use procfs_core::{FromRead, process::Stat};

use super::{Process, State};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file as text. A process chooses its own name and arguments, so they need not be UTF-8.
pub(crate) fn read(path: &str) -> Option<String> {
    let mut bytes = Vec::with_capacity(512);
    fs::File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The entries of a folder that are numbers: processes, threads or descriptors.
pub(crate) fn numbered(folder: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The process or thread that has this folder.
pub(crate) fn stat(folder: &str) -> Option<Process> {
    let stat = Stat::from_read(read(&format!("{folder}/stat"))?.as_bytes()).ok()?;
    Some(Process {
        pid: stat.pid.cast_unsigned(),
        parent: stat.ppid.cast_unsigned(),
        name: stat.comm,
        state: State::from_letter(stat.state),
        started: stat.starttime.to_string(),
        group: stat.pgrp.cast_unsigned(),
        session: stat.session.cast_unsigned(),
        terminal: stat.tty_nr.cast_unsigned().into(),
    })
}

/// The inodes of a process's open files of one kind: `pipe` or `socket`.
pub(crate) fn open_inodes(pid: u32, kind: &str) -> Vec<u64> {
    let inode = |fd| {
        let link = fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok()?;
        link.to_str()?.strip_prefix(kind)?.strip_prefix(":[")?.strip_suffix(']')?.parse().ok()
    };
    numbered(&format!("/proc/{pid}/fd")).filter_map(inode).collect()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_name_need_not_be_utf_8_and_cannot_forge_the_fields_after_it() {
        let renamed = std::thread::spawn(|| {
            fs::write("/proc/thread-self/comm", b"a) Z 1 1 1 (\xff").unwrap();
            stat("/proc/thread-self").unwrap()
        });
        let (thread, own) = (renamed.join().unwrap(), stat("/proc/self").unwrap());
        assert_eq!(thread.name, "a) Z 1 1 1 (\u{fffd}");
        assert_eq!((thread.state, thread.parent), (State::Busy, own.parent));
    }
}
