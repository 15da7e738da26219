//! A process and all its descendants, as the host sees them.
//!
//! Every tree has a keeper: a supervisor process, or else a thread of the host. Either runs a
//! [`Ward`](ward::Ward), and speaks to the host's [`Tree`] over a socket, the channel.

mod portable;
mod scope;
pub(crate) mod signal;
pub(crate) mod table;
pub(crate) mod ward;
pub(crate) mod wire;
pub(crate) mod wrappers;

use std::{io, os::fd::AsFd, path::Path, sync::Arc, time::Duration};

use tasks_core::Outcome;
use tokio::net::UnixStream;

pub(crate) use scope::Scope;
use wire::Report;

use crate::image::{Image, Stdio};

/// How long past its grace period a tree may take to die, before its survivors are named.
const DYING: Duration = Duration::from_secs(1);

/// What happened to a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    /// Its leader exited, and left some processes running.
    Exited,
    /// This many are left now.
    Leftovers(u32),
    /// Nothing of it runs.
    Gone,
}

/// A running process tree. Dropping it kills the tree.
#[derive(Debug)]
pub(crate) struct Tree {
    channel: Arc<UnixStream>,
    partial: Vec<u8>,
    scope: Scope,
    /// The leader's wait status.
    status: Option<i32>,
    leftovers: u32,
    gone: bool,
}

impl Tree {
    /// Starts `image`, under a supervisor if a program for that is given.
    pub(crate) async fn start(
        supervisor: Option<&Path>,
        image: &Image,
        stdio: Stdio,
    ) -> io::Result<Self> {
        let channel = match supervisor {
            #[cfg(target_os = "linux")]
            Some(program) => crate::supervisor::start(program, image, stdio).await?,
            _ => portable::start(image, stdio)?,
        };
        let mut partial = Vec::new();
        match receive(&channel, &mut partial).await {
            Some(Report::Started(scope)) => {
                let channel = Arc::new(channel);
                Ok(Self { channel, partial, scope, status: None, leftovers: 0, gone: false })
            }
            Some(Report::Failed { errno }) => Err(io::Error::from_raw_os_error(errno)),
            _ => Err(io::Error::other("its supervisor was killed; retry")),
        }
    }

    pub(crate) fn scope(&self) -> Scope {
        self.scope
    }

    pub(crate) fn has_exited(&self) -> bool {
        self.status.is_some()
    }

    /// How the leader ended, and how many processes outlive it.
    pub(crate) fn outcome(&self) -> Outcome {
        let mut outcome = match self.status {
            Some(status) if libc::WIFEXITED(status) => Outcome::exited(libc::WEXITSTATUS(status)),
            Some(status) => Outcome::signalled(signal::name(libc::WTERMSIG(status))),
            None if self.gone => Outcome::failure("its supervisor was killed"),
            None => Outcome::stopped(),
        };
        outcome.leftovers = self.leftovers;
        outcome
    }

    /// Waits for the next change. Cancel-safe.
    pub(crate) async fn next(&mut self) -> Change {
        while !self.gone {
            match receive(&self.channel, &mut self.partial).await {
                // The spawner took over from a supervisor that was killed.
                Some(Report::Started(scope)) => self.scope = scope,
                Some(Report::Exited { status, leftovers }) => {
                    (self.status, self.leftovers) = (Some(status), leftovers);
                    if leftovers > 0 {
                        return Change::Exited;
                    }
                    self.gone = true;
                }
                Some(Report::Leftovers(0)) => self.gone = true,
                Some(Report::Leftovers(count)) => {
                    self.leftovers = count;
                    return Change::Leftovers(count);
                }
                // Nobody keeps the tree any more, so it may not go on.
                Some(Report::Failed { .. }) | None => {
                    self.scope.supervised = false;
                    self.scope.kill().await;
                    self.gone = true;
                }
            }
        }
        self.leftovers = 0;
        Change::Gone
    }

    /// A way to stop the tree while another future waits on it.
    pub(crate) fn stopper(&self) -> Stopper {
        Stopper(Arc::clone(&self.channel))
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if self.gone {
            return;
        }
        wire::send_stop(self.channel.as_fd(), Duration::ZERO);
        // A keeper thread gets no time for that if the host is about to exit.
        if !self.scope.supervised && self.status.is_none() {
            signal::group(self.scope.leader, signal::Signal::KILL);
        }
    }
}

/// Stops a [`Tree`].
pub(crate) struct Stopper(Arc<UnixStream>);

impl Stopper {
    /// Orders TERM now and KILL after `grace`, and returns when the tree is overdue to be gone.
    pub(crate) async fn stop(&self, grace: Duration) {
        wire::send_stop(self.0.as_fd(), grace);
        tokio::time::sleep(grace.saturating_add(DYING)).await;
    }
}

/// The keeper's next report, or `None` if the keeper is gone. Cancel-safe.
async fn receive(channel: &UnixStream, partial: &mut Vec<u8>) -> Option<Report> {
    loop {
        if let Some(report) = Report::take(partial) {
            return Some(report);
        }
        channel.readable().await.ok()?;
        match channel.try_read_buf(partial) {
            Ok(1..) => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            _ => return None,
        }
    }
}
