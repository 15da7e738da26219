//! The other processes that share a store.

use std::{net::SocketAddr, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tasks_core::{Control, Error, Holder, Inspection, Owner, Result, TaskId, TaskSpec};

use crate::{Changed, Record};

/// How a backend reaches the other processes that share its store.
#[async_trait]
pub trait Peers: Send + Sync + 'static {
    /// This process's name as a runner. No other process ever has it.
    fn name(&self) -> &str;

    /// Decides where a checked task runs.
    async fn place(&self, by: &Owner, spec: &TaskSpec) -> Result<Placement>;

    /// Has the record's runner [`serve`](crate::Engine::serve) a command, within a bounded time.
    async fn send(&self, record: &Record, command: Command) -> Result<Reply>;

    /// Has the record's runner [`look`](crate::Engine::look) at its machine. The caller bounds the
    /// wait, since a runner of release 1 may never answer.
    async fn look(&self, _record: &Record, _look: Look) -> Result<Seen> {
        Err(Error::unsupported("this backend cannot look at another process's task"))
    }

    /// Returns when another process's task may have logged more than `len` bytes, or is over.
    async fn output_beyond(&self, record: &Record, len: u64);

    /// Makes sure that [`Signals`](crate::Signals) hears when another process changes this
    /// owner's tasks. It is called before every wait, and must not wait for the store.
    async fn listen(&self, owner: &Owner) -> Result<()>;

    /// Restores what others need to reach this process, if that was deleted. Each sweep calls it.
    async fn repair(&self) -> Result<()> {
        Ok(())
    }

    /// Whether that process is gone for good. If that cannot be told, the answer is no.
    async fn is_dead(&self, runner: &str) -> bool;

    /// Whether it has [`until_dead`](Self::until_dead) and [`runners`](Self::runners). Without them,
    /// each sweep asks for the [`dead`](Self::dead).
    #[doc(hidden)]
    fn sees_deaths(&self) -> bool {
        false
    }

    /// Resolves as soon as that process is gone for good.
    async fn until_dead(&self, _runner: &str) {
        std::future::pending().await
    }

    /// The other processes that have live tasks, once for each owner of those. `None` stands for
    /// the tasks that are parked.
    #[doc(hidden)]
    async fn runners(&self) -> Result<Vec<(Owner, Option<String>)>> {
        Ok(Vec::new())
    }

    /// The processes that are gone for good and may have left live tasks.
    async fn dead(&self) -> Result<Vec<String>>;

    /// Forgets a dead process, whose tasks have been dealt with.
    async fn forget(&self, runner: &str) -> Result<()> {
        self.bury(runner).await
    }

    /// The name that [`forget`](Self::forget) had in release 1.
    async fn bury(&self, _runner: &str) -> Result<()> {
        Ok(())
    }

    /// Wakes the other processes' waiters for a change that could not be stored. Only a backend
    /// whose processes reach each other without the store can.
    fn announce_unstored(&self, _changed: Changed) {}

    /// Asks another process's task for its [`unstored`](crate::Engine::unstored) record, within a
    /// short time. Only the same backends can.
    async fn unstored(&self, _record: &Record) -> Option<Record> {
        None
    }
}

/// Where a task runs.
#[derive(Debug)]
pub enum Placement {
    /// In this process.
    Here,
    /// On whichever worker of this pool [`take`](crate::Engine::take)s it.
    Pool(String),
    /// In another process, which has started it already.
    Started(TaskId),
}

/// Something that only a task's runner can do. It may hold typed input.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// Begin to stop it.
    Stop {
        /// Why.
        reason: Option<String>,
        /// How long it has before force is used.
        grace: Duration,
    },
    /// Hand input, a signal or a size to its producer.
    Control(Control),
    /// Send its screen.
    Screen,
    /// Look at a port on its machine.
    Probe(u16),
    /// Answer once its log is longer than this, it is over, or some seconds have passed.
    AwaitOutput(u64),
}

/// The answer to a [`Command`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// It was done.
    Done,
    /// The screen.
    Screen(String),
    /// Nothing listens on the port.
    PortClosed,
    /// Something that was there before the task listens on it.
    PortTaken,
    /// Something new listens on it.
    PortOpen,
}

/// Something that only a task's runner can see. Looking changes nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Look {
    /// The task's processes.
    Processes,
    /// Where the task's processes listen.
    Listening,
    /// Who listens on this port of its machine.
    PortHolder(u16),
    /// Whether this process is one of the task's.
    HasProcess {
        /// The name of its machine.
        machine: String,
        /// Its id.
        pid: u32,
        /// When it started, in its system's notation.
        started: String,
    },
}

/// The answer to a [`Look`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Seen {
    /// There is nothing to see, or the answer is no.
    Nothing,
    /// The task's processes.
    Processes(Box<Inspection>),
    /// Where the task's processes listen.
    Listening(Vec<SocketAddr>),
    /// Who listens on the port.
    PortHolder(Holder),
    /// The process is one of the task's.
    HasProcess,
}
