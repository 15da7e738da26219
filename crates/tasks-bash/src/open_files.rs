//! The limit on open files: raised for the host, and as it was for tasks.

use std::{io, sync::OnceLock};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// macOS calls its hard limit unlimited, and refuses a soft one above this.
const WHEN_UNLIMITED: u64 = 10_240;

static ORIGINAL: OnceLock<u64> = OnceLock::new();

/// Raises this process's soft limit on open files to the hard limit, and returns the new limit.
///
/// A task holds two to four descriptors, so the usual 1,024 is too few for hundreds of them. Tasks
/// still get the original limit, since a program that uses `select` breaks above it.
pub fn raise_open_file_limit() -> io::Result<u64> {
    ORIGINAL.get_or_init(current);
    let raised = getrlimit(Resource::Nofile).maximum.unwrap_or(WHEN_UNLIMITED).max(current());
    set(raised)?;
    Ok(raised)
}

/// The soft limit that a task starts with: the one that this process had before it raised its own.
pub fn open_file_limit_for_tasks() -> u64 {
    ORIGINAL.get().copied().unwrap_or_else(current)
}

pub(crate) fn current() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

pub(crate) fn set(soft: u64) -> io::Result<()> {
    let limit = Rlimit { current: Some(soft), ..getrlimit(Resource::Nofile) };
    Ok(setrlimit(Resource::Nofile, limit)?)
}
