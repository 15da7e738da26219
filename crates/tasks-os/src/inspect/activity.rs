//! What a tree's processes are doing: do all sleep, and does one wait for the tree's input?

use std::{fs, os::unix::fs::MetadataExt};

use super::{
    Activity, Process, State,
    guess::guess,
    procfs,
    syscall::{Blocked, blocked_on},
};
use crate::{ports::listening, streams::InputSource, tree::TreeHandle};

/// The device number of `/dev/tty` on Linux.
const DEV_TTY: u64 = 5 << 8;

/// Looks once at a tree that takes its input from `source`. Listening sockets are slow to find, so
/// they are sought only if `check_ports`.
pub fn activity(tree: &TreeHandle, source: &InputSource, check_ports: bool) -> Activity {
    let (unread, takes_keys) = (source.has_unread(), source.takes_keys());
    let source = source.fd().try_clone_to_owned().and_then(|fd| fs::File::from(fd).metadata());
    let (false, Ok(source)) = (unread, source) else { return Activity::Busy };

    let members = tree.processes();
    if members.iter().any(|member| member.state == State::Busy) {
        return Activity::Busy;
    }
    if !crate::uses_linux() {
        return guess(&members, |_| takes_keys, check_ports);
    }
    let (mut reads, mut polls, mut unknown) = (false, false, false);
    for member in members.iter().filter(|member| member.state != State::Ended) {
        let is_source = |fd: &i32| {
            fs::metadata(format!("/proc/{}/fd/{fd}", member.pid)).is_ok_and(|file| {
                (file.dev(), file.ino()) == (source.dev(), source.ino())
                    || file.rdev() == DEV_TTY && member.terminal == source.rdev()
            })
        };
        for thread in procfs::numbered(&format!("/proc/{}/task", member.pid)) {
            let folder = format!("/proc/{}/task/{thread}", member.pid);
            match Process::find(thread).map(|thread| thread.state) {
                Some(State::Sleeping) => {}
                Some(State::Stopped | State::Ended) => continue,
                Some(State::Busy) | None => return Activity::Busy,
            }
            match blocked_on(&folder) {
                Blocked::Not => return Activity::Busy,
                Blocked::Unknown => unknown = true,
                Blocked::Reading(fd) => reads |= is_source(&fd),
                Blocked::Polling { to_read, .. } => polls |= to_read.iter().any(is_source),
                _ => {}
            }
        }
    }
    let listens = (reads || polls) && check_ports && !listening(&members).is_empty();
    match (reads, polls, unknown) {
        (true, ..) => Activity::Reads { listens },
        (_, true, _) => Activity::Polls { listens },
        (.., true) => Activity::Unknown,
        _ => Activity::Idle,
    }
}
