//! Reading Linux's `/proc`. A process may end at any moment, so whatever is missing reads as empty.
//! So does everything on another system.

use std::{fs, io::Read};

use crate::uses_linux;

const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file of `/proc`.
pub(crate) fn read(path: &str) -> Option<String> {
    uses_linux().then(|| read_text(path))?
}

/// The processes, threads or descriptors in a folder of `/proc`.
pub(crate) fn numbered(folder: &str) -> impl Iterator<Item = u32> + use<> {
    uses_linux().then(|| list_numbers(folder)).into_iter().flatten()
}

/// The inodes of a process's open files of one kind: `pipe` or `socket`.
#[cfg(unix)]
pub(crate) fn open_inodes(pid: u32, kind: &str) -> Vec<u64> {
    numbered(&format!("/proc/{pid}/fd")).filter_map(|fd| inode(pid, fd, kind)).collect()
}

#[cfg(unix)]
pub(crate) fn inode(pid: u32, fd: u32, kind: &str) -> Option<u64> {
    let link = fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok()?;
    link.to_str()?.strip_prefix(kind)?.strip_prefix(":[")?.strip_suffix(']')?.parse().ok()
}

/// The descriptors with which a process has this file or pipe open.
#[cfg(target_os = "linux")]
pub(crate) fn descriptors_of(pid: u32, file: &std::path::Path) -> impl Iterator<Item = u32> {
    let is_file =
        move |fd: &u32| fs::read_link(format!("/proc/{pid}/fd/{fd}")).is_ok_and(|it| it == file);
    numbered(&format!("/proc/{pid}/fd")).filter(is_file)
}

/// Any file as text. A process chooses its own name and arguments, so they need not be UTF-8.
pub(crate) fn read_text(path: &str) -> Option<String> {
    let mut bytes = Vec::with_capacity(512);
    fs::File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The entries of any folder that are numbers.
pub(crate) fn list_numbers(folder: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
