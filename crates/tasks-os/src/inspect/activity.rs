//! What a tree's processes are doing: do all sleep, and does one wait for the tree's input?

use std::{fs, os::unix::fs::MetadataExt};

use super::{
    HAS_PROCFS, State, procfs,
    syscall::{Blocked, blocked_on},
};
use crate::{ports::is_listening, streams::InputSource, tree::TreeHandle};

/// The device number of `/dev/tty` on Linux.
const DEV_TTY: u64 = 5 << 8;

/// What a tree's processes are doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// One runs, or there is input that none has taken yet.
    Busy,
    /// All sleep, and none waits for the input.
    Idle,
    /// All sleep, and the system does not say what for.
    Unknown,
    /// All sleep, and one reads the input.
    Reads {
        /// Whether any of them listens on a TCP port.
        listens: bool,
    },
    /// All sleep, and one waits for the input among other things.
    Polls {
        /// Whether any of them listens on a TCP port.
        listens: bool,
    },
}

/// Looks once at a tree that takes its input from `source`. Listening sockets are slow to find, so
/// they are sought only if `check_ports`.
pub fn activity(tree: &TreeHandle, source: &InputSource, check_ports: bool) -> Activity {
    let (unread, source) = (source.has_unread(), source.fd());
    let source = source.try_clone_to_owned().and_then(|fd| fs::File::from(fd).metadata());
    let (false, Ok(source)) = (unread, source) else { return Activity::Busy };

    let members = tree.processes();
    if members.iter().any(|member| member.state == State::Busy) {
        return Activity::Busy;
    }
    let (mut reads, mut polls, mut unknown) = (false, false, false);
    for member in members.iter().filter(|member| member.state != State::Ended) {
        let is_source = |fd: &i32| {
            fs::metadata(format!("/proc/{}/fd/{fd}", member.pid)).is_ok_and(|file| {
                (file.dev(), file.ino()) == (source.dev(), source.ino())
                    || file.rdev() == DEV_TTY && member.terminal == source.rdev()
            })
        };
        unknown |= !HAS_PROCFS;
        for thread in procfs::numbered(&format!("/proc/{}/task", member.pid)) {
            let folder = format!("/proc/{}/task/{thread}", member.pid);
            match procfs::stat(&folder).map(|thread| thread.state) {
                Some(State::Sleeping) => {}
                Some(State::Stopped | State::Ended) => continue,
                Some(State::Busy) | None => return Activity::Busy,
            }
            match blocked_on(&folder) {
                Blocked::Not => return Activity::Busy,
                Blocked::Unknown => unknown = true,
                Blocked::Reading(fd) => reads |= is_source(&fd),
                Blocked::Polling(fds) => polls |= fds.iter().any(is_source),
                Blocked::Otherwise => {}
            }
        }
    }
    let listens = (reads || polls) && check_ports && members.iter().any(|it| is_listening(it.pid));
    match (reads, polls, unknown) {
        (true, ..) => Activity::Reads { listens },
        (_, true, _) => Activity::Polls { listens },
        (.., true) => Activity::Unknown,
        _ => Activity::Idle,
    }
}
