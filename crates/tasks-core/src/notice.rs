//! What a model is told without asking.

use std::{net::SocketAddr, str::FromStr, time::SystemTime};

use serde::{Deserialize, Serialize};

use crate::{Error, Match, Matches, Result, Snapshot, Status, status::by_name};

/// How urgently a task's notices are delivered. Greater is more urgent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Notify {
    /// Not at all.
    Never,
    /// At a busy host's next step, or with the user's next message.
    Defer,
    /// At a busy host's next step. An idle host is woken.
    #[default]
    Wake,
    /// As `Wake`, but a busy host is signalled now and the model's blocking waits end.
    Interrupt,
}

impl Notify {
    /// Every policy.
    pub const ALL: &[Self] = &[Self::Interrupt, Self::Wake, Self::Defer, Self::Never];

    /// The name that models and people see.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Never => "never",
            Self::Defer => "defer",
            Self::Wake => "wake",
            Self::Interrupt => "interrupt",
        }
    }
}

impl FromStr for Notify {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        by_name("notify policy", text, Self::ALL, Self::as_str)
    }
}

/// A report about one task. It stays until a receipt for it is committed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    /// With the task's id, this identifies the notice. One repeated after a crash has the same.
    pub number: u64,
    /// What happened.
    pub cause: Cause,
    /// When it happened.
    pub at: SystemTime,
    /// The task's status just after it happened.
    pub status: Status,
    /// The task as it is now.
    pub task: Snapshot,
}

impl Notice {
    /// A notice of something that has just happened.
    pub fn new(number: u64, cause: Cause, task: Snapshot) -> Self {
        Self { number, cause, at: SystemTime::now(), status: task.status, task }
    }
}

/// Why there is a [`Notice`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The task got its outcome.
    Ended,
    /// One of its watches matched.
    Matched(Match),
    /// It asks this question. The notice is withdrawn if the task moves on first.
    Asked(String),
    /// It ticked. Unread ticks merge into one notice.
    #[non_exhaustive]
    Tick {
        /// The message of the latest tick.
        message: String,
        /// How many ticks this notice stands for.
        count: u64,
    },
    /// Its [repeating watch](crate::Watch::Every) matched. Unread matches merge into one notice.
    Watched(Matches),
    /// A port that it is watched for is [taken](Snapshot::taken_ports), and it has begun to listen
    /// on these addresses. That is no match.
    ListensInstead(Vec<SocketAddr>),
}

impl Cause {
    /// A [`Tick`](Self::Tick).
    pub fn tick(message: impl Into<String>, count: u64) -> Self {
        Self::Tick { message: message.into(), count }
    }
}
