//! Process trees on Linux and macOS.
//!
//! A tree's monitor runs in a supervisor process, or else on a thread of the host. Either way it
//! speaks to the host's [`ProcessTree`] over a socket, the *channel*.

mod command;
#[allow(unsafe_code, reason = "the standard library cannot spawn into a new session")]
mod fork;
mod handle;
mod members;
mod monitor;
mod monitor_thread;
mod protocol;
mod sandbox;
mod search;
mod signal;
#[allow(unsafe_code, reason = "the standard library cannot spawn into a new session")]
mod spawn;
pub(super) mod subtree;
mod supervisor;

use std::{io, os::fd::AsFd, path::Path, time::Duration};

pub(super) use command::{LIMIT_ERRORS, NO_PROGRAM_ERRORS, TOO_LONG_ERRORS, search_path};
pub use command::{program_in, sandbox_shell};
pub use handle::TreeHandle;
use members::Scope;
use protocol::{Exit, Report};
pub use signal::fatal_signal;
pub(super) use supervisor::serve_if_asked;
use tasks_core::{Outcome, Result};
use tokio::net::UnixStream;

use super::{Command, cannot_start};
use crate::{
    blocking,
    inspect::Process,
    streams::{ChildStreams, OutputReader},
};

/// A running process and its descendants. Dropping it kills them.
#[derive(Debug)]
pub struct ProcessTree {
    handle: TreeHandle,
    /// Bytes from the channel that have yet to be decoded.
    received: Vec<u8>,
    exit: Option<Exit>,
    leftovers: u32,
}

impl ProcessTree {
    /// Starts `command`, under a supervisor if a [`supervisor_program`](super::supervisor_program) is given.
    pub async fn start(
        supervisor: Option<&Path>,
        command: Command,
        streams: ChildStreams,
    ) -> Result<Self> {
        command.check_texts()?;
        let (file, sandboxed) = (command.file.clone(), command.sandboxed);
        let failure = |error| cannot_start(&file.to_string_lossy(), &error);
        let ChildStreams { stdio, terminal } = streams;
        let channel = match supervisor {
            Some(program) => supervisor::start(program, command.pack(), stdio).await,
            None => monitor_thread::start(command, stdio),
        };
        let (channel, mut received) = (channel.map_err(failure)?, Vec::new());
        match receive(&channel, &mut received).await {
            Some(Report::Started(scope)) => {
                let handle = TreeHandle::new(channel, scope, terminal, sandboxed);
                Ok(Self { handle, received, exit: None, leftovers: 0 })
            }
            Some(Report::Failed { errno }) => Err(failure(io::Error::from_raw_os_error(errno))),
            _ => Err(failure(io::Error::other("its supervisor was killed; retry"))),
        }
    }

    /// The leader's process id.
    pub fn id(&self) -> u32 {
        self.handle.scope().leader
    }

    /// A way to signal, stop and inspect the tree while another future waits on it.
    pub fn handle(&self) -> TreeHandle {
        self.handle.clone()
    }

    /// Whether the leader has exited.
    pub fn has_exited(&self) -> bool {
        self.exit.is_some()
    }

    /// Whether the leader is known to have exited before any stop reached the monitor. The monitor
    /// decides that, so it holds however late the host hears of the exit.
    pub fn exited_before_stop(&self) -> bool {
        self.exit.is_some_and(|exit| exit.before_stop)
    }

    /// How the leader ended, and how many processes outlive it.
    pub fn outcome(&self) -> Outcome {
        let mut outcome = match self.exit.map(|exit| exit.status) {
            Some(status) => outcome_of(status),
            None if self.handle.is_gone() => Outcome::failure("its supervisor was killed"),
            None => Outcome::stopped(),
        };
        outcome.leftovers = self.leftovers;
        outcome
    }

    /// Waits until the leader exits or the number of processes that outlive it changes, and says
    /// whether any process still runs. Cancel-safe.
    pub async fn changed(&mut self) -> bool {
        while !self.handle.is_gone() {
            self.leftovers = match receive(self.handle.channel(), &mut self.received).await {
                // The spawner took over from a supervisor that was killed.
                Some(Report::Started(scope)) => {
                    self.handle.set_scope(scope);
                    continue;
                }
                Some(Report::Exited { exit, leftovers }) => {
                    self.exit = Some(exit);
                    leftovers
                }
                Some(Report::Leftovers(count)) => count,
                // The monitor is gone, and nothing could stop the tree later.
                Some(Report::Failed { .. }) | None => {
                    self.handle.set_scope(Scope { supervised: false, ..self.handle.scope() });
                    self.handle.kill().await;
                    0
                }
            };
            if self.leftovers > 0 {
                return true;
            }
            self.handle.set_gone();
        }
        false
    }

    /// Names the processes that escaped a stop. That can happen only without a supervisor, and
    /// such a process is found only on Linux, if it still holds the tree's output open.
    pub async fn escaped(&self, output: &OutputReader) -> Vec<String> {
        let pipe = output.open_pipe().filter(|_| !self.handle.scope().supervised);
        let Some(pipe) = pipe else { return Vec::new() };
        let holders = blocking::run(move || members::holders(pipe)).await.unwrap_or_default();
        holders.iter().map(Process::describe).collect()
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        if self.handle.is_gone() {
            return;
        }
        let scope = self.handle.scope();
        protocol::send_stop(self.handle.channel().as_fd(), Duration::ZERO);
        // A monitor thread gets no time to act on that if the host is about to exit.
        if !scope.supervised && self.exit.is_none() {
            signal::group(scope.leader, signal::Signal::KILL);
        }
    }
}

/// What the status that `wait` gave says.
fn outcome_of(status: i32) -> Outcome {
    match libc::WIFEXITED(status) {
        true => Outcome::exited(libc::WEXITSTATUS(status)),
        false => Outcome::signalled(signal::name(libc::WTERMSIG(status))),
    }
}

/// The monitor's next report, or `None` if the monitor is gone. Cancel-safe.
async fn receive(channel: &UnixStream, received: &mut Vec<u8>) -> Option<Report> {
    loop {
        if let Some(report) = Report::take(received) {
            return Some(report);
        }
        channel.readable().await.ok()?;
        match channel.try_read_buf(received) {
            Ok(1..) => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            _ => return None,
        }
    }
}
