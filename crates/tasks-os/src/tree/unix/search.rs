//! Picking a tree's processes out of all processes, where no subreaper keeps them together.
//!
//! A process belongs to the tree if it is in one of the tree's Unix sessions, or if its parent
//! belongs. A daemon has neither sign. Under a supervisor it is still known by a variable that it
//! inherited, the *mark*, or on macOS by the parent that it had.

use std::collections::{HashMap, HashSet};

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
        self.supervisor.as_ref().map(|it| format!("{}=1", mark_name(it)))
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

    /// A task can hand its mark to a process that is not its own, as `open` does to an application,
    /// and that one to the user's terminals in it. So a session counts only if it is younger than
    /// the tree, and none of its processes has a parent outside it but `init`.
    fn add_sessions_of_daemons(&mut self, table: &[Process], is_daemon: impl Fn(u32) -> bool) {
        let start = |it: &Process| it.started.parse::<u64>().unwrap_or(0);
        let Some(began) = self.supervisor.as_ref().map(start) else { return };
        let by_pid: HashMap<_, _> = table.iter().map(|it| (it.pid, it)).collect();
        // On Linux, an older subreaper may take the place of `init`.
        let takes_orphans =
            |it: &Process| it.pid == 1 || cfg!(target_os = "linux") && start(it) < began;
        let is_foreign = |it: &&Process| {
            let is_outside =
                |parent: &&Process| parent.session != it.session && !takes_orphans(parent);
            start(it) < began || by_pid.get(&it.parent).is_some_and(is_outside)
        };
        let foreign: HashSet<_> = table.iter().filter(is_foreign).map(|it| it.session).collect();
        for process in table.iter().filter(|it| it.session > 1 && !foreign.contains(&it.session)) {
            if !self.sessions.contains(&process.session) && is_daemon(process.pid) {
                self.sessions.push(process.session);
            }
        }
    }
}

/// The name of the variable that marks the descendants of this process.
pub(super) fn mark_name(root: &Process) -> String {
    format!("TASKS_TREE_{}_{}", root.pid, root.started)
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
    fn a_mark_counts_only_in_a_young_session_of_orphans() {
        let supervisor = member(10, 2, 10);
        let daemon_and_child = [member(13, 1, 12), member(14, 13, 12)];
        let stranger = [member(15, 1, 15)];
        let service_and_job = [member(5, 1, 5), member(16, 5, 5)];
        let application_terminal_and_job =
            [member(17, 1, 1), member(18, 17, 18), member(19, 1, 18)];
        let table = [
            &[supervisor.clone()][..],
            &daemon_and_child,
            &stranger,
            &service_and_job,
            &application_terminal_and_job,
        ];
        let is_marked = |pid| pid == 13 || pid >= 16;
        assert_eq!(pids(Search::under(supervisor).select(table.concat(), is_marked)), [13, 14]);
    }
}
