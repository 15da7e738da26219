//! The two traits that a host implements with its own model loop.

use std::time::Duration;

use tasks_core::{BoxError, Outcome, async_trait};

use crate::Child;

/// Something that can work as a subagent. The [crate's front page](crate) has an example.
#[async_trait]
pub trait Agent: Send + Sync + 'static {
    /// Begins the conversation of one task, with an empty transcript.
    ///
    /// A stop drops this future, and nothing is closed. So leave slow work that needs an orderly
    /// end to the first turn.
    async fn open(&self, child: Child) -> Result<Box<dyn Conversation>, BoxError>;
}

/// One subagent's transcript and model loop.
#[async_trait]
pub trait Conversation: Send {
    /// Adds `message` to the transcript, and runs the model until it has no more tools to call.
    ///
    /// The message is the prompt, a later message from the parent, or notices about the agent's
    /// own tasks. An error fails the task. A stop drops this future, so pass text to
    /// [`Child::say`] as it arrives: what was said by then is the partial answer.
    async fn turn(&mut self, message: String) -> Result<(), BoxError>;

    /// Runs between turns, and returns only if the conversation breaks, which fails the task. It
    /// must be cancel-safe.
    async fn idle(&mut self) -> BoxError {
        std::future::pending().await
    }

    /// Releases what the conversation holds, within `grace`, and may add to the task's outcome.
    /// It is called once, however the task ends, unless a turn panicked.
    async fn close(&mut self, outcome: Outcome, grace: Duration) -> Outcome {
        let _ = grace;
        outcome
    }
}
