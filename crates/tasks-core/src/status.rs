//! Where a task stands.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, error::excerpt};

/// Where a task stands. A terminal status never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// It waits for other tasks, for its turn in a queue, for a worker, or for its owner to return.
    Pending,
    /// It runs.
    Working,
    /// It runs, and seems to wait for an answer.
    InputRequired,
    /// It was paused with [`Signal::Stop`](crate::Signal::Stop).
    Paused,
    /// It was told to stop and has not yet done so.
    Stopping,
    /// Terminal: it succeeded.
    Completed,
    /// Terminal: a non-zero exit, a signal, an error or a passed deadline.
    Failed,
    /// Terminal: it was stopped on request.
    Cancelled,
    /// Terminal: the process that ran it died, so its outcome is unknown.
    Lost,
}

impl Status {
    /// Every status.
    pub const ALL: &[Self] = &[
        Self::Pending,
        Self::Working,
        Self::InputRequired,
        Self::Paused,
        Self::Stopping,
        Self::Completed,
        Self::Failed,
        Self::Cancelled,
        Self::Lost,
    ];

    /// Whether the task has its outcome.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled | Self::Lost)
    }

    /// The name that models and people see.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Working => "working",
            Self::InputRequired => "input_required",
            Self::Paused => "paused",
            Self::Stopping => "stopping",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Lost => "lost",
        }
    }
}

impl FromStr for Status {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        by_name("status", text, Self::ALL, Self::as_str)
    }
}

/// Finds `text` among the names of `all`, in any letter case, or lists them in an error.
pub(crate) fn by_name<T: Copy>(
    what: &str,
    text: &str,
    all: &[T],
    name: fn(T) -> &'static str,
) -> Result<T> {
    all.iter().copied().find(|&item| name(item).eq_ignore_ascii_case(text.trim())).ok_or_else(
        || {
            let names = all.iter().copied().map(name).collect::<Vec<_>>().join(", ");
            Error::invalid(format!("unknown {what} {:?}; use one of: {names}", excerpt(text)))
        },
    )
}
