//! Descriptors on Linux and macOS.

use std::{io, os::fd::RawFd, sync::OnceLock};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::inspect::procfs::list_numbers;

/// macOS calls its hard limit unlimited, and refuses a soft one above this.
const WHEN_UNLIMITED: u64 = 10_240;

static ORIGINAL: OnceLock<u64> = OnceLock::new();

/// Raises this process's soft limit on open files to the hard limit, and returns the new limit.
pub fn raise_limit() -> io::Result<u64> {
    ORIGINAL.get_or_init(limit);
    let raised = getrlimit(Resource::Nofile).maximum.unwrap_or(WHEN_UNLIMITED).max(limit());
    set_limit(raised)?;
    Ok(raised)
}

/// The soft limit from before [`raise_limit`], which every process tree starts with.
pub fn original_limit() -> u64 {
    ORIGINAL.get().copied().unwrap_or_else(limit)
}

/// The most files that this process may have open now.
pub fn limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

pub(crate) fn set_limit(soft: u64) -> io::Result<()> {
    let limit = Rlimit { current: Some(soft), ..getrlimit(Resource::Nofile) };
    Ok(setrlimit(Resource::Nofile, limit)?)
}

/// Keeps the files that this process inherited, other than its standard streams, from the programs
/// that it starts.
#[allow(unsafe_code, reason = "nothing in this process owns these descriptors")]
pub fn withhold_inherited() {
    for fd in descriptors() {
        // SAFETY: it only sets a flag, and is harmless on a number that is not open.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

/// This process's open descriptors above 2.
pub(crate) fn descriptors() -> Vec<RawFd> {
    list_numbers("/dev/fd").map(u32::cast_signed).filter(|&fd| fd > 2).collect()
}
