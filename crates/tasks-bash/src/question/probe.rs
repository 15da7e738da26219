//! One look at a task's processes: do all sleep, and does one wait for the task's input? It blocks.

use std::{fs, os::fd::BorrowedFd, os::unix::fs::MetadataExt};

use rustix::{io::ioctl_fionread, termios::isatty};

use super::{
    blocked::{self, Blocked},
    verdict::Sight,
};
use crate::tree::{
    Scope,
    table::{self, Member},
    ward::is_readable,
};

/// The device number of `/dev/tty` on Linux.
const DEV_TTY: u64 = 5 << 8;

/// `source` is the task's terminal or stdin pipe. Listening sockets are slow to find, so they are
/// only sought if `ports_matter`.
pub(super) fn look(scope: Scope, source: BorrowedFd<'_>, ports_matter: bool) -> Sight {
    // Input reaches a terminal's reader a moment after it is written. A poll waits for that.
    let unread =
        if isatty(source) { is_readable(source) } else { ioctl_fionread(source).unwrap_or(0) > 0 };
    let source = source.try_clone_to_owned().and_then(|fd| fs::File::from(fd).metadata());
    let (false, Ok(source)) = (unread, source) else { return Sight::Busy };

    let members = scope.members();
    if members.iter().any(is_busy) {
        return Sight::Busy;
    }
    let (mut reads, mut polls, mut hidden) = (false, false, false);
    for member in members.iter().filter(|member| !member.is_zombie()) {
        let is_source = |fd: &i32| {
            fs::metadata(format!("/proc/{}/fd/{fd}", member.pid)).is_ok_and(|file| {
                (file.dev(), file.ino()) == (source.dev(), source.ino())
                    || file.rdev() == DEV_TTY && member.terminal == source.rdev()
            })
        };
        hidden |= cfg!(not(target_os = "linux"));
        for thread in table::numbered(&format!("/proc/{}/task", member.pid)) {
            let folder = format!("/proc/{}/task/{thread}", member.pid);
            match Member::read(&folder) {
                Some(thread) if thread.state == 'S' => {}
                Some(thread) if !is_busy(&thread) => continue,
                _ => return Sight::Busy,
            }
            match blocked::on(&folder) {
                Blocked::Not => return Sight::Busy,
                Blocked::Unknown => hidden = true,
                Blocked::Reading(fd) => reads |= is_source(&fd),
                Blocked::Polling(fds) => polls |= fds.iter().any(is_source),
                Blocked::Otherwise => {}
            }
        }
    }
    let listens = (reads || polls) && ports_matter && members.iter().any(listens);
    match (reads, polls, hidden) {
        (true, ..) => Sight::Reads { listens },
        (_, true, _) => Sight::Polls { listens },
        (.., true) => Sight::Hidden,
        _ => Sight::Idle,
    }
}

fn is_busy(member: &Member) -> bool {
    matches!(member.state, 'R' | 'D' | 'U')
}

/// Whether the process has a listening TCP socket.
fn listens(member: &Member) -> bool {
    const LISTEN: &str = "0A";
    let sockets = table::open_inodes(member.pid, "socket");
    let listed = |name: &str| {
        let listing = table::read(&format!("/proc/{}/net/{name}", member.pid)).unwrap_or_default();
        listing.lines().any(|line| {
            let mut fields = line.split_whitespace();
            fields.nth(3) == Some(LISTEN)
                && fields
                    .nth(5)
                    .and_then(|it| it.parse().ok())
                    .is_some_and(|it| sockets.contains(&it))
        })
    };
    !sockets.is_empty() && (listed("tcp") || listed("tcp6"))
}
