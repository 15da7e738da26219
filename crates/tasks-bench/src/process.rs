//! Finding the processes under test, and what they use.

use std::path::Path;

use anyhow::{Context, Result};
use tasks_os::inspect::{Process, Usage, working_folder};

pub(crate) fn usage(pid: u32) -> Result<Usage> {
    Usage::of(pid).with_context(|| format!("cannot measure the process {pid}"))
}

pub(crate) fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

/// A process and its descendants.
pub(crate) fn tree(root: u32) -> Vec<Process> {
    Process::with_descendants(|it| it.pid == root)
}

/// The processes that work in this folder or below it, whoever their parents are.
pub(crate) fn working_in(folder: &Path) -> Vec<Process> {
    let is_there = |it: &Process| working_folder(it.pid).is_some_and(|cwd| cwd.starts_with(folder));
    Process::all().into_iter().filter(is_there).collect()
}
