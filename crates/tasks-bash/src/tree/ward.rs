//! What every keeper does for its tree: report the leader's exit, count the rest, and stop them.

use std::{
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    time::{Duration, Instant},
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{
    Scope,
    signal::{self, Signal},
    table::Member,
    wire::{self, Report},
};

/// How long the leader's exit is held back for processes that are about to follow it, such as the
/// `tee` of `> >(tee log)`. Those are no leftovers, and their output belongs before the outcome.
const SETTLE: Duration = Duration::from_millis(50);

/// What a keeper should do next.
pub(crate) enum Next {
    /// Advance again when a child or the channel has news, or else after this long.
    Wait(Option<Duration>),
    /// The tree is gone, and the host has been told.
    Done,
}

/// One tree, in its keeper's care.
pub(crate) struct Ward {
    channel: UnixStream,
    listening: bool,
    leader: i32,
    /// The leader's wait status and when it came, until the host is told.
    exit: Option<(i32, Instant)>,
    /// How many leftovers the host knows of, once it knows of the exit.
    told: Option<u32>,
    kill_at: Option<Instant>,
}

impl Ward {
    /// Takes charge, and tells the host.
    pub(crate) fn new(channel: UnixStream, scope: Scope) -> Self {
        Report::Started(scope).send(channel.as_fd());
        Self {
            channel,
            listening: true,
            leader: scope.leader,
            exit: None,
            told: None,
            kill_at: None,
        }
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn leader(&self) -> i32 {
        self.leader
    }

    /// The channel, while an order may still come on it.
    pub(crate) fn orders(&self) -> Option<BorrowedFd<'_>> {
        self.listening.then(|| self.channel.as_fd())
    }

    /// Notes that a child of the keeper ended with this wait status.
    pub(crate) fn reaped(&mut self, pid: i32, status: i32) {
        if pid == self.leader {
            self.exit = Some((status, Instant::now()));
        }
    }

    /// Notes that the leader is gone, and that someone else took its status.
    pub(crate) fn missed_exit(&mut self) {
        self.told = Some(u32::MAX);
    }

    /// Ends the channel as the host's death does, though a fork of the host may hold it open.
    #[cfg(target_os = "linux")]
    pub(crate) fn hang_up(&self) {
        let _ = self.channel.shutdown(std::net::Shutdown::Read);
    }

    /// Does what is due. `census` lists the tree, or gives `None` if it is surely gone.
    pub(crate) fn advance(&mut self, census: impl FnOnce() -> Option<Vec<Member>>) -> Next {
        let was_stopping = self.kill_at.is_some();
        self.take_orders();
        if self.is_quiet() {
            return Next::Wait(None);
        }
        let Some(members) = census() else {
            self.report(0);
            return Next::Done;
        };
        let now = Instant::now();
        match (self.kill_at, self.exit) {
            (Some(kill_at), _) if now >= kill_at => {
                signal::all(&members, Signal::KILL);
                // A process may have forked away meanwhile. One that cannot die is tried ever less.
                Next::Wait(Some((now - kill_at).max(Duration::from_millis(5))))
            }
            (Some(kill_at), _) => {
                if !was_stopping {
                    signal::terminate(&members);
                    // A stopped process sees no TERM until it runs.
                    signal::all(&members, Signal::CONT);
                }
                Next::Wait(Some(kill_at - now))
            }
            (None, Some((_, at))) if now < at + SETTLE => Next::Wait(Some(at + SETTLE - now)),
            (None, _) => {
                let running = members.iter().filter(|member| !member.is_zombie()).count();
                self.report(u32::try_from(running).unwrap_or(u32::MAX).max(1));
                Next::Wait(None)
            }
        }
    }

    /// Whether the leader runs and no stop has come, so that a census would change nothing.
    pub(crate) fn is_quiet(&self) -> bool {
        self.exit.is_none() && self.told.is_none() && self.kill_at.is_none()
    }

    fn take_orders(&mut self) {
        while let Some(stop) = self.orders().and_then(wire::receive_stop) {
            let due = Instant::now() + stop.grace;
            self.kill_at = Some(self.kill_at.map_or(due, |earlier| earlier.min(due)));
            self.listening = !stop.last;
        }
    }

    fn report(&mut self, leftovers: u32) {
        match self.exit.take() {
            Some((status, _)) => Report::Exited { status, leftovers }.send(self.channel.as_fd()),
            None if self.told == Some(leftovers) => {}
            None => Report::Leftovers(leftovers).send(self.channel.as_fd()),
        }
        self.told = Some(leftovers);
    }
}

/// Blocks until one of `fds` is readable or `limit` has passed.
pub(crate) fn sleep<'a>(fds: impl IntoIterator<Item = BorrowedFd<'a>>, limit: Option<Duration>) {
    let readable = |fd| PollFd::from_borrowed_fd(fd, PollFlags::IN);
    let mut fds: Vec<_> = fds.into_iter().map(readable).collect();
    let _ = poll(&mut fds, limit.and_then(|limit| Timespec::try_from(limit).ok()).as_ref());
}

pub(crate) fn is_readable(fd: BorrowedFd<'_>) -> bool {
    let mut fds = [PollFd::from_borrowed_fd(fd, PollFlags::IN)];
    poll(&mut fds, Some(&Timespec::default())) == Ok(1)
}
