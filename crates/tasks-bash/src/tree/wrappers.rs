//! Telling a sandbox's own processes from the command inside it.
//!
//! A sandbox is often a chain of processes, each waiting for the next. A signal kills one of them
//! outright, and the command dies with it, before its handler can run. So a signal that the command
//! may handle goes to the command alone, and the chain ends by itself when the command has.

use super::table::{self, Member};

/// A word of the command line that we give to a sandbox. The sandbox's processes keep it among
/// their arguments, and the command, once it is executed, does not.
pub(crate) const MARKER: &str = "tasks-sandbox";

/// `members` without the sandbox's processes. One that has no child stays, since its command runs
/// where we cannot see it, as with `docker run`, and only it can pass a signal on.
pub(crate) fn without(members: &[Member]) -> Vec<Member> {
    let is_wrapper = |member: &Member| {
        members.iter().any(|other| other.parent == member.pid)
            && table::read(&format!("/proc/{}/cmdline", member.pid))
                .is_some_and(|line| line.split('\0').any(|word| word == MARKER))
    };
    members.iter().filter(|member| !is_wrapper(member)).cloned().collect()
}
