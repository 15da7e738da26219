//! What the system says of a task's processes. Every name and path here is untrusted text.

use std::{net::SocketAddr, time::Duration};

use serde::{Deserialize, Serialize};

use crate::TaskId;

/// A live task's processes at one moment. Ask for it with
/// [`Observe::inspect`](crate::Observe::inspect).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Inspection {
    /// What the task is doing.
    pub activity: Activity,
    /// Up to 16 of its processes, parents first. Of more, those that use the most are kept.
    pub processes: Vec<Process>,
    /// How many processes it has in all.
    pub process_count: usize,
    /// Up to 16 addresses on which it accepts TCP connections.
    pub listening: Vec<SocketAddr>,
}

/// One process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Process {
    /// Its id, on the machine that runs the task.
    pub pid: u32,
    /// Its short name.
    pub name: String,
    /// Its use of the CPU during the look, if that was measured. One whole core is 100.
    pub cpu_percent: Option<u32>,
    /// The memory that it has in RAM, if that was measured.
    pub memory_bytes: Option<u64>,
}

impl Process {
    /// A process of which nothing was measured.
    pub fn new(pid: u32, name: impl Into<String>) -> Self {
        Self { pid, name: name.into(), ..Self::default() }
    }
}

/// What the process that matters most in a task was seen to do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Activity {
    /// What it does.
    pub state: ActivityState,
    /// The process.
    pub process: Process,
    /// The file or the addresses that it waits for, if the system tells. For `Idle`, those of its
    /// connections on which no answer is due.
    pub target: Option<String>,
    /// Whether it waits to write, and not to read.
    pub writes: bool,
    /// Who has the lock that it waits for.
    pub holder: Option<Holder>,
    /// Whether the system hides what it waits for, so that `Idle` says little.
    pub hidden: bool,
    /// The time since the task's last output, or else since its start.
    pub silent_for: Duration,
}

/// The kinds of [`Activity`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ActivityState {
    /// It computes.
    Busy,
    /// It waits for a lock on a file.
    Lock,
    /// It waits for the other end of a connection that it made.
    Network,
    /// It waits on a pipe or a FIFO.
    Pipe,
    /// It waits for the task's input.
    Input,
    /// It waits for a disk.
    Disk,
    /// It waits for a time to pass.
    Sleeping,
    /// A signal or a debugger has paused it.
    Stopped,
    /// None of the others can be told, as for a server with no requests.
    #[default]
    #[serde(other)]
    Idle,
}

impl ActivityState {
    /// The word that models and people see.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Busy => "busy",
            Self::Lock => "lock",
            Self::Network => "network",
            Self::Pipe => "pipe",
            Self::Input => "input",
            Self::Disk => "disk",
            Self::Sleeping => "sleeping",
            Self::Stopped => "stopped",
            Self::Idle => "idle",
        }
    }
}

/// Who has a lock or a port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Holder {
    /// The process.
    pub process: Process,
    /// The task of that process, if it has the same owner as the task that was looked at.
    pub task: Option<TaskId>,
}

impl Holder {
    /// A process, and the owner's task that it belongs to.
    pub fn new(process: Process, task: Option<TaskId>) -> Self {
        Self { process, task }
    }
}
