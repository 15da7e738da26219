//! Telling which process is which. Nothing here signals one.

use std::{iter, path::PathBuf};

use serde::{Deserialize, Serialize};
use tasks_os::{
    inspect::{self, State},
    shell::program_name,
};

const MAX_ANCESTORS: usize = 64;

/// A process. The start time tells it from a later one with the same pid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Process {
    pub(crate) pid: u32,
    pub(crate) started: String,
}

impl Process {
    pub(crate) fn own() -> Option<Self> {
        Some(look_up(std::process::id())?.0)
    }

    /// The processes above this one, nearest first.
    pub(crate) fn ancestors() -> impl Iterator<Item = Self> {
        iter::successors(look_up(std::process::id()), |&(_, parent)| look_up(parent))
            .map(|(process, _)| process)
            .skip(1)
            .take(MAX_ANCESTORS)
    }

    pub(crate) fn is_running(&self) -> bool {
        look_up(self.pid).is_some_and(|(now, _)| now == *self)
    }

    /// Whether it is the program of this name, run by itself or by an interpreter such as node.
    pub(crate) fn runs(&self, name: &str) -> bool {
        let mut words = inspect::command_line(self.pid)
            .into_iter()
            .filter(|word| !word.starts_with('-'))
            .take(2);
        words.any(|word| program_name(word.as_ref()) == name)
    }

    /// Its command line, without the program.
    pub(crate) fn arguments(&self) -> Vec<String> {
        inspect::command_line(self.pid).into_iter().skip(1).collect()
    }

    /// The file that it runs, where the system tells.
    pub(crate) fn program(&self) -> Option<PathBuf> {
        inspect::executable(self.pid)
    }
}

/// The process that runs as `pid`, and its parent's pid.
fn look_up(pid: u32) -> Option<(Process, u32)> {
    let found = inspect::Process::find(pid).filter(|it| it.state != State::Ended)?;
    Some((Process { pid, started: found.started }, found.parent))
}

#[cfg(test)]
impl Process {
    pub(crate) fn fake(pid: u32) -> Self {
        Self { pid, started: "never".into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_pid_is_another_process() {
        let own = Process::own().unwrap();
        assert!(own.is_running());
        assert!(!Process::fake(own.pid).is_running());
    }
}
