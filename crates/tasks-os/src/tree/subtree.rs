//! A command inside the tree that this process is in, which can be stopped by itself.

use std::time::Duration;

use tasks_core::{Outcome, Result};
use tokio::sync::watch;

use super::{Command, system::subtree::Members};
use crate::streams::OutputReader;

/// How often a stop looks whether the processes are gone.
pub(super) const LOOK_EVERY: Duration = Duration::from_millis(20);

/// Is told how the first process has exited.
pub(super) type ExitSender = watch::Sender<Option<Outcome>>;

/// A process and its descendants. They keep this process's stdin, terminal and sandbox, and get the
/// signals that it gets from a terminal.
///
/// A process can have only one, and no other child. Dropping it leaves them running.
#[derive(Debug)]
pub struct Subtree {
    exit: watch::Receiver<Option<Outcome>>,
    members: Members,
}

impl Subtree {
    /// Starts `command`, and returns its stdout and its stderr too.
    pub fn start(command: Command) -> Result<(Self, [OutputReader; 2])> {
        command.check_texts()?;
        let (exited, exit) = watch::channel(None);
        let (members, outputs) = Members::start(command, exited)?;
        Ok((Self { exit, members }, outputs))
    }

    /// Waits until the first process exits. Cancel-safe.
    pub async fn exited(&self) -> Outcome {
        let exit = self.exit.clone().wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        exit.unwrap_or_else(|| Outcome::failure("its exit was not seen"))
    }

    /// Kills what is left after `grace`, and if it `asks` it first sends TERM. It returns once all
    /// are gone, or with those that could not be killed.
    pub async fn stop(&self, grace: Duration, asks: bool) -> Vec<String> {
        self.members.stop(grace, asks).await
    }
}
