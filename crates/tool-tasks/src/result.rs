//! What a call gives back.

use std::sync::Arc;

use serde::Serialize;
use tasks_core::{Claimed, Error, Match, Notice, Result, Snapshot};

use crate::{Hold, in_flight::InFlight};

/// The answer to a tool call. Record its [`text`](Self::text), then [`commit`](Self::commit) it.
///
/// Until then nothing counts as told: if it is dropped, its output stays unread and its news comes
/// again as notices.
#[derive(Debug)]
#[must_use = "its output and notices come again unless it is committed"]
pub struct ToolResult {
    pub(crate) text: String,
    pub(crate) error: Option<Error>,
    pub(crate) reports: Vec<TaskReport>,
    pub(crate) claimed: Option<Claimed>,
    pub(crate) in_flight: Arc<InFlight>,
    pub(crate) _holds: Vec<Hold>,
}

/// What a [`ToolResult`] says about one task, for a program. It serialises as its task does,
/// with the other fields added.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TaskReport {
    /// The task.
    #[serde(flatten)]
    pub task: Snapshot,
    /// The watch that the result reports as matched.
    pub matched: Option<Match>,
    /// Whether the wait ran out.
    pub timed_out: bool,
    /// The output shown, without the tags around it.
    pub output: String,
}

impl ToolResult {
    /// What the model reads.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the call was refused. A task that fails is not an error.
    pub fn is_error(&self) -> bool {
        self.error.is_some()
    }

    /// Why the call was refused.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// The tasks that it is about, in the order of their lines.
    pub fn reports(&self) -> &[TaskReport] {
        &self.reports
    }

    /// The notices at its end.
    pub fn notices(&self) -> &[Notice] {
        self.claimed.as_ref().map_or(&[], Claimed::notices)
    }

    /// Marks its output as read, and its news as told.
    ///
    /// # Errors
    /// If the registry cannot be reached. The model is then told the same again later.
    pub async fn commit(mut self) -> Result<()> {
        match self.claimed.take() {
            Some(claimed) => self.in_flight.commit(claimed).await,
            None => Ok(()),
        }
    }
}
