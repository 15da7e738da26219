//! Tasks that a script starts as parts of its own work.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Status, TaskId};

/// Marks a task as a step of its [parent](crate::Snapshot::parent), the *script*.
///
/// A step runs in the process that starts it. If that process also runs its script, the step waits
/// for room where another task would be refused. The script then [counts](crate::Snapshot::steps)
/// it, and the script's owner can read it and cancel it by its id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Step {
    /// The script's name for it, by which a restart of the script finds it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// A hash of all else that the script asked for.
    pub identity: u64,
    /// Whether it reads from a pipe whose writer may be a step that waits for it. It then needs no
    /// room of its own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_piped: bool,
    /// The earlier step whose stdout it gives again, in place of running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_of: Option<TaskId>,
    /// The starts and ends of the parts of its output that came from stderr. A command that
    /// lacks them is never replayed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr: Option<Vec<(u64, u64)>>,
}

/// Where a script's steps stand. As text it is `3 completed, 2 working, 1 failed`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct StepCounts {
    /// Those that succeeded.
    pub completed: u32,
    /// Those that run.
    pub working: u32,
    /// Those that wait for room, or in a queue.
    pub pending: u32,
    /// Those that failed.
    pub failed: u32,
    /// Those that were stopped.
    pub cancelled: u32,
    /// Those that had no outcome when their process died.
    pub lost: u32,
    /// Those that were [replays](Step::replay_of), at any depth.
    pub replayed: u32,
    /// Those that have ended and left work in a [worktree](crate::Worktree), at any depth.
    pub worktrees: u32,
}

impl StepCounts {
    /// The count that has the steps of this status.
    #[doc(hidden)]
    pub fn of(&mut self, status: Status) -> &mut u32 {
        match status {
            Status::Completed => &mut self.completed,
            Status::Working | Status::InputRequired | Status::Paused | Status::Stopping => {
                &mut self.working
            }
            Status::Pending => &mut self.pending,
            Status::Failed => &mut self.failed,
            Status::Cancelled => &mut self.cancelled,
            Status::Lost => &mut self.lost,
        }
    }
}

impl fmt::Display for StepCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.completed, Status::Completed),
            (self.working, Status::Working),
            (self.pending, Status::Pending),
            (self.failed, Status::Failed),
            (self.cancelled, Status::Cancelled),
            (self.lost, Status::Lost),
        ];
        let parts = counts.iter().filter(|(count, _)| *count > 0);
        let parts: Vec<_> = parts.map(|(count, status)| format!("{count} {status}")).collect();
        f.write_str(&parts.join(", "))
    }
}
