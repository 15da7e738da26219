//! What `/proc` says about a process.

use std::{fs, path::Path};

use anyhow::{Context, Result};

/// A field of `/proc/PID/status` or `smaps_rollup`: a count, or a size in KiB.
pub(crate) fn field(pid: u32, file: &str, name: &str) -> Result<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}"))?;
    let line = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    Ok(line.and_then(|it| it.split_whitespace().next()).context("no such field")?.parse()?)
}

pub(crate) fn mebibytes(pid: u32, name: &str) -> Result<f64> {
    Ok(field(pid, "status", name)? / 1024.0)
}

/// One row of the process table.
#[derive(Clone, Debug)]
pub(crate) struct Process {
    pub(crate) pid: u32,
    pub(crate) name: String,
    pub(crate) is_zombie: bool,
    parent: u32,
}

impl Process {
    fn read(pid: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let parent = rest.split(' ').nth(1)?.parse().ok()?;
        Some(Self { pid, name: name.to_owned(), is_zombie: rest.starts_with('Z'), parent })
    }

    /// The time that its live threads have spent on a CPU.
    pub(crate) fn cpu_seconds(&self) -> f64 {
        let threads =
            fs::read_dir(format!("/proc/{}/task", self.pid)).into_iter().flatten().flatten();
        let stats = threads.flat_map(|thread| fs::read_to_string(thread.path().join("schedstat")));
        stats.filter_map(|it| it.split(' ').next()?.parse::<f64>().ok()).sum::<f64>() / 1e9
    }
}

fn table() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Process::read(entry.file_name().to_str()?.parse().ok()?)).collect()
}

/// A process and its descendants.
pub(crate) fn family(root: u32) -> Vec<Process> {
    let all = table();
    let mut family: Vec<_> = all.iter().filter(|it| it.pid == root).cloned().collect();
    let mut next = 0;
    while let Some(parent) = family.get(next).map(|it| it.pid) {
        family.extend(all.iter().filter(|it| it.parent == parent).cloned());
        next += 1;
    }
    family
}

/// The processes whose working folder this is, whoever their parents are.
pub(crate) fn working_in(folder: &Path) -> Vec<Process> {
    let is_there = |it: &Process| {
        fs::read_link(format!("/proc/{}/cwd", it.pid)).is_ok_and(|cwd| cwd == folder)
    };
    table().into_iter().filter(is_there).collect()
}
