//! Starting a process, and keeping hold of it and all its descendants.
//!
//! Every tree has a *monitor*, which reports the exit of its first process, the *leader*, and
//! carries out stops. The monitor runs in a supervisor process, or else on a thread of the host.
//! Either way it speaks to the host's [`ProcessTree`] over a socket, the *channel*.

mod command;
mod handle;
mod members;
mod monitor;
mod monitor_thread;
mod protocol;
mod sandbox;
mod signal;
#[allow(unsafe_code, reason = "the standard library cannot spawn into a new session")]
mod spawn;
#[cfg(target_os = "linux")]
mod supervisor;

use std::{
    io,
    os::fd::AsFd,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use tasks_core::{Outcome, Result};
use tokio::net::UnixStream;

pub use command::{Command, cannot_start, find_program};
pub use handle::TreeHandle;
use members::Scope;
use protocol::{Exit, Report};
pub use sandbox::SANDBOX_MARKER;
pub use signal::{can_send, fatal_signal};

use crate::{
    blocking,
    inspect::Process,
    streams::{ChildStreams, OutputReader},
};

static CAN_SUPERVISE: AtomicBool = AtomicBool::new(false);

/// Lets this program be the supervisor of its own trees. It never returns in a copy of the program
/// that was started for that purpose, so call it before any thread is started.
pub fn init_supervisor() {
    #[cfg(target_os = "linux")]
    supervisor::serve_if_asked();
    CAN_SUPERVISE.store(true, Ordering::Relaxed);
}

/// The program that supervises trees: `helper`, or else this one after [`init_supervisor`].
pub fn supervisor_program(helper: Option<&Path>) -> Option<&Path> {
    let own = Path::new(crate::daemon::OWN_PROGRAM);
    let program = helper.or(CAN_SUPERVISE.load(Ordering::Relaxed).then_some(own));
    program.filter(|_| cfg!(target_os = "linux"))
}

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
    /// Starts `command`, under a supervisor if a [`supervisor_program`] is given.
    pub async fn start(
        supervisor: Option<&Path>,
        command: Command,
        streams: ChildStreams,
    ) -> Result<Self> {
        let (file, sandboxed) = (command.file.clone(), command.sandboxed);
        let failure = |error| cannot_start(&file.to_string_lossy(), &error);
        let ChildStreams { stdio, terminal } = streams;
        let channel = match supervisor {
            #[cfg(target_os = "linux")]
            Some(program) => supervisor::start(program, command.pack()?, stdio).await,
            _ => monitor_thread::start(command.with_original_file_limit().pack()?, stdio),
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
            Some(status) if libc::WIFEXITED(status) => Outcome::exited(libc::WEXITSTATUS(status)),
            Some(status) => Outcome::signalled(signal::name(libc::WTERMSIG(status))),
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
    /// such a process is found only if it still holds the tree's output open.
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
