//! Telling a sandbox's own processes from the command inside it.
//!
//! A sandbox is often a chain of processes, each waiting for the next. A signal kills one of them
//! outright, and the command dies with it, before its handler can run. So a signal that the command
//! may handle goes to the command alone, and the chain ends by itself when the command has.

use super::signal::{self, Signal};
use crate::{
    inspect::{Process, command_line},
    tree::SANDBOX_MARKER,
};

/// `members` without the sandbox's processes. One that has no child stays, since its command runs
/// where we cannot see it, as with `docker run`, and only it can pass a signal on.
pub(super) fn without_wrappers(members: &[Process]) -> Vec<Process> {
    let is_wrapper = |member: &Process| {
        members.iter().any(|other| other.parent == member.pid)
            && command_line(member.pid).iter().any(|word| word == SANDBOX_MARKER)
    };
    members.iter().filter(|member| !is_wrapper(member)).cloned().collect()
}

/// Signals the members of a process group, other than the sandbox's own.
pub(super) fn signal_group(members: &[Process], group: u32, signal: Signal) {
    let members = without_wrappers(members);
    // A sandbox may put its command in a session of its own.
    let group = match members.first() {
        Some(first) if members.iter().all(|it| it.group != group) => first.group,
        _ => group,
    };
    for member in members.iter().filter(|member| member.group == group) {
        signal::process(member.pid, signal);
    }
}
