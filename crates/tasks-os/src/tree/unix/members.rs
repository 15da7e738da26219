//! Finding the processes that belong to a tree.

use std::{collections::HashSet, path::Path};

use super::search::Search;
use crate::inspect::{
    Process,
    procfs::{numbered, open_inodes, read},
};

/// The ids by which a tree's processes are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Scope {
    /// Whether the leader of the session is a living supervisor.
    pub(super) supervised: bool,
    pub(super) session: u32,
    /// The process that was started, which leads a process group.
    pub(super) leader: u32,
}

impl Scope {
    pub(super) fn members(self) -> Vec<Process> {
        if self.supervised && crate::uses_linux() {
            return descendants(self.session, |_| false);
        }
        let supervisor = Process::find(self.session).filter(|_| self.supervised);
        supervisor.map_or_else(|| Search::by_session(self.session), Search::under).members()
    }
}

/// The other processes that hold a pipe open.
pub(super) fn holders(pipe: u64) -> Vec<Process> {
    // A child of the host holds all its descriptors until it executes.
    let own = std::process::id();
    let others = Process::all().into_iter().filter(|it| it.pid != own && it.parent != own);
    others.filter(|it| open_inodes(it.pid, "pipe").contains(&pipe)).collect()
}

/// The descendants of `root` on Linux, parents first, without the branches that `skip` names.
pub(super) fn descendants(root: u32, skip: impl Fn(u32) -> bool) -> Vec<Process> {
    // Not every kernel is built to list a thread's children.
    let table = (!Path::new("/proc/thread-self/children").exists()).then(Process::all);
    let children = |parent: u32| -> Vec<u32> {
        if let Some(table) = &table {
            return table.iter().filter(|it| it.parent == parent).map(|it| it.pid).collect();
        }
        let threads = numbered(&format!("/proc/{parent}/task"));
        let lists = threads.filter_map(|id| read(&format!("/proc/{parent}/task/{id}/children")));
        lists.collect::<String>().split(' ').filter_map(|pid| pid.parse().ok()).collect()
    };
    let (mut found, mut seen, mut parents) = (Vec::new(), HashSet::new(), vec![root]);
    while let Some(parent) = parents.pop() {
        for pid in children(parent).into_iter().filter(|&pid| !skip(pid) && seen.insert(pid)) {
            // If its parent differs now, the pid may have gone to an unrelated process.
            let ours = |it: &Process| it.parent == parent || it.parent == root;
            if let Some(member) = Process::find(pid).filter(ours) {
                found.push(member);
                parents.push(pid);
            }
        }
    }
    found
}
