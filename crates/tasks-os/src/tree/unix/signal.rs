//! Sending signals. All go through here, so that none can reach init, everyone or ourselves.

use rustix::process::{Pid, kill_process, kill_process_group};

pub(super) use rustix::process::Signal;

use super::sandbox;
use crate::{inspect::Process, signals::NAMES};

/// A signal's name without `SIG`, or its number if it has none.
pub(super) fn name(number: i32) -> String {
    let known = NAMES.iter().find(|(signal, _)| signal.as_raw() == number);
    known.map_or_else(|| number.to_string(), |&(_, name)| name.into())
}

/// The name of the signal with this number, if it ends a process that does not handle it.
pub fn fatal_signal(number: i32) -> Option<&'static str> {
    const HARMLESS: [&str; 8] = ["CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "WINCH"];
    let &(_, name) = NAMES.iter().find(|(signal, _)| signal.as_raw() == number)?;
    Some(name).filter(|name| !HARMLESS.contains(name))
}

/// This system's signal for one of the contract's.
pub(super) fn native(signal: tasks_core::Signal) -> Option<Signal> {
    NAMES.iter().find(|(_, name)| *name == signal.as_str()).map(|&(signal, _)| signal)
}

pub(super) fn process(pid: u32, signal: Signal) {
    if let Some(pid) = target(pid) {
        let _ = kill_process(pid, signal);
    }
}

/// Signals a process group, and says whether that worked.
pub(super) fn group(id: u32, signal: Signal) -> bool {
    id != own_group() && target(id).is_some_and(|id| kill_process_group(id, signal).is_ok())
}

/// Signals each member once, in order. It signals whole groups, so that a child forked meanwhile
/// gets it too. A group lies within one session, and so within the tree.
pub(super) fn all<'a>(members: impl IntoIterator<Item = &'a Process>, signal: Signal) {
    let mut reached = Vec::new();
    for member in members {
        if reached.contains(&member.group) {
            continue;
        }
        if group(member.group, signal) {
            reached.push(member.group);
        } else {
            process(member.pid, signal);
        }
    }
}

/// Asks a tree to end. A sandbox's own processes are spared, so that its command has time to.
pub(super) fn terminate(members: &[Process]) {
    let command = sandbox::without_wrappers(members);
    if command.len() == members.len() {
        return all(members, Signal::TERM);
    }
    // One by one, because the sandbox's processes may share a group with the command.
    command.iter().for_each(|member| process(member.pid, Signal::TERM));
}

/// To `kill`, 0 and -1 mean many processes, and the group 1 means all of them.
fn target(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok().filter(|&id| id > 1)?)
}

/// It is 0 if its leader is outside our pid namespace, which rustix does not allow for.
#[allow(unsafe_code)]
fn own_group() -> u32 {
    // SAFETY: it takes nothing and cannot fail.
    unsafe { libc::getpgrp() }.cast_unsigned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_that_mean_many_processes_are_no_target() {
        assert_eq!([-2, -1, 0, 1].map(i32::cast_unsigned).map(target), [None; 4]);
        assert!(target(2).is_some());
    }

    #[test]
    fn every_signal_of_the_contract_exists_here() {
        for &signal in tasks_core::Signal::ALL {
            assert_eq!(name(native(signal).unwrap().as_raw()), signal.as_str());
        }
    }
}
