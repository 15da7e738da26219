//! What crosses a tree's channel: reports from its keeper, and stops from the host.
//!
//! Messages are a few bytes of fixed size, so a socket takes each whole or not at all.

use std::{os::fd::BorrowedFd, time::Duration};

use rustix::{
    io::Errno,
    net::{RecvFlags, SendFlags, recv, send},
};

use super::Scope;

#[cfg(target_os = "linux")]
const AT_ONCE: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);
#[cfg(not(target_os = "linux"))]
const AT_ONCE: SendFlags = SendFlags::DONTWAIT;

/// The grace period of a tree whose host has died.
const HOST_GONE: Duration = Duration::from_secs(1);

/// What a keeper tells the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Report {
    Started(Scope),
    Failed {
        errno: i32,
    },
    /// The leader ended with this wait status.
    Exited {
        status: i32,
        leftovers: u32,
    },
    Leftovers(u32),
}

impl Report {
    /// Sends it, unless the host is far behind: a keeper must stay free to kill. Only a count of
    /// leftovers comes late enough to be lost that way.
    pub(crate) fn send(self, channel: BorrowedFd<'_>) {
        let words = match self {
            Self::Started(scope) => [scope.supervised.into(), scope.session, scope.leader],
            Self::Failed { errno } => [2, errno, 0],
            Self::Exited { status, leftovers } => [3, status, leftovers.cast_signed()],
            Self::Leftovers(count) => [4, count.cast_signed(), 0],
        };
        let _ = send(channel, words.map(i32::to_ne_bytes).as_flattened(), AT_ONCE);
    }

    /// Removes the first report from `bytes`, if it is all there.
    pub(crate) fn take(bytes: &mut Vec<u8>) -> Option<Self> {
        let words: [[u8; 4]; 3] = *bytes.as_chunks().0.first_chunk()?;
        bytes.drain(..size_of_val(&words));
        Some(match words.map(i32::from_ne_bytes) {
            [tag @ (0 | 1), session, leader] => {
                Self::Started(Scope { supervised: tag == 1, session, leader })
            }
            [3, status, count] => Self::Exited { status, leftovers: count.cast_unsigned() },
            [4, count, _] => Self::Leftovers(count.cast_unsigned()),
            [_, errno, _] => Self::Failed { errno },
        })
    }
}

pub(crate) fn send_stop(channel: BorrowedFd<'_>, grace: Duration) {
    let millis = u32::try_from(grace.as_millis()).unwrap_or(u32::MAX);
    let _ = send(channel, &millis.to_ne_bytes(), AT_ONCE);
}

/// An order to stop a tree.
pub(crate) struct Stop {
    pub(crate) grace: Duration,
    /// Whether the channel has ended, which is what a dead host says.
    pub(crate) last: bool,
}

pub(crate) fn receive_stop(channel: BorrowedFd<'_>) -> Option<Stop> {
    let mut millis = [0; 4];
    match recv(channel, &mut millis, RecvFlags::DONTWAIT) {
        Ok((4, _)) => Some(Stop {
            grace: Duration::from_millis(u32::from_ne_bytes(millis).into()),
            last: false,
        }),
        Err(Errno::AGAIN | Errno::INTR) => None,
        _ => Some(Stop { grace: HOST_GONE, last: true }),
    }
}
