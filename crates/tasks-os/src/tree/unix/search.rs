//! Picking a tree's processes out of all processes, where no subreaper keeps them together.
//!
//! A process belongs to the tree if it is in one of the tree's Unix sessions, or if its parent
//! belongs. A daemon has neither sign. Under a supervisor it is still known by a variable that it
//! inherited, the *mark*, or on macOS by the parent that it had.

use std::collections::HashSet;

use crate::inspect::{Process, State, system};

/// How often the table is read again for processes that began while it was being read.
const MAX_ROUNDS: usize = 8;

pub(super) struct Search {
    /// The tree's first session, and those that its members were seen to start.
    sessions: Vec<u32>,
    supervisor: Option<Process>,
}

impl Search {
    pub(super) fn by_session(session: u32) -> Self {
        Self { sessions: vec![session], supervisor: None }
    }

    /// For the tree of this supervisor, which leads its session.
    pub(super) fn under(supervisor: Process) -> Self {
        Self { sessions: vec![supervisor.pid], supervisor: Some(supervisor) }
    }

    /// The variable for the tree's environment. It has a name of its own, so that a tree inside
    /// another one has the marks of both.
    pub(super) fn mark(&self) -> Option<String> {
        self.supervisor.as_ref().map(|it| format!("TASKS_TREE_{}_{}=1", it.pid, it.started))
    }

    /// The tree's processes, without those that have ended.
    pub(super) fn members(&mut self) -> Vec<Process> {
        self.members_with(|_| false)
    }

    /// The same, where `is_descendant` knows of more.
    pub(super) fn members_with(&mut self, is_descendant: impl Fn(u32) -> bool) -> Vec<Process> {
        let mark = self.mark().unwrap_or_default();
        let is_marked = |pid| system::variables(pid).is_some_and(|all| all.contains(&mark));
        self.select(all_processes(), |pid| is_descendant(pid) || is_marked(pid))
    }

    /// The tree's processes in `table`, without those that have ended.
    pub(super) fn select(
        &mut self,
        mut table: Vec<Process>,
        is_daemon: impl Fn(u32) -> bool,
    ) -> Vec<Process> {
        self.add_sessions_of_daemons(&table, is_daemon);
        let mut members: Vec<Process> = Vec::new();
        loop {
            let belongs = |it: &mut Process| {
                self.sessions.contains(&it.session)
                    || members.iter().any(|known| known.pid == it.parent)
            };
            let more: Vec<_> = table.extract_if(.., belongs).collect();
            if more.is_empty() {
                break;
            }
            self.sessions.extend(sessions_of(&more));
            members.extend(more);
        }
        // An empty session's id is free for an unrelated process to take.
        self.sessions = sessions_of(&members);
        let supervisor = self.supervisor.as_ref().map(|it| it.pid);
        members.retain(|it| it.state != State::Ended && Some(it.pid) != supervisor);
        members
    }

    /// A service may pass the mark on, as `open` does to an application. Such a process is in a
    /// session that is older than the tree, and that session must never be taken for the tree's.
    fn add_sessions_of_daemons(&mut self, table: &[Process], is_daemon: impl Fn(u32) -> bool) {
        let start = |it: &Process| it.started.parse::<u64>().unwrap_or(0);
        let Some(began) = self.supervisor.as_ref().map(start) else { return };
        let older: HashSet<_> =
            table.iter().filter(|it| start(it) < began).map(|it| it.session).collect();
        for process in table.iter().filter(|it| it.session > 1 && !older.contains(&it.session)) {
            if !self.sessions.contains(&process.session) && is_daemon(process.pid) {
                self.sessions.push(process.session);
            }
        }
    }
}

/// The session 0 stands for one that the system does not tell.
fn sessions_of(processes: &[Process]) -> Vec<u32> {
    let mut sessions: Vec<_> = processes.iter().map(|it| it.session).filter(|&id| id > 0).collect();
    sessions.dedup();
    sessions
}

/// Every process. One that forks and exits while the table is read must not hide its child.
fn all_processes() -> Vec<Process> {
    let (mut seen, mut table) = (HashSet::new(), Vec::new());
    for _ in 0..MAX_ROUNDS {
        let new: Vec<_> = system::pids().into_iter().filter(|&pid| seen.insert(pid)).collect();
        if new.is_empty() {
            break;
        }
        table.extend(new.into_iter().filter_map(Process::find));
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A process that started in the order of its pid.
    fn member(pid: u32, parent: u32, session: u32) -> Process {
        let own = Process::find(std::process::id()).unwrap();
        Process { pid, parent, session, started: pid.to_string(), ..own }
    }

    fn pids(members: Vec<Process>) -> Vec<u32> {
        members.iter().map(|member| member.pid).collect()
    }

    #[test]
    fn a_session_that_was_seen_is_followed_until_it_is_empty() {
        let mut search = Search::by_session(10);
        let mut select = |table| pids(search.select(table, |_| false));
        let table =
            vec![member(12, 11, 12), member(10, 2, 10), member(11, 10, 10), member(5, 1, 5)];
        assert_eq!(select(table), [10, 11, 12]);
        assert_eq!(select(vec![member(13, 1, 12)]), [13]);
        assert_eq!(select(vec![member(10, 1, 10)]), [0; 0]);
    }

    #[test]
    fn a_mark_counts_only_in_a_session_that_is_younger_than_the_tree() {
        let supervisor = member(10, 2, 10);
        let (daemon, its_child, stranger) =
            (member(13, 1, 12), member(14, 1, 12), member(15, 1, 15));
        let (service, its_job, application) = (member(5, 1, 5), member(16, 5, 5), member(17, 1, 1));
        let table =
            vec![supervisor.clone(), daemon, its_child, stranger, service, its_job, application];
        let members = Search::under(supervisor).select(table, |pid| [13, 16, 17].contains(&pid));
        assert_eq!(pids(members), [13, 14]);
    }
}
