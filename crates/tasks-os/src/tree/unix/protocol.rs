//! What crosses a tree's channel: reports from its monitor, and stops from the host.
//!
//! Messages are a few bytes of fixed size, so a socket takes each whole or not at all. The monitor
//! may belong to another release than the host: a change that an older reader would misread needs
//! a new version of the supervisor's protocol.

use std::{os::fd::BorrowedFd, time::Duration};

use rustix::{
    io::Errno,
    net::{RecvFlags, SendFlags, recv, send},
};

use super::Scope;

#[cfg(target_os = "linux")]
const WITHOUT_WAITING: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);
#[cfg(not(target_os = "linux"))]
const WITHOUT_WAITING: SendFlags = SendFlags::DONTWAIT;

/// The grace period of a tree whose host has died.
const GRACE_WITHOUT_HOST: Duration = Duration::from_secs(1);

/// Carries [`Exit::before_stop`] above the 16 bits of a wait status. Release 1 never sets this
/// bit, and ignores it.
const BEFORE_STOP: u32 = 1 << 16;

/// How a tree's leader ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Exit {
    /// Its wait status.
    pub(super) status: i32,
    /// Whether the monitor knows that no stop had come by then.
    pub(super) before_stop: bool,
}

/// What a monitor tells the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Report {
    Started(Scope),
    Failed { errno: i32 },
    Exited { exit: Exit, leftovers: u32 },
    Leftovers(u32),
}

impl Report {
    /// Sends it, unless the host is far behind: a monitor must stay free to kill. Only a count of
    /// leftovers comes late enough to be lost that way.
    pub(super) fn send(self, channel: BorrowedFd<'_>) {
        let _ = send(channel, self.words().map(u32::to_ne_bytes).as_flattened(), WITHOUT_WAITING);
    }

    fn words(self) -> [u32; 3] {
        match self {
            Self::Started(scope) => [scope.supervised.into(), scope.session, scope.leader],
            Self::Failed { errno } => [2, errno.cast_unsigned(), 0],
            Self::Exited { exit, leftovers } => {
                let flag = if exit.before_stop { BEFORE_STOP } else { 0 };
                [3, exit.status.cast_unsigned() | flag, leftovers]
            }
            Self::Leftovers(count) => [4, count, 0],
        }
    }

    /// Removes the first report from `bytes`, if it is all there.
    pub(super) fn take(bytes: &mut Vec<u8>) -> Option<Self> {
        let words: [[u8; 4]; 3] = *bytes.as_chunks().0.first_chunk()?;
        bytes.drain(..size_of_val(&words));
        Some(match words.map(u32::from_ne_bytes) {
            [tag @ (0 | 1), session, leader] => {
                Self::Started(Scope { supervised: tag == 1, session, leader })
            }
            [3, word, leftovers] => {
                let status = (word & !BEFORE_STOP).cast_signed();
                let exit = Exit { status, before_stop: word & BEFORE_STOP != 0 };
                Self::Exited { exit, leftovers }
            }
            [4, count, _] => Self::Leftovers(count),
            [_, errno, _] => Self::Failed { errno: errno.cast_signed() },
        })
    }
}

pub(super) fn send_stop(channel: BorrowedFd<'_>, grace: Duration) {
    let millis = u32::try_from(grace.as_millis()).unwrap_or(u32::MAX);
    let _ = send(channel, &millis.to_ne_bytes(), WITHOUT_WAITING);
}

/// An order to stop a tree.
pub(super) struct Stop {
    pub(super) grace: Duration,
    /// Whether the channel has ended, which means that the host is dead.
    pub(super) last: bool,
}

pub(super) fn receive_stop(channel: BorrowedFd<'_>) -> Option<Stop> {
    let mut millis = [0; 4];
    match recv(channel, &mut millis, RecvFlags::DONTWAIT) {
        Ok((4, _)) => Some(Stop {
            grace: Duration::from_millis(u32::from_ne_bytes(millis).into()),
            last: false,
        }),
        Err(Errno::AGAIN | Errno::INTR) => None,
        _ => Some(Stop { grace: GRACE_WITHOUT_HOST, last: true }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exited(status: i32, before_stop: bool) -> Report {
        Report::Exited { exit: Exit { status, before_stop }, leftovers: 2 }
    }

    #[test]
    fn reports_keep_the_form_of_version_1() {
        for (report, words) in [
            (Report::Started(Scope { supervised: true, session: 7, leader: 8 }), [1, 7, 8]),
            (Report::Started(Scope { supervised: false, session: 7, leader: 8 }), [0, 7, 8]),
            (Report::Failed { errno: 13 }, [2, 13, 0]),
            (exited(0x500, false), [3, 0x500, 2]),
            (exited(0x500, true), [3, 0x1_0500, 2]),
            (Report::Leftovers(9), [4, 9, 0]),
        ] {
            assert_eq!(report.words(), words);
            assert_eq!(Report::take(&mut words.map(u32::to_ne_bytes).concat()), Some(report));
        }
    }

    #[test]
    fn release_1_reads_the_same_outcome_from_an_exit_before_a_stop() {
        let read = |it| (libc::WIFEXITED(it), libc::WEXITSTATUS(it), libc::WTERMSIG(it));
        for status in 0..=0xffff {
            assert_eq!(read(exited(status, true).words()[1].cast_signed()), read(status));
        }
    }
}
