//! The host's open files: their limit, and those that it inherited.

use std::io;

use tasks_os::open_files;

/// Raises this process's soft limit on open files to the hard limit, and returns the new limit.
///
/// A task holds two to four descriptors, so the usual 1,024 is too few for hundreds of them. Tasks
/// still get the original limit, since a program that uses `select` breaks above it.
pub fn raise_open_file_limit() -> io::Result<u64> {
    open_files::raise_limit()
}

/// The soft limit that a task starts with: the one that this process had before it raised its own.
pub fn open_file_limit_for_tasks() -> u64 {
    open_files::original_limit()
}

/// Keeps the descriptors that this process inherited, above 2, from the programs that it starts.
///
/// Tasks never get them. This is for a host that starts a long-lived process by other means, which
/// would otherwise hold its caller's pipes and locks.
pub fn withhold_inherited_descriptors() {
    open_files::withhold_inherited();
}
