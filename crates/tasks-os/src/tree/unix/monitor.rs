//! A tree's monitor: it reports the leader's exit, counts the other processes, and stops them.

use std::{
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    time::{Duration, Instant},
};

use super::{
    Scope,
    protocol::{self, Exit, Report},
    signal::{self, Signal},
};
use crate::{
    inspect::{Process, State},
    tree::EXIT_DELAY,
};

/// Without a subreaper the system announces only the leader's exit, so the other processes are
/// polled. The interval doubles from the first of these to the second.
const MIN_INTERVAL: Duration = Duration::from_millis(5);
const MAX_INTERVAL: Duration = Duration::from_secs(5);
/// The longest interval while the host waits for an exit or a stop to be over.
const MAX_INTERVAL_WHILE_AWAITED: Duration = Duration::from_millis(25);

/// What the loop that drives a [`Monitor`] should do next.
pub(super) enum Next {
    /// Advance again when a child or the channel has news, or else after this long.
    Wait(Option<Duration>),
    /// The tree is gone, and the host has been told.
    Done,
}

/// The state of one tree. A supervisor, the spawner or a thread of the host drives it.
pub(super) struct Monitor {
    channel: UnixStream,
    /// Whether the host may still send a stop.
    listening: bool,
    leader: u32,
    /// The leader's exit and when it came, until the host is told.
    exit: Option<(Exit, Instant)>,
    /// How many leftovers the host knows of, once it knows of the exit.
    reported: Option<u32>,
    /// When to kill, once a stop has come.
    kill_at: Option<Instant>,
    /// Whether a monitor before this one may have taken a stop.
    took_over: bool,
    poll_interval: Duration,
}

impl Monitor {
    /// Tells the host that the tree has started.
    pub(super) fn new(channel: UnixStream, scope: Scope) -> Self {
        // macOS ignores the flag that keeps one `send` from waiting.
        let _ = channel.set_nonblocking(true);
        Report::Started(scope).send(channel.as_fd());
        Self {
            channel,
            listening: true,
            leader: scope.leader,
            exit: None,
            reported: None,
            kill_at: None,
            took_over: false,
            poll_interval: MIN_INTERVAL,
        }
    }

    /// As [`new`](Self::new), for a tree whose supervisor was killed.
    pub(super) fn take_over(channel: UnixStream, scope: Scope) -> Self {
        Self { took_over: true, ..Self::new(channel, scope) }
    }

    pub(super) fn leader(&self) -> u32 {
        self.leader
    }

    /// The channel, while a stop may still come on it.
    pub(super) fn stop_channel(&self) -> Option<BorrowedFd<'_>> {
        self.listening.then(|| self.channel.as_fd())
    }

    /// Notes that a process ended with this wait status. Report every exit before each
    /// [`advance`](Self::advance), which reads stops, so that the order of the two is known.
    pub(super) fn reaped(&mut self, pid: u32, status: i32) {
        if pid == self.leader {
            let before_stop = self.kill_at.is_none() && !self.took_over;
            self.exit = Some((Exit { status, before_stop }, Instant::now()));
        }
    }

    /// Notes that the leader is gone, and that another process collected its status.
    pub(super) fn missed_exit(&mut self) {
        self.reported = Some(u32::MAX);
    }

    /// Ends the channel as the host's death does, though a fork of the host may hold it open.
    pub(super) fn hang_up(&self) {
        let _ = self.channel.shutdown(std::net::Shutdown::Read);
    }

    /// Does what is due. `list_members` lists the tree, or gives `None` if it is surely gone.
    pub(super) fn advance(&mut self, list_members: impl FnOnce() -> Option<Vec<Process>>) -> Next {
        let was_stopping = self.kill_at.is_some();
        self.read_stops();
        if self.is_idle() {
            return Next::Wait(None);
        }
        let Some(members) = list_members() else {
            self.report(0);
            return Next::Done;
        };
        let now = Instant::now();
        match (self.kill_at, self.exit) {
            (Some(kill_at), _) if now >= kill_at => {
                signal::all(&members, Signal::KILL);
                // A process may have forked meanwhile. Retries slow down, in case one cannot die.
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
            (None, Some((_, at))) if now < at + EXIT_DELAY => {
                Next::Wait(Some(at + EXIT_DELAY - now))
            }
            (None, _) => {
                let running = members.iter().filter(|member| member.state != State::Ended).count();
                self.report(u32::try_from(running).unwrap_or(u32::MAX).max(1));
                Next::Wait(None)
            }
        }
    }

    /// How long to sleep after [`Next::Wait`] gave `due`, where the tree has to be polled.
    pub(super) fn poll_delay(&mut self, due: Option<Duration>) -> Option<Duration> {
        if self.is_idle() {
            return None;
        }
        let interval = self.poll_interval;
        self.poll_interval = (interval * 2).min(MAX_INTERVAL);
        Some(match due {
            Some(due) if self.listening => due.min(interval).min(MAX_INTERVAL_WHILE_AWAITED),
            _ => due.unwrap_or(interval).min(interval),
        })
    }

    /// Whether the leader runs and no stop has come, so that there is nothing to do.
    fn is_idle(&self) -> bool {
        self.exit.is_none() && self.reported.is_none() && self.kill_at.is_none()
    }

    fn read_stops(&mut self) {
        while let Some(stop) = self.stop_channel().and_then(protocol::receive_stop) {
            let due = Instant::now() + stop.grace;
            self.kill_at = Some(self.kill_at.map_or(due, |earlier| earlier.min(due)));
            self.listening = !stop.last;
        }
    }

    fn report(&mut self, leftovers: u32) {
        match self.exit.take() {
            Some((exit, _)) => Report::Exited { exit, leftovers }.send(self.channel.as_fd()),
            None if self.reported == Some(leftovers) => {}
            None => Report::Leftovers(leftovers).send(self.channel.as_fd()),
        }
        self.reported = Some(leftovers);
    }
}
