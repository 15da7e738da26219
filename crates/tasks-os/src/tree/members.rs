//! Finding the processes that belong to a tree.

use std::{collections::HashSet, path::Path};

use crate::inspect::{
    Process, State,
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
        if self.supervised {
            descendants(self.session, |_| false)
        } else {
            Sessions::new(self.session).select(Process::all())
        }
    }
}

/// The other processes that hold a pipe open.
pub(super) fn holders(pipe: u64) -> Vec<Process> {
    // A child of the host holds all its descriptors until it executes.
    let own = std::process::id();
    let others = Process::all().into_iter().filter(|it| it.pid != own && it.parent != own);
    others.filter(|it| open_inodes(it.pid, "pipe").contains(&pipe)).collect()
}

/// The descendants of `root`, parents first, without the branches that `skip` names.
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

/// The Unix sessions of one tree: its first, and those that its members were seen to start.
pub(super) struct Sessions(Vec<u32>);

impl Sessions {
    pub(super) fn new(first: u32) -> Self {
        Self(vec![first])
    }

    /// The tree's processes in `table`, without those that have ended.
    pub(super) fn select(&mut self, mut table: Vec<Process>) -> Vec<Process> {
        let mut members: Vec<Process> = Vec::new();
        loop {
            let belongs = |it: &mut Process| {
                self.0.contains(&it.session) || members.iter().any(|known| known.pid == it.parent)
            };
            let more: Vec<_> = table.extract_if(.., belongs).collect();
            if more.is_empty() {
                break;
            }
            self.0.extend(more.iter().map(|member| member.session));
            self.0.dedup();
            members.extend(more);
        }
        // An empty session's id is free for an unrelated process to take.
        self.0 = members.iter().map(|member| member.session).collect();
        self.0.dedup();
        members.retain(|member| member.state != State::Ended);
        members
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(pid: u32, parent: u32, session: u32) -> Process {
        Process { pid, parent, session, ..Process::find(std::process::id()).unwrap() }
    }

    fn pids(members: Vec<Process>) -> Vec<u32> {
        members.iter().map(|member| member.pid).collect()
    }

    #[test]
    fn a_session_that_was_seen_is_followed_until_it_is_empty() {
        let mut sessions = Sessions::new(10);
        let table =
            vec![member(12, 11, 12), member(10, 2, 10), member(11, 10, 10), member(5, 1, 5)];
        assert_eq!(pids(sessions.select(table)), [10, 11, 12]);
        assert_eq!(pids(sessions.select(vec![member(13, 1, 12)])), [13]);
        assert_eq!(pids(sessions.select(vec![member(10, 1, 10)])), [0; 0]);
    }
}
